"""What every reader gives back: a file's rows, a few at a time."""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from effrob.predictions.layout import Layout
from effrob.store.rankings import Reals

BATCH_ROWS = 256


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
    layout: Layout
    output_names: Sequence[str]
    """The file's own words or numbers for the model's outputs, if it has any."""
    batches: Iterator[Batch]


def as_scores(values: NDArray[Any]) -> Reals:
    """fp32, as in inference, unless that would round them."""
    return values.astype(np.promote_types(values.dtype, np.float32), copy=False)


def in_batches(ids: list[str], parts: Iterable[Reals], labels: list[str]) -> Iterator[Batch]:
    start = 0
    for logits in parts:
        rows = slice(start, start := start + len(logits))
        yield Batch(ids[rows], logits, [], labels[rows])


def by_rows(columns: Iterable[Reals], n_rows: int) -> Iterator[Reals]:
    """Batches of a matrix that arrives a column at a time. It waits on disk meanwhile."""
    with tempfile.TemporaryFile(buffering=0) as file:
        places = []
        for column in columns:
            places.append((file.tell(), column.dtype))
            column.tofile(file)
        for start in range(0, n_rows, BATCH_ROWS):
            count = min(BATCH_ROWS, n_rows - start)
            parts = [
                np.frombuffer(
                    os.pread(file.fileno(), count * kind.itemsize, at + start * kind.itemsize), kind
                )
                for at, kind in places
            ]
            yield np.array(parts).T.reshape(count, len(places))


def whole_number(text: str) -> int | None:
    """Also as a spreadsheet or a float column writes it: 007, 7.0, 7,0 or 7e+00."""
    if found := re.fullmatch(r"(-?[0-9]{1,18})(,00?|\.0+)?", text):
        return int(found[1])
    is_scientific = re.fullmatch(r"[0-9](\.[0-9]+)?[eE]\+0?[0-9]", text)
    return int(float(text)) if is_scientific and float(text).is_integer() else None
