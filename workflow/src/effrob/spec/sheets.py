"""CSV and TSV files, as spreadsheets save and open them."""

import csv
import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from effrob.spec.errors import EffrobError, some
from effrob.spec.files import atomic, require

if TYPE_CHECKING:
    import pandas as pd

SEPARATORS = ",;\t|"
MAX_ROWS_ABOVE_HEADER = 30
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
MAX_CELL = 2**20
"""A cell may list a score for each of 21,841 classes."""

Row = tuple[int, tuple[str, ...]]
"""A line number and the stripped cells, as many as the header has."""


@dataclass(frozen=True)
class Sheet:
    path: Path
    separator: str
    header: tuple[str, ...]
    rows: tuple[Row, ...]

    def column(self, name: str) -> int | None:
        """The position of a column, whatever its letter case."""
        found = [i for i, title in enumerate(self.header) if title.casefold() == name.casefold()]
        if len(found) > 1:
            raise EffrobError(f"{self.path} has {len(found)} columns named '{name}'. Keep one.")
        return found[0] if found else None


class NoHeaderError(EffrobError):
    """No row near the top has the titles that were asked for."""


class OpenSheet(NamedTuple):
    separator: str
    header: tuple[str, ...]
    rows: Iterator[Row]


def read_sheet(path: Path, is_header: Callable[[set[str]], bool], wanted: str) -> Sheet:
    """Read the rows below the first one whose case-folded cells satisfy `is_header`.

    `wanted` words that condition for the error message.
    """
    with open_sheet(path, is_header, wanted) as (separator, header, rows):
        return Sheet(path, separator, header, tuple(rows))


@contextmanager
def open_sheet(
    path: Path,
    is_header: Callable[[set[str]], bool],
    wanted: str,
    content: bytes | None = None,
    separators: str = SEPARATORS,
) -> Iterator[OpenSheet]:
    """As `read_sheet`, but a row is read only when it is asked for.

    `content` stands in for the file's, as that of an archive's member must.
    """
    usual_limit = csv.field_size_limit(MAX_CELL)
    try:
        with open_lines(path, content) as lines:
            number, separator, header = _find_header(path, lines, is_header, wanted, separators)
            rows = _rows_below(path, lines, number, separator, len(header))
            yield OpenSheet(separator, header, rows)
    except csv.Error as error:
        raise EffrobError(f"{path} is not valid CSV: {error}. Check its quotes.") from None
    finally:
        csv.field_size_limit(usual_limit)


@contextmanager
def open_lines(path: Path, content: bytes | None = None) -> Iterator[Iterator[str]]:
    """The lines of a user's text file, or of its `content`."""
    if content is None:
        require(path)
    try:
        stored = path.open("rb") if content is None else io.BytesIO(content)
        with io.TextIOWrapper(stored, encoding="utf-8-sig") as file:
            yield map(_without_nul, file)
    except UnicodeError:
        raise EffrobError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def _without_nul(line: str) -> str:
    if "\0" in line:
        raise UnicodeError
    return line


def _find_header(
    path: Path,
    lines: Iterator[str],
    is_header: Callable[[set[str]], bool],
    wanted: str,
    separators: str,
) -> tuple[int, str, tuple[str, ...]]:
    widest: list[str] = []
    for number, line in enumerate(islice(lines, MAX_ROWS_ABOVE_HEADER + 1), start=1):
        splits = {mark: next(csv.reader([line], delimiter=mark), []) for mark in separators}
        for separator, cells in sorted(splits.items(), key=lambda split: -len(split[1])):
            header = tuple(cell.strip() for cell in cells)
            if is_header({cell.casefold() for cell in header}):
                return number, separator, header
            widest = max(widest, [cell for cell in header if cell], key=len)
    raise NoHeaderError(
        f"{path} needs a header row with {wanted}. Columns found: {some(widest, 30) or 'none'}."
    )


def _rows_below(
    path: Path, lines: Iterator[str], header_line: int, separator: str, width: int
) -> Iterator[Row]:
    # The added line is an empty row, unless an open quote has swallowed it and the rows above.
    ended = chain(lines, ["\n"])
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=separator != "\t")
    raw: list[str] = []
    start = line = header_line
    for raw in reader:
        cells = list(map(str.strip, raw))
        if "'" in "".join(cells):  # a test for each cell would double the time of a wide table
            cells = list(map(_unguarded, cells))
        start, line = line + 1, header_line + reader.line_num
        if any(cells[width:]):
            raise EffrobError(
                f"{path}, line {line}: {len(cells)} cells, but the header has {width}. "
                f"Quote cells that contain {separator!r}."
            )
        if any(cells):
            yield line, (*cells[:width], *[""] * (width - len(cells)))
    if raw:
        raise EffrobError(f"{path}, line {start}: a quote is never closed. Close or remove it.")


def guarded(text: str) -> str:
    """Text that a spreadsheet will not run as a formula."""
    return f"'{text}" if text.startswith(FORMULA_STARTS) else text


def _unguarded(text: str) -> str:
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
