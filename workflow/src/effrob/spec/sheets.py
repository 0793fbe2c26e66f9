"""Writing CSV files that a spreadsheet can open safely."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from effrob.spec.files import atomic

if TYPE_CHECKING:
    import pandas as pd

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def guarded(text: str) -> str:
    """Text that a spreadsheet will not run as a formula."""
    return f"'{text}" if text.startswith(FORMULA_STARTS) else text


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and text[1:].startswith(FORMULA_STARTS) else text


def write_csv(frame: "pd.DataFrame", path: Path) -> None:
    """Write a table atomically. Text that looks like a formula gets a leading apostrophe."""
    safe = frame.copy()
    texts: Sequence[str] = list(frame.select_dtypes(exclude=["number", "bool"]).columns)
    for name in texts:
        safe[name] = frame[name].map(lambda cell: guarded(cell) if isinstance(cell, str) else cell)
    with atomic(path) as scratch:
        header = [guarded(str(name)) for name in frame.columns]
        safe.to_csv(scratch, index=False, header=header, float_format="%.10g", lineterminator="\n")
