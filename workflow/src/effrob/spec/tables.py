"""The reader for every table that a user gives: delimited text, JSON Lines or Parquet."""

import bz2
import csv
import gzip
import io
import json
import lzma
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from importlib import import_module
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from effrob.spec.errors import EffrobError, refusing_damage, some
from effrob.spec.files import require
from effrob.spec.sheets import unguarded

SEPARATORS = ",;\t|"
MAX_ROWS_ABOVE_HEADER = 30
MAX_CELL = 2**20
"""A cell may list a score for each of 21,841 classes."""
EMPTY = {"", "na", "nan", "n/a", "#n/a"}
"""What people, R, NumPy and spreadsheets write in an empty cell."""
PARQUET = (".parquet", ".pq")
SUFFIXES = (".csv", ".tsv", ".jsonl", *PARQUET)
_DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda path: import_module("pyarrow").input_stream(path, compression="zstd"),
}

Line = tuple[int, Sequence[str]]
"""A line number and the stripped cells, as many as the header has."""


class NoHeaderError(EffrobError):
    """The table lacks the columns that were asked for."""


class BadRowError(EffrobError):
    """The header is right, but a row below it cannot be read."""


class Header(NamedTuple):
    """How to recognise a table's header row."""

    fits: Callable[[set[str]], bool]
    """Gets a row's cells, each through `plain`."""
    wanted: str
    """The same condition in words, for the error message."""
    separators: str = SEPARATORS

    def find(self, path: Path, lines: Iterable[str]) -> tuple[int, str, list[str]]:
        """The header's line number, separator and titles. No line below it is read."""
        widest: list[str] = []
        for number, line in enumerate(islice(lines, MAX_ROWS_ABOVE_HEADER + 1), start=1):
            for separator, cells in splits(_without_nul(path, line), self.separators):
                if self.fits(set(map(plain, cells))):
                    return number, separator, cells
                widest = max(widest, list(filter(None, cells)), key=len)
        raise self._lacking(path, widest)

    def require(self, path: Path, titles: Iterable[str]) -> list[str]:
        if not self.fits(set(map(plain, titles := list(titles)))):
            raise self._lacking(path, titles)
        return titles

    def _lacking(self, path: Path, titles: Sequence[str]) -> NoHeaderError:
        found = some((title[:60] for title in titles), 30) or "none"
        return NoHeaderError(
            f"{path} needs a header row with {self.wanted}. Columns found: {found}."
        )


@dataclass(frozen=True)
class Table:
    path: Path
    titles: Sequence[str]
    column: Callable[[str], list[Any]]
    """A column's values, of the types that the file gives them."""
    lines: Sequence[int] = ()
    """Each row's line, in a text file."""
    is_list: bool = False
    """It has no header, so effrob chose the titles."""

    def find(self, *wanted: str) -> str | None:
        """The title of the first of these columns that it has, whatever the letter case."""
        for name in wanted:
            found = [title for title in self.titles if plain(title) == plain(name)]
            if len(found) > 1:
                raise EffrobError(f"{self.path} has {len(found)} columns named '{name}'. Keep one.")
            if found:
                return found[0]
        return None

    @cached_property
    def rows(self) -> dict[int, dict[str, str]]:
        """The rows that are not empty, as text, by their line or row number."""
        columns = (map(as_text, self.column(title)) for title in self.titles)
        return {
            self.lines[row] if self.lines else row + 1: dict(zip(self.titles, cells, strict=True))
            for row, cells in enumerate(zip(*columns, strict=True))
            if any(cells)
        }

    def where(self, row: int) -> str:
        return f"{self.path}, {f'line {self.lines[row]}' if self.lines else f'row {row}'}"


def read_table(path: Path, header: Header, content: bytes | None = None) -> Table:
    """`content` stands in for the file's own, as for a member of an archive."""
    if content is None:
        require(path)
    if format_of(path) in PARQUET:
        return parquet_table(path, header, content)
    if format_of(path) == ".jsonl":
        objects = dict(_json_objects(path, content))
        keys = header.require(path, dict.fromkeys(chain(*objects.values())))
        return Table(path, keys, lambda key: [row.get(key) for row in objects.values()], [*objects])
    with open_rows(path, header, content) as (titles, rows):
        return text_table(path, titles, dict(rows))


def text_table(path: Path, titles: Sequence[str], rows: dict[int, Sequence[str]]) -> Table:
    at = {title: number for number, title in enumerate(titles)}
    return Table(path, titles, lambda title: [row[at[title]] for row in rows.values()], [*rows])


def parquet_table(path: Path, header: Header | None = None, content: bytes | None = None) -> Table:
    from effrob.spec.parquet import open_parquet, read_column  # pyarrow is slow to import

    with open_parquet(path, content) as file:
        titles = file.schema_arrow.names
    column = partial(read_column, path, content)
    return Table(path, header.require(path, titles) if header else titles, column)


@contextmanager
def open_rows(
    path: Path, header: Header, content: bytes | None = None
) -> Iterator[tuple[list[str], Iterator[Line]]]:
    """The titles and rows of a text file. A row is read only when it is asked for."""
    objects = partial(_json_objects, path, content)
    if format_of(path) == ".jsonl":
        keys = header.require(path, {key: 0 for _, row in objects() for key in row})
        yield keys, ((n, [as_text(row.get(key)) for key in keys]) for n, row in objects())
        return
    usual_limit = csv.field_size_limit(MAX_CELL)
    try:
        with open_text(path, content) as lines:
            number, separator, titles = header.find(path, lines)
            yield titles, _rows_below(path, lines, number, separator, len(titles))
    except csv.Error as error:
        raise EffrobError(f"{path} is not valid CSV: {error}. Check its quotes.") from None
    finally:
        csv.field_size_limit(usual_limit)


@contextmanager
def open_text(
    path: Path, content: bytes | None = None, errors: str = "strict"
) -> Iterator[io.TextIOWrapper]:
    """A UTF-8 file, decompressed if its suffix says so."""
    if format_of(path) in (".xlsx", ".xls", ".ods", ".numbers"):
        raise EffrobError(f"{path} is a spreadsheet. Save it as CSV in UTF-8.")
    opened = _DECOMPRESSORS.get(path.suffix.lower(), partial(Path.open, mode="rb"))
    stored = opened(path) if content is None else io.BytesIO(content)
    with refusing_damage(path), io.TextIOWrapper(stored, "utf-8-sig", errors) as file:
        try:
            yield file
        except UnicodeError:
            raise EffrobError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def format_of(path: Path) -> str:
    """Its suffix in lower case, or the one before it in a compressed file's name."""
    return (path.with_suffix("") if path.suffix.lower() in _DECOMPRESSORS else path).suffix.lower()


def csv_reader(lines: Iterable[str], separator: str, *, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t", strict=strict)


def splits(line: str, separators: str = SEPARATORS) -> list[tuple[str, list[str]]]:
    """A line's stripped cells under each separator, the most cells first."""
    start = [line[: csv.field_size_limit()]]
    found = ((mark, [*map(str.strip, next(csv_reader(start, mark), []))]) for mark in separators)
    return sorted(found, key=lambda split: -len(split[1]))


def plain(title: str) -> str:
    return title.strip().casefold().replace(" ", "_")


def as_text(value: object) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, default=str)
    if isinstance(value, bytes):
        return value.decode(errors="replace").strip()
    return "" if value is None or value != value else str(value).strip()  # NaN is empty too


def _rows_below(
    path: Path, lines: Iterator[str], header_line: int, separator: str, width: int
) -> Iterator[Line]:
    # The added line is an empty row, unless an open quote has swallowed it and the rows above.
    reader = csv_reader(chain(lines, ["\n"]), separator)
    raw: list[str] = []
    start = line = header_line
    for raw in reader:
        cells = list(map(str.strip, raw))
        if "'" in _without_nul(path, "".join(cells)):  # testing each cell would take twice as long
            cells = list(map(unguarded, cells))
        start, line = line + 1, header_line + reader.line_num
        if any(cells[width:]):
            raise BadRowError(
                f"{path}, line {line}: {len(cells)} cells, but the header has {width}. "
                f"Quote cells that contain {separator!r}."
            )
        if any(cells):
            yield line, (*cells[:width], *[""] * (width - len(cells)))
    if raw:
        raise BadRowError(f"{path}, line {start}: a quote is never closed. Close or remove it.")


def _without_nul(path: Path, text: str) -> str:
    if "\0" in text:
        raise EffrobError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    return text


def _json_objects(path: Path, content: bytes | None) -> Iterator[tuple[int, dict[str, Any]]]:
    with open_text(path, content) as lines:
        for number, line in enumerate(lines, start=1):
            if (row := json_object(line)) is not None:
                yield number, row
            elif line.strip():
                raise EffrobError(f"{path}, line {number} is not a JSON object. Write one a line.")


def json_object(line: str) -> dict[str, Any] | None:
    try:
        return row if isinstance(row := json.loads(line), dict) else None
    except (ValueError, RecursionError):
        return None
