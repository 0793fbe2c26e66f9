"""Captions or tags in delimited text or JSON Lines. A malformed row is counted and skipped."""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from effrob.captions import yfcc
from effrob.captions.columns import Columns, Positions
from effrob.captions.lines import Block, is_utf8, read_blocks, read_top
from effrob.captions.rows import Batch, Rows, Tally
from effrob.spec.tables import (
    MAX_ROWS_ABOVE_HEADER,
    NoHeaderError,
    as_text,
    csv_reader,
    format_of,
    json_object,
)


@dataclass(frozen=True)
class _Layout:
    separator: str
    width: int
    at: Positions
    lines_above: int

    def is_row(self, cells: list[str]) -> bool:
        return len(cells) == self.width and "://" in cells[self.at.url]

    def ends_a_row(self, line: str) -> bool:
        try:
            return self.is_row(next(csv_reader([line], self.separator, strict=True)))
        except csv.Error:
            return False


def batches(path: Path, columns: Columns) -> Iterator[Batch]:
    top = read_top(path, MAX_ROWS_ABOVE_HEADER + 1)
    if format_of(path) == ".jsonl":
        keys = list({key: 0 for line in top for key in json_object(line) or ()})
        layout = _Layout("", len(keys), columns.locate(keys, path), 0)
        return (partial(_read, block, layout, keys) for block in read_blocks(path, 0, bool))
    try:
        number, separator, titles = columns.header().find(path, top)
        layout = _Layout(separator, len(titles), columns.locate(titles, path), number)
    except NoHeaderError:
        if columns != Columns():
            raise
        if width := yfcc.width_of(top):
            return (partial(yfcc.read, block, width) for block in read_blocks(path, 0, bool))
        # Conceptual Captions has a URL and a caption, in either order, and no header.
        cells = next((line.split("\t") for line in top if line.strip()), [])
        is_url = [cell.startswith(("http://", "https://")) for cell in cells]
        if sorted(is_url) != [False, True]:
            raise
        layout = _Layout("\t", 2, Positions(None, is_url.index(True), is_url.index(False)), 0)
    blocks = read_blocks(path, layout.lines_above, layout.ends_a_row)
    return (partial(_read, block, layout) for block in blocks)


def _json_records(lines: list[str], keys: Sequence[str]) -> Iterator[tuple[int, list[str] | None]]:
    for at, line in enumerate(lines):
        row = json_object(line.strip() or "{}")
        yield at, None if row is None else [as_text(row.get(key)) for key in keys]


def _records(lines: list[str], layout: _Layout) -> Iterator[tuple[int, list[str] | None]]:
    """Each row's first line, and its cells or None. A stray quote costs only its own row."""
    at = 0
    while at < len(lines):
        start = at
        rest = (lines[i] + "\n" for i in range(start, len(lines)))
        reader = csv_reader(rest, layout.separator, strict=True)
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


def _read(block: Block, layout: _Layout, json_keys: Sequence[str] = ()) -> Rows:
    found, tally = [], Tally()
    (id_at, url_at, text_at), width = layout.at, layout.width
    lines, all_utf8 = block.lines(), not json_keys and is_utf8(block.text)
    for offset, cells in _json_records(lines, json_keys) if json_keys else _records(lines, layout):
        if cells is None:
            problem = "not a JSON object" if json_keys else "a quote is not closed, or not doubled"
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
