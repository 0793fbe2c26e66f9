"""From a table's text to accuracies in percent."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from effrob.analysis.readings import Remarks
from effrob.analysis.tables.error_rates import GIVE_ACCURACIES
from effrob.spec.errors import EffrobError, some
from effrob.spec.studies import MAX_IMAGES, Unit
from effrob.spec.tables import EMPTY

# No accuracy reaches a thousand, so a comma in one can only be a decimal mark.
_ACCURACY = re.compile(r"([+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d+)?)\s*(%?)")
_COUNT = re.compile(r"(\d{1,13}|\d{1,3}(?:[.,'\s]\d{3}){1,4})(?:[.,]0{1,2})?")
_CLEARLY_PERCENT = 10
_NAME_THE_UNIT = "Use one unit throughout, or name it with --unit (`unit` in a study)."


@dataclass(frozen=True)
class Cell:
    """One accuracy as a table has it."""

    row: int
    model: str
    title: str
    text: str

    def __str__(self) -> str:
        return f"row {self.row} ('{self.model}'), column '{self.title}'"


def to_percent(
    path: Path, cells: Sequence[Cell], unit: Unit | None, remarks: Remarks
) -> list[float]:
    """`unit` is that of the numbers without a % sign. If it is None, the values decide."""
    values, bare = [], []
    for cell in cells:
        if not (match := _ACCURACY.fullmatch(cell.text)):
            raise EffrobError(
                f"{path}, {cell}: '{cell.text[:40]}' is not a number. Write an accuracy such as "
                "76.1, or leave the cell empty."
            )
        value = float(match[1].replace(",", "."))
        top = 1 if unit == "fraction" and not match[2] else 100
        if not 0 <= value <= top:
            raise EffrobError(
                f"{path}, {cell}: {cell.text[:40]} is out of the range 0 to {top}. Correct it."
                + f" If the column holds error rates, it cannot be used. {GIVE_ACCURACIES}"
                * (value > 100)
            )
        values.append(value)
        bare.append(not match[2])
    if unit is None and values and all(bare) and max(values) <= 1:
        remarks.note(f"No accuracy in {path.name} is above 1, so they are read as fractions.")
        unit = "fraction"
    elif unit is None:
        _require_percent(path, cells, values, remarks)
    # Rounding makes 0.761 give the very number that 76.1 does.
    return [
        round(100 * value, 12) if is_bare and unit == "fraction" else value
        for value, is_bare in zip(values, bare, strict=True)
    ]


def _require_percent(
    path: Path, cells: Sequence[Cell], values: list[float], remarks: Remarks
) -> None:
    """Look for fractions among percentages: a column of them, a row, or a stray cell."""
    suspects = [
        cell
        for cell, value in zip(cells, values, strict=True)
        if 0 < value <= 1 and not cell.text.endswith("%")
    ]
    sure = [
        (cell, value)
        for cell, value in zip(cells, values, strict=True)
        if value > 1 or cell.text.endswith("%")
    ]
    lowest: dict[str, float] = defaultdict(lambda: 100)
    for cell, value in sure:
        lowest[cell.title] = min(lowest[cell.title], value)
    sure_models, strays = {cell.model for cell, _ in sure}, []
    for cell in suspects:
        whole_column, whole_row = cell.title not in lowest, cell.model not in sure_models
        apart = not whole_column and lowest[cell.title] > _CLEARLY_PERCENT
        if whole_column or (whole_row and apart):
            part = f"column '{cell.title}'" if whole_column else f"row {cell.row} ('{cell.model}')"
            raise EffrobError(
                f"{path}: the unit is ambiguous. No value in {part} is above 1, as with "
                f"fractions, but {sure[0][0]} has {sure[0][0].text}. {_NAME_THE_UNIT}"
            )
        if apart or whole_row:
            strays.append(cell.model)
    if strays:
        remarks.warn(
            f"{path.name}: values up to 1 are read as percent, like the rest, for "
            f"{some(sorted(set(strays)))}. If they are fractions, correct them."
        )


def to_order(where: str, text: str) -> float:
    """A model's position within its family, such as its epoch."""
    match = _ACCURACY.fullmatch(text)
    if not match or not math.isfinite(order := float(match[1].replace(",", "."))):
        raise EffrobError(f"{where}: the order '{text[:40]}' is not a number. Write one such as 3.")
    return order


def to_count(where: str, text: str) -> int | None:
    """A number of images or classes, with or without thousands marks."""
    if text.casefold() in EMPTY:
        return None
    match = _COUNT.fullmatch(text)
    if not match or not 0 < (count := int(re.sub(r"\D", "", match[1]))) <= MAX_IMAGES:
        raise EffrobError(f"{where}: '{text[:40]}' is not a count. Write one such as 50000.")
    return count
