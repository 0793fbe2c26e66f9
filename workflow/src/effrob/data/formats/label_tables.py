"""Tables that say something of each image: CSV, TSV, Parquet, JSON lines, and bare lists."""

import json
import posixpath
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from effrob.data.formats.list_files import LIST_SUFFIXES, read_list
from effrob.data.formats.listing import Source
from effrob.spec.errors import EffrobError, some
from effrob.spec.sheets import SEPARATORS, NoHeaderError, open_lines, open_sheet

SUFFIXES = (".csv", ".tsv", ".parquet", ".jsonl", *LIST_SUFFIXES)
_KAGGLE_LABELS = "PredictionString"
LABEL_COLUMNS = ("label", "labels", "class", "cls", "wnid", "target", "category", _KAGGLE_LABELS)
PATH_COLUMNS = (
    *("path", "filepath", "file_path", "image_path", "file", "filename", "file_name"),
    *("image", "ImageId", "filepaths", "img_path", "img_filename", "image_name", "image_id"),
)
ID_COLUMNS = ("id", "ids")
_NAME_COLUMNS = ("class_name", "classname", "label_name", "class", "category", "wnid", "synset")
_CAPTION_COLUMNS = ("caption", "text")


@dataclass(frozen=True)
class Table:
    path: Path
    titles: Sequence[str]
    column: Callable[[str], list[Any]]
    lines: Sequence[int] = ()
    """Each row's line, in a text file."""
    is_list: bool = False
    """It has no header, so effrob chose the titles."""

    def find(self, *wanted: str) -> str | None:
        """The first of these columns that it has, whatever the letter case."""
        for name in wanted:
            found = [title for title in self.titles if _plain(title) == _plain(name)]
            if len(found) > 1:
                raise EffrobError(f"{self.path} has {len(found)} columns named '{name}'. Keep one.")
            if found:
                return found[0]
        return None

    def require(self, wanted: Sequence[str], what: str) -> str:
        if (found := self.find(*wanted)) is None:
            raise EffrobError(
                f"{self.path} has no column of {what} ({', '.join(wanted)}). It has "
                f"{some(self.titles, 20)}. Rename the column, name the labels' with "
                "`label_column:`, or label captions with `captions:`."
            )
        return found

    def label_title(self, source: Source) -> str:
        return "label" if self.is_list else self.require(label_columns(source), "labels")

    def labels(self, source: Source) -> list[str | int | None]:
        """Where a column names the class of each number, the names decide."""
        cells = self.column(title := self.label_title(source))
        if _plain(title) == _plain(_KAGGLE_LABELS):  # a wnid and a box, for each object
            cells = [str(cell).partition(" ")[0] for cell in cells]
        labels = [as_label(cell) for cell in cells]
        for other in (each for each in self.titles if _plain(each) in _NAME_COLUMNS):
            names = [str(cell).strip() for cell in self.column(other)]
            if len(names) == len(labels) and source.labelling.names_the_numbers(
                set(zip(labels, names, strict=True))
            ):
                return list(names)
        return labels

    def captions(self, source: Source) -> dict[int, str]:
        """By row. Only training has a use for them."""
        title = self.find(*_CAPTION_COLUMNS) if source.is_training else None
        cells = self.column(title) if title else []
        return {row: cell for row, cell in enumerate(cells) if isinstance(cell, str)}

    def where(self, row: int) -> str:
        return f"{self.path}, {f'line {self.lines[row]}' if self.lines else f'row {row}'}"


class Row(NamedTuple):
    name: str
    label: str | int | None
    caption: str


def label_columns(source: Source) -> Sequence[str]:
    return [source.spec.label_column] if source.spec.label_column else LABEL_COLUMNS


def read_table(
    source: Source,
    path: Path,
    content: bytes | None = None,
    *,
    names: Sequence[str] = (*PATH_COLUMNS, *ID_COLUMNS),
    needs_labels: bool = True,
) -> Table:
    """A table with one of the columns `names`. `content` stands in for the file's."""
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        return parquet_table(path, content)
    if suffix == ".jsonl":
        return _json_lines(path, content)
    if suffix in (".xlsx", ".xls", ".ods", ".json", ".mat", ".npy", ".npz"):
        raise EffrobError(f"{path} cannot label files. Save it as a CSV of `path` and `label`.")
    groups = [names, label_columns(source)] if needs_labels else [names]
    wanted = f"the columns {' and '.join(f'`{group[0]}`' for group in groups)}"

    def is_header(cells: set[str]) -> bool:
        titles = set(map(_plain, cells))
        is_comment = suffix in LIST_SUFFIXES and any(cell.startswith("#") for cell in cells)
        return not is_comment and all(titles.intersection(map(_plain, group)) for group in groups)

    try:
        marks = SEPARATORS + " " * (suffix in LIST_SUFFIXES)
        with open_sheet(path, is_header, wanted, content, marks) as (_, titles, lazy):
            rows, is_list = list(lazy), False
    except NoHeaderError:
        if not needs_labels or not (listed := read_list(source, path, content)):
            raise
        titles, rows, is_list = ("path", "label"), list(listed), True
    return Table(
        path,
        titles,
        lambda title: [cells[titles.index(title)] for _, cells in rows],
        [line for line, _ in rows],
        is_list,
    )


def image_rows(source: Source, table: Table, *, needs_labels: bool = True) -> list[Row]:
    """The file that each row names, with its label and caption."""
    names = table.column(table.require((*PATH_COLUMNS, *ID_COLUMNS), "images or paths"))
    if needs_labels and not names:
        raise EffrobError(f"{table.path} has no rows. List the images and their labels.")
    if empty := [row for row, name in enumerate(names) if name in (None, "")]:
        raise EffrobError(
            f"{table.where(empty[0])}: the path is empty. Fill it in, or remove the row."
        )
    labels: Sequence[str | int | None] = [None] * len(names)
    if needs_labels or table.find(*label_columns(source)):
        labels = table.labels(source)
    captions = table.captions(source)
    return [
        Row(posixpath.normpath(str(name).strip().replace("\\", "/")), label, captions.get(row, ""))
        for row, (name, label) in enumerate(zip(names, labels, strict=True))
    ]


def parquet_table(path: Path, content: bytes | None = None) -> Table:
    def opened() -> pq.ParquetFile:
        stored = path if content is None else pa.BufferReader(content)
        return pq.ParquetFile(stored, page_checksum_verification=True)

    def column(title: str) -> list[Any]:
        """`image.path` is that field of a struct, without the bytes beside it."""
        with reading(path), opened() as file:
            read = file.read([title], use_threads=False)
            return list((read if title in read.column_names else read.flatten())[0].to_pylist())

    with reading(path), opened() as file:
        return Table(path, file.schema_arrow.names, column)


def as_label(value: object) -> str | int | None:
    if isinstance(value, int) or (isinstance(value, float) and value.is_integer()):
        return int(value)
    return None if value is None else str(value).strip() or None


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise EffrobError(
            f"{path} is missing, cut short or damaged ({error}). Download or copy it again."
        ) from None


def _json_lines(path: Path, content: bytes | None) -> Table:
    with open_lines(path, content) as lines:
        texts = {number: line for number, line in enumerate(lines, start=1) if line.strip()}
    rows = [_json_object(f"{path}, line {number}", text) for number, text in texts.items()]
    titles = list(dict.fromkeys(key for row in rows for key in row))
    return Table(path, titles, lambda title: [row.get(title) for row in rows], list(texts))


def _json_object(where: str, text: str) -> dict[str, Any]:
    try:
        if isinstance(row := json.loads(text), dict):
            return row
    except (ValueError, RecursionError):
        pass
    raise EffrobError(f"{where} is not a JSON object. Write one object on each line.")


def _plain(title: str) -> str:
    return title.casefold().replace(" ", "_")
