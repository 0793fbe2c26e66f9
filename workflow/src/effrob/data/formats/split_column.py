"""A table's column that says which split each row belongs to."""

import unicodedata
from collections import Counter
from typing import TypeVar

from effrob.data.formats.listing import Source
from effrob.data.formats.splits import has_word
from effrob.spec.errors import EffrobError, some
from effrob.spec.groups import composed
from effrob.spec.tables import Table, as_text

_Row = TypeVar("_Row")

EVERY_SPLIT = "all"
_WORDS = ("train", "training", "test", "testing", "val", "valid", "validation", "eval", "dev")
_TITLES = ("split", "splits")
_DOUBTFUL_TITLES = ("set", "subset", "partition", "phase", "usage", "data_set", "dataset", "fold")
"""These count only if they hold a split's usual name."""
_FLAGS = {
    "is_train": ("train", "test"),
    "is_training": ("train", "test"),
    "is_training_image": ("train", "test"),
    "is_test": ("test", "train"),
    "is_valid": ("valid", "train"),
    "is_val": ("val", "train"),
}
"""The splits for which a column's true and false stand."""
_TRUE = {"1", "1.0", "true", "t", "yes", "y"}
_FALSE = {"0", "0.0", "false", "f", "no", "n", ""}


def names_a_split(text: str) -> bool:
    return any(has_word(text, word) for word in _WORDS)


def in_split(source: Source, table: Table, rows: list[_Row]) -> list[_Row]:
    """Those of the table's rows that are in the chosen split, or all if it has no splits."""
    if (splits := splits_of(table)) is None:
        source.refuse("split")
        return rows
    return [rows[row] for row in choose_rows(source, splits, str(table.path))]


def splits_of(table: Table) -> list[str] | None:
    def texts(title: str) -> list[str]:
        return [composed(as_text(cell)).casefold() for cell in table.column(title)]

    if title := table.find(*_TITLES):
        return texts(title)
    for name, (if_true, if_false) in _FLAGS.items():
        if title := table.find(name):
            if odd := set(cells := texts(title)) - _TRUE - _FALSE:
                raise EffrobError(f"{table.path}: `{title}` holds '{min(odd)}'. Write 1 or 0.")
            return [if_true if cell in _TRUE else if_false for cell in cells]
    for title in filter(None, map(table.find, _DOUBTFUL_TITLES)):
        if set(cells := texts(title)).intersection(_WORDS):
            return cells
    return None


def choose_rows(source: Source, splits: list[str], where: str) -> list[int]:
    counts, asked = Counter(splits), composed(source.spec.split or "").casefold()
    if (asked == EVERY_SPLIT and asked not in counts) or (not asked and len(counts) <= 1):
        return list(range(len(splits)))
    usual = source.preset.splits if source.preset else []
    chosen = next((name for name in ([asked] if asked else usual) if name in counts), None)
    known = some(f"{name or '(empty)'} ({count:,})" for name, count in counts.items())
    if chosen is None:
        problem = f"has no split '{source.spec.split}', only" if asked else "holds the splits"
        raise EffrobError(
            f"{where} {problem} {known}. Choose one with `split:`, or say `split: {EVERY_SPLIT}`."
        )
    # A slip in one cell would take its image out of the set unnoticed.
    if slips := [name for name in counts if name != chosen and _letters(name) == _letters(chosen)]:
        raise EffrobError(f"{where} spells the split '{chosen}' as '{slips[0]}' too. Use one form.")
    return [row for row, name in enumerate(splits) if name == chosen]


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name)))
