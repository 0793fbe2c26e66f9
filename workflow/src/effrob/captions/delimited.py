"""Captions or tags in CSV and TSV."""

import csv
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from effrob.captions import yfcc
from effrob.captions.columns import Columns, Positions
from effrob.captions.lines import Block, is_utf8, read_blocks, read_top
from effrob.captions.rows import Batch, Rows, Tally
from effrob.spec.errors import EffrobError
from effrob.spec.sheets import MAX_ROWS_ABOVE_HEADER, SEPARATORS


@dataclass(frozen=True)
class _Layout:
    separator: str
    width: int
    at: Positions
    lines_above: int

    def reader(self, lines: Iterable[str]) -> Any:
        skip = self.separator != "\t"
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=skip, strict=True)

    def is_row(self, cells: list[str]) -> bool:
        return len(cells) == self.width and "://" in cells[self.at.url]

    def ends_a_row(self, line: str) -> bool:
        try:
            return self.is_row(next(self.reader([line])))
        except csv.Error:
            return False


def batches(path: Path, columns: Columns) -> Iterator[Batch]:
    top = read_top(path, MAX_ROWS_ABOVE_HEADER + 1)
    layout = _headed(path, top, columns)
    if not layout and (width := yfcc.width_of(top)):
        if columns != Columns():
            raise EffrobError(f"{path} has YFCC100M's fixed columns. Leave out the column options.")
        return (partial(yfcc.read, block, width) for block in read_blocks(path, 0, bool))
    layout = layout or _two_bare_columns(top, columns) or _refuse(path, top, columns)
    blocks = read_blocks(path, layout.lines_above, layout.ends_a_row)
    return (partial(_read, block, layout) for block in blocks)


def _splits(line: str) -> list[tuple[str, list[str]]]:
    """The line's cells under each separator, the most cells first."""
    start = line[: csv.field_size_limit()]
    splits = [
        (mark, next(csv.reader([start], delimiter=mark, skipinitialspace=True), []))
        for mark in SEPARATORS
    ]
    return sorted(splits, key=lambda split: -len(split[1]))


def _headed(path: Path, top: list[str], columns: Columns) -> _Layout | None:
    for number, line in enumerate(top, start=1):
        for separator, cells in _splits(line):
            if columns.is_header(cells):
                return _Layout(separator, len(cells), columns.locate(cells, path), number)
    return None


def _two_bare_columns(top: list[str], columns: Columns) -> _Layout | None:
    """Conceptual Captions' layout: a URL and a caption, in either order, with no header."""
    cells = next((line.split("\t") for line in top if line.strip()), [])
    is_url = [cell.startswith(("http://", "https://")) for cell in cells]
    if sorted(is_url) != [False, True] or columns != Columns():
        return None
    return _Layout("\t", 2, Positions(None, is_url.index(True), is_url.index(False)), 0)


def _refuse(path: Path, top: list[str], columns: Columns) -> NoReturn:
    if any("\0" in line for line in top):
        raise EffrobError(f"{path} is not UTF-8 text. Give Parquet, or CSV or TSV in UTF-8.")
    rows = [[cell for cell in _splits(line)[0][1] if cell] for line in top]
    columns.locate(next((cells for cells in rows if len(cells) > 1), rows[0]), path)
    raise AssertionError("a header that has the columns was passed over")


def _records(lines: list[str], layout: _Layout) -> Iterator[tuple[int, list[str] | None]]:
    """Each row's first line, and its cells or None. A stray quote costs only its own row."""
    at = 0
    while at < len(lines):
        start = at
        reader = layout.reader(lines[i] + "\n" for i in range(start, len(lines)))
        try:
            for cells in reader:
                end = start + reader.line_num
                if end - at > 1 and _swallows_rows(lines[at:end], cells, layout):
                    raise csv.Error
                yield at, cells
                at = end
        except csv.Error:
            # Most TSV is written without quoting.
            yield at, lines[at].split("\t") if layout.separator == "\t" else None
            at += 1


def _swallows_rows(lines: list[str], cells: list[str], layout: _Layout) -> bool:
    holds_rows = any(layout.is_row(line.split(layout.separator)) for line in lines[1:])
    return len(cells) != layout.width or (holds_rows and "://" in lines[0])


def _read(block: Block, layout: _Layout) -> Rows:
    found, tally = [], Tally()
    (id_at, url_at, text_at), width = layout.at, layout.width
    all_utf8 = is_utf8(block.text)
    for offset, cells in _records(block.lines(), layout):
        if cells is None:
            problem = "a quote is not closed, or not doubled"
        elif len(cells) != width and (len(cells) < width or any(cells[width:])):
            problem = f"{len(cells)} columns, not {width}"
        elif not (all_utf8 or is_utf8("".join(cells))):
            problem = "not UTF-8"
        elif not (url := cells[url_at].strip()):
            problem = "no URL"
        else:
            found.append(
                ("" if id_at is None else cells[id_at].strip(), url, cells[text_at].strip())
            )
            continue
        if cells is None or "".join(cells).strip():
            tally.add_malformed(block.path, f"line {block.first_line + offset}", problem)
    return Rows.of(found, tally)
