"""A table as the whole source: it names each image's file, from its own folder."""

import os
import unicodedata
from pathlib import Path

from effrob.data.formats.label_tables import SUFFIXES, image_rows, read_label_table
from effrob.data.formats.listing import Entry, Format, Listing, Place, Source
from effrob.data.formats.split_column import in_split
from effrob.data.formats.table_labels import with_folders_as_labels
from effrob.spec.errors import EffrobError, some
from effrob.spec.groups import composed
from effrob.spec.tables import format_of


def _read(source: Source) -> Listing | None:
    path = source.root
    if path.is_dir() and len(tables := source.ending(".parquet")) == 1:
        path = path / tables[0]
    if format_of(path) not in SUFFIXES or path.is_dir():
        return None
    source.refuse("labels")
    table = read_label_table(source, path)
    rows = in_split(source, table, image_rows(source, table))
    found = [(row, _spelling_on_disk(path.parent, row.name)) for row in rows]
    if missing := [row.name for row, name in found if name is None]:
        raise EffrobError(
            f"{len(missing):,} of the {len(rows):,} images in {path} do not exist: "
            f"{some(missing, 3)}. Paths start at the manifest's folder. For another start, give "
            "the images' folder as `path` and the manifest as `labels`. For labels alone, with no "
            "images, give it as `labels` and remove `path`."
        )
    entries = [
        Entry(name, row.label, Place("file", str(path.parent / name)), row.caption)
        for row, name in found
        if name is not None
    ]
    if table.is_list:
        entries = with_folders_as_labels(source, entries)
    return Listing(entries, path.name, watched=[Path(entry.place.file) for entry in entries])


def _spelling_on_disk(folder: Path, name: str) -> str | None:
    spellings = dict.fromkeys((name, composed(name), unicodedata.normalize("NFD", name)))
    # Unlike Path.is_file, this also says no to a name that is too long.
    return next((each for each in spellings if os.path.isfile(folder / each)), None)  # noqa: PTH113


FORMAT = Format("a manifest", _read)
