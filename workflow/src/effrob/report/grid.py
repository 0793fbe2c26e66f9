"""The content of a sortable table, as assets/grid.js reads it."""

import math
from dataclasses import dataclass

from effrob.report.table import Column
from effrob.report.wording import number

Cell = tuple[str] | tuple[str, float | str | None, str] | tuple[str, str, str, str, str]
"""Text, sort key, small print, CSS class, and what a search finds if not the text and print."""


@dataclass(frozen=True)
class Grid:
    columns: list[Column]
    rows: list[list[Cell]]


def number_cell(value: float, small: str = "", *, signed: bool = False) -> Cell:
    key = round(float(value), 4) if math.isfinite(value) else None
    return number(value, signed=signed), key, small


def text_cell(text: str, small: str = "") -> Cell:
    return (text, text, small) if small else (text,)
