"""What every reader gives back, and which of a file's columns hold it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from effrob.spec.errors import EffrobError, some
from effrob.store.rankings import Reals

BATCH_ROWS = 256
ID_TITLES = frozenset({"id", "ids"})
_ONE_OUTPUT = re.compile(r"logits?(?:[\s_.\[]+|(?=\d))(.+?)\]?|(\d+)", re.IGNORECASE)
_ROW_NUMBERS = re.compile(r"|Unnamed: \d+|__index_level_\d+__")


class Batch(NamedTuple):
    """Some rows. Single values are text, whatever type the file gave them."""

    ids: list[str]
    logits: Reals | None
    predictions: list[str]
    """Empty where there are logits."""
    labels: list[str]
    """Empty unless the file has its own."""

    def take(self, rows: NDArray[np.int64]) -> "Batch":
        ids, predictions, labels = (
            [texts[row] for row in rows.tolist()] if texts else []
            for texts in (self.ids, self.predictions, self.labels)
        )
        return Batch(ids, None if self.logits is None else self.logits[rows], predictions, labels)


@dataclass(frozen=True)
class Content:
    has_logits: bool
    output_names: Sequence[str]
    """The file's own words or numbers for the model's outputs, if it has any."""
    batches: Iterator[Batch]


@dataclass(frozen=True)
class Layout:
    """Titles as the file spells them."""

    id: str
    label: str | None
    prediction: str | None = None
    logits: tuple[str, ...] = ()
    """One column of lists, or a column for each of `output_names`."""
    output_names: tuple[str, ...] = ()


def find_layout(titles: Sequence[str]) -> Layout:
    """Logits win over a prediction, since they can be masked."""
    ids, label = one_of(titles, *ID_TITLES), one_of(titles, "label", "labels")
    rest = [title for title in titles if title not in (ids, label)]
    if ids is not None:
        if logits := one_of(rest, "logits"):
            return Layout(ids, label, logits=(logits,))
        outputs = [found for title in rest if (found := _ONE_OUTPUT.fullmatch(title))]
        if len(outputs) > 1:
            names = tuple(found[1] or found[2] for found in outputs)
            return Layout(ids, label, None, tuple(found[0] for found in outputs), names)
        if prediction := one_of(rest, "prediction", "predictions"):
            return Layout(ids, label, prediction)
        if len(names := tuple(t for t in rest if not _ROW_NUMBERS.fullmatch(t))) > 1:
            return Layout(ids, label, None, names, names)
    raise lacking(titles)


def lacking(titles: Sequence[str]) -> EffrobError:
    return EffrobError(
        f"It needs `id`, and either `logits` or `prediction`, but has {some(titles) or 'nothing'}."
    )


def one_of(titles: Sequence[str], *wanted: str) -> str | None:
    found = [title for title in titles if title.casefold() in wanted]
    if len(found) > 1:
        raise EffrobError(f"It has both `{found[0]}` and `{found[1]}`. Keep one.")
    return found[0] if found else None


def as_text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace").strip()
    return "" if value is None else str(value).strip()


def whole_number(text: str) -> int | None:
    """Also as a spreadsheet or a float column writes it: 007, 7.0, 7,0 or 7e+00."""
    if found := re.fullmatch(r"(-?[0-9]{1,18})(,00?|\.0+)?", text):
        return int(found[1])
    is_scientific = re.fullmatch(r"[0-9](\.[0-9]+)?[eE]\+0?[0-9]", text)
    return int(float(text)) if is_scientific and float(text).is_integer() else None
