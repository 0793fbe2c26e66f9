"""The columns of a table that give each image's path, label and caption."""

import posixpath
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from effrob.data.formats.list_files import LIST_SUFFIXES, read_list
from effrob.data.formats.listing import Source
from effrob.spec import tables
from effrob.spec.errors import EffrobError, nearest, some
from effrob.spec.tables import Header, NoHeaderError, Table, as_text, format_of, plain

SUFFIXES = (*tables.SUFFIXES, *LIST_SUFFIXES)
_KAGGLE_LABELS = "PredictionString"
LABEL_COLUMNS = ("label", "labels", "class", "cls", "wnid", "target", "category", _KAGGLE_LABELS)
PATH_COLUMNS = (
    *("path", "filepath", "file_path", "image_path", "file", "filename", "file_name"),
    *("image", "ImageId", "filepaths", "img_path", "img_filename", "image_name", "image_id"),
)
ID_COLUMNS = ("id", "ids")
_NAME_COLUMNS = ("class_name", "classname", "label_name", "class", "category", "wnid", "synset")
_CAPTION_COLUMNS = ("caption", "text")
_NAME_THE_LABELS = "`label_column:` names another column of labels, and `captions:` labels by text."


class Row(NamedTuple):
    name: str
    label: str | int | None
    caption: str


def label_columns(source: Source) -> Sequence[str]:
    return [source.spec.label_column] if source.spec.label_column else LABEL_COLUMNS


def read_label_table(
    source: Source,
    path: Path,
    content: bytes | None = None,
    *,
    names: Sequence[str] = (*PATH_COLUMNS, *ID_COLUMNS),
    needs_labels: bool = True,
) -> Table:
    """A table with one of the columns `names`, or a list with no header."""
    if (suffix := format_of(path)) in (".json", ".mat", ".npy", ".npz"):
        raise EffrobError(f"{path} cannot label files. Save it as a CSV of `path` and `label`.")
    groups = [names, label_columns(source)] if needs_labels else [names]
    wanted = f"the columns {' and '.join(f'`{group[0]}`' for group in groups)}"

    def fits(titles: set[str]) -> bool:
        is_comment = suffix in LIST_SUFFIXES and any(title.startswith("#") for title in titles)
        return not is_comment and all(titles.intersection(map(plain, group)) for group in groups)

    separators = tables.SEPARATORS + " " * (suffix in LIST_SUFFIXES)
    try:
        return tables.read_table(path, Header(fits, wanted, separators), content)
    except NoHeaderError as error:
        may_be_list = needs_labels and suffix not in (".jsonl", *tables.PARQUET)
        if may_be_list and (listed := read_list(source, path, content)):
            return listed
        raise NoHeaderError(f"{error} {_NAME_THE_LABELS}") from None


def label_title(source: Source, table: Table) -> str:
    wanted = ["label"] if table.is_list else label_columns(source)
    if (title := table.find(*wanted)) is None:
        raise EffrobError(
            f"{table.path} has no column of labels ({', '.join(wanted)}). It has "
            f"{some(table.titles, 20)}. {_NAME_THE_LABELS}"
        )
    return title


def labels_of(source: Source, table: Table) -> list[str | int | None]:
    """Each row's label. If another column names the class of each number, the names decide."""
    cells = table.column(title := label_title(source, table))
    if plain(title) == plain(_KAGGLE_LABELS):  # a wnid and a box, for each object
        cells = [str(cell).partition(" ")[0] for cell in cells]
    labels = [as_label(cell) for cell in cells]
    for other in (each for each in table.titles if plain(each) in _NAME_COLUMNS):
        names = [as_text(cell) for cell in table.column(other)]
        if len(names) == len(labels) and (
            named := source.labelling.names_of_numbers(zip(labels, names, strict=True))
        ):
            return [named.get(label, label) for label in labels]
    return labels


def captions_of(source: Source, table: Table) -> dict[int, str]:
    """Each row's caption, which only training uses. With `slices`, each row's slice instead."""
    if source.spec.slices:
        return _slices_of(source, table)
    title = table.find(*_CAPTION_COLUMNS) if source.is_training else None
    cells = table.column(title) if title else []
    return {row: cell for row, cell in enumerate(cells) if isinstance(cell, str)}


def _slices_of(source: Source, table: Table) -> dict[int, str]:
    """Each row's slice, such as `y=0, place=1`, for the rows that have every value."""
    columns = []
    for name in source.spec.slices:
        if (title := table.find(name)) is None:
            hint = nearest(name, table.titles)
            raise EffrobError(f"slices: {table.path} has no column '{name}'. {hint}")
        columns.append(list(map(as_text, table.column(title))))
    return {
        row: ", ".join(map("{}={}".format, source.spec.slices, cells))
        for row, cells in enumerate(zip(*columns, strict=False))
        if all(cells)
    }


def image_rows(source: Source, table: Table, *, needs_labels: bool = True) -> list[Row]:
    """The file that each row names, with its label and caption."""
    names = table.column(table.find(*PATH_COLUMNS, *ID_COLUMNS) or "")
    if needs_labels and not names:
        raise EffrobError(f"{table.path} has no rows. List the images and their labels.")
    if empty := [row for row, name in enumerate(names) if name in (None, "")]:
        raise EffrobError(
            f"{table.where(empty[0])}: the path is empty. Fill it in, or remove the row."
        )
    labels: Sequence[str | int | None] = [None] * len(names)
    if needs_labels or table.find(*label_columns(source)):
        labels = labels_of(source, table)
    captions = captions_of(source, table)
    return [
        Row(posixpath.normpath(str(name).strip().replace("\\", "/")), label, captions.get(row, ""))
        for row, (name, label) in enumerate(zip(names, labels, strict=True))
    ]


def as_label(value: object) -> str | int | None:
    if isinstance(value, int) or (isinstance(value, float) and value.is_integer()):
        return int(value)
    return None if value is None else str(value).strip() or None
