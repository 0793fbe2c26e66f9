"""A test set of ids and labels with no images, for models that come as predictions."""

from effrob.data.formats import arrays
from effrob.data.formats.label_tables import (
    ID_COLUMNS,
    PATH_COLUMNS,
    SUFFIXES,
    captions_of,
    labels_of,
    read_label_table,
)
from effrob.data.formats.listing import Entry, Listing, Place, Source
from effrob.data.formats.split_column import in_split
from effrob.spec.errors import EffrobError
from effrob.spec.tables import format_of

_NAMES = (*ID_COLUMNS, *PATH_COLUMNS)


def list_labels(source: Source) -> Listing:
    path = source.root
    is_arrays = path.suffix.lower() in arrays.SUFFIXES
    if path.is_dir() or not (is_arrays or format_of(path) in SUFFIXES):
        raise EffrobError(
            f"{path} is not a table of labels. Give a CSV, Parquet or .npz file with `id` and "
            "`label`, or give the images as `path`."
        )
    table = arrays.array_table(path) if is_arrays else read_label_table(source, path, names=_NAMES)
    labels = labels_of(source, table)
    if not labels:
        raise EffrobError(f"{path} has no rows. List the ids and their labels.")
    if title := table.find(*_NAMES):
        ids = ["" if cell is None else str(cell) for cell in table.column(title)]
    else:  # numbered as the rows of an array of images are
        ids = [f"{row:08}" for row in range(len(labels))]
    if len(ids) != len(labels):
        raise EffrobError(f"{path} has {len(ids):,} ids for {len(labels):,} labels. Save one each.")
    if "" in ids:
        raise EffrobError(f"{table.where(ids.index(''))}: the id is empty. Fill it in.")
    rows = in_split(source, table, list(range(len(ids))))
    slices = captions_of(source, table)
    entries = [
        Entry(ids[row], labels[row], Place("none", str(path)), slices.get(row, "")) for row in rows
    ]
    return Listing(entries, path.name, arrays.own_class_names(table) if is_arrays else None)
