"""Which of a file's columns hold what."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from effrob.spec.errors import EffrobError, some

ID_TITLES = frozenset({"id", "ids"})
_ONE_OUTPUT = re.compile(r"logits?(?:[\s_.\[]+|(?=\d))(.+?)\]?|(\d+)", re.IGNORECASE)
_ROW_NUMBERS = re.compile(r"|Unnamed: \d+|__index_level_\d+__")
ONE_COLUMN = (
    "A binary model's one sigmoid output may be a probability p or a logit z. Save two columns as "
    "`logits`, [1 - p, p] or [0, z], and list the positive class second in `classes`."
)

IsClass = Callable[[str], bool]


@dataclass(frozen=True)
class Layout:
    """Titles as the file spells them."""

    id: str
    label: str | None
    prediction: str | None = None
    logits: tuple[str, ...] = ()
    """One column of lists, or a column for each of `output_names`."""
    output_names: tuple[str, ...] = ()
    has_words_among_numbers: bool = False


def find_layout(titles: Sequence[str], is_class: IsClass) -> Layout:
    """Logits take priority over a prediction, since they can be restricted to fewer classes."""
    ids, label = one_of(titles, *ID_TITLES), one_of(titles, "label", "labels")
    rest = [title for title in titles if title not in (ids, label)]
    if ids is not None:
        if logits := one_of(rest, "logits"):
            return Layout(ids, label, logits=(logits,))
        found = filter(None, map(_ONE_OUTPUT.fullmatch, rest))
        if len(outputs := {each[0]: each[1] or each[2] for each in found}) > 1:
            # Where numbers are the classes' names, a class may also be called by a word.
            are_names = all(name.isdecimal() and is_class(name) for name in outputs.values())
            words = {t: t for t in rest if are_names and t not in outputs and is_class(t)}
            outputs |= words
            return Layout(ids, label, None, tuple(outputs), tuple(outputs.values()), bool(words))
        if prediction := one_of(rest, "prediction", "predictions"):
            return Layout(ids, label, prediction)
        if len(names := tuple(t for t in rest if not _ROW_NUMBERS.fullmatch(t))) > 1:
            return Layout(ids, label, None, names, names)
        if names:
            raise EffrobError(f"{lacking(titles)} {ONE_COLUMN}")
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
