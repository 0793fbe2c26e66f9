"""Tables with the images inside, as Hugging Face stores them: Parquet, and Arrow on disk."""

import json
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from effrob.data.formats.label_tables import captions_of, label_title, labels_of
from effrob.data.formats.listing import Entry, Format, Listing, Load, Place, Source, check_size
from effrob.data.formats.parquet_checksum import verify_checksum
from effrob.data.formats.split_column import choose_rows, splits_of
from effrob.data.formats.splits import Shards, choose_shards
from effrob.spec.errors import EffrobError
from effrob.spec.files import read_text
from effrob.spec.parquet import open_parquet, reading
from effrob.spec.tables import Table, parquet_table

NOTES_KEY = b"effrob.notes"
_IMAGE_COLUMNS = ("image", "img", "jpg", "png", "webp")
_BATCH_ROWS = 64
_INFO = "dataset_info.json"
_END = b"\xff" * 4 + bytes(4)


class _Shard(NamedTuple):
    table: Table
    schema: pa.Schema


def _read_parquet(source: Source) -> Listing | None:
    if not (names := source.ending(".parquet")):
        return None
    if len(names) == 1:
        lone = source.root / names[0] if source.root.is_dir() else source.root
        if not _image_column(_parquet_shard(lone).schema):
            return None  # a manifest
    return _list(source, choose_shards(source, names), "parquet", _parquet_shard)


def _read_arrow(source: Source) -> Listing | None:
    # `datasets` leaves the results of map() and filter() beside the data.
    names = [name for name in source.ending(".arrow") if not Path(name).name.startswith("cache-")]
    if not names:
        return None
    if older := [name for name in names if Path(name).name == "indices.arrow"]:
        raise EffrobError(
            f"{source.root / older[0]} picks some of the rows. "
            "Save the dataset again, after flatten_indices()."
        )
    shards = choose_shards(source, names)
    listing = _list(source, shards, "arrow", _arrow_shard)
    listing.watched.append(shards.paths[0].with_name(_INFO))
    return listing


def _list(source: Source, shards: Shards, kind: str, opened: Callable[[Path], _Shard]) -> Listing:
    source.refuse("labels")
    rows: list[tuple[str | int | None, Place, str]] = []
    ids: list[Any] = []
    splits: list[str] = []
    class_names = None
    for path in shards.paths:
        table, schema = opened(path)
        if (images := _image_column(schema)) is None:
            raise EffrobError(f"{path} has no column of images ({', '.join(_IMAGE_COLUMNS)}).")
        title = label_title(source, table)
        labels, captions = labels_of(source, table), captions_of(source, table)
        rows += [
            (label, Place(kind, str(path), images, row), captions.get(row, ""))
            for row, label in enumerate(labels)
        ]
        ids += _ids(table, schema, images) or [None] * len(labels)
        splits += _named(splits_of(table) or [], _class_names(path, schema, "split"))
        names = _class_names(path, schema, title)
        if path != shards.paths[0] and names != class_names:
            raise EffrobError(
                f"{path} and {shards.paths[0]} name their classes differently. Keep one set."
            )
        class_names = names
    ids = [None if each is None else str(each) for each in ids]
    if None in ids or len(set(ids)) < len(ids):
        if "id" in schema.names:
            raise EffrobError(
                f"The ids in {shards.paths[0]} are empty or repeat. Give each row its own."
            )
        ids = [f"{row:08}" for row in range(len(rows))]
    entries = [Entry(row_id, *row) for row_id, row in zip(ids, rows, strict=True)]
    if len(set(splits)) > 1 and len(splits) == len(entries):
        entries = [entries[row] for row in choose_rows(source, splits, str(shards.paths[0]))]
    elif (source.pending_split or "").casefold() not in splits:
        shards.require_split(source)
    return shards.described(Listing(entries, class_names=class_names, notes=_notes(schema)))


def _parquet_shard(path: Path) -> _Shard:
    with reading(path):
        verify_checksum(path)
        return _Shard(parquet_table(path), pq.read_schema(path))


def _arrow_shard(path: Path) -> _Shard:
    whole = _arrow(path)

    def column(title: str) -> list[Any]:
        with reading(path):
            return list(
                (whole if title in whole.column_names else whole.flatten())[title].to_pylist()
            )

    return _Shard(Table(path, whole.column_names, column), whole.schema)


def _arrow(path: Path) -> pa.Table:
    """A memory-mapped Arrow file, so that only the cells that are asked for are read."""
    with reading(path), pa.memory_map(str(path)) as file:
        is_stream = file.read(6) != b"ARROW1"
        file.seek(0)
        whole = (pa.ipc.open_stream if is_stream else pa.ipc.open_file)(file).read_all()
        whole.validate()
        # A stream that is cut between two batches reads without a complaint.
        if is_stream and file.read_at(len(_END), file.size() - len(_END)) != _END:
            raise pa.ArrowInvalid("it has no end marker")
        return whole


def _fetch_parquet(path: Path, places: Sequence[Place]) -> Iterator[Load]:
    """Streams the row groups that hold a wanted row, a few images at a time."""

    def batches(file: pq.ParquetFile) -> Iterator[tuple[int, pa.Array]]:
        offsets, stop = [place.offset for place in places], 0
        for group in range(file.num_row_groups):
            start, stop = stop, stop + file.metadata.row_group(group).num_rows
            if bisect_left(offsets, start) < bisect_left(offsets, stop):
                for batch in file.iter_batches(
                    _BATCH_ROWS, [group], [places[0].member], use_threads=False
                ):
                    yield start, batch.column(0)
                    start += len(batch)

    with open_parquet(path) as file:
        yield from _loaders(batches(file), places)


def _fetch_arrow(path: Path, places: Sequence[Place]) -> Iterator[Load]:
    whole = _arrow(path)
    chunks = whole[places[0].member].chunks if places[0].member in whole.column_names else []
    with reading(path):
        yield from _loaders(
            zip(accumulate(map(len, chunks), initial=0), chunks, strict=False), places
        )


def _loaders(batches: Iterable[tuple[int, pa.Array]], places: Sequence[Place]) -> Iterator[Load]:
    """From batches of cells, each with the number of its first row."""
    pending = list(reversed(places))
    for start, cells in batches:
        while pending and pending[-1].offset < start + len(cells):
            place = pending.pop()
            yield partial(_bytes, place, cells[place.offset - start].as_py())
        if not pending:
            return
    raise EffrobError(f"{pending[-1]} has gone. Restore it, or run again to index what is left.")


def _bytes(place: Place, cell: dict[str, bytes] | bytes | None) -> bytes:
    content = cell["bytes"] if isinstance(cell, dict) else cell
    if content is None:
        raise EffrobError(f"{place} holds no image. Save the table with its images embedded.")
    check_size(place, len(content))
    return content


def _image_column(schema: pa.Schema) -> str | None:
    """The column of encoded images. A manifest has none."""
    for field in schema:
        kind = field.type
        if pa.types.is_struct(kind) and kind.get_field_index("bytes") >= 0:
            kind = kind.field("bytes").type
        is_binary = pa.types.is_binary(kind) or pa.types.is_large_binary(kind)
        if is_binary and field.name.lower() in _IMAGE_COLUMNS:
            return str(field.name)
    return None


def _ids(table: Table, schema: pa.Schema, images: str) -> list[Any]:
    if "id" in schema.names:
        return table.column("id")
    kind = schema.field(images).type
    has_paths = pa.types.is_struct(kind) and kind.get_field_index("path") >= 0
    return table.column(f"{images}.path") if has_paths else []


def _named(numbers: list[str], names: list[str] | None) -> list[str]:
    by_number = {str(number): name.casefold() for number, name in enumerate(names or ())}
    return [by_number.get(number, number) for number in numbers]


def _class_names(path: Path, schema: pa.Schema, column: str) -> list[str] | None:
    """What a ClassLabel's numbers stand for. `datasets` trusts the file beside an Arrow shard."""
    info = path.with_name(_INFO)
    try:
        if path.suffix.lower() == ".arrow" and info.is_file():
            features = json.loads(read_text(info))["features"]
        else:
            features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return [str(name) for name in features[column]["names"]]
    except (KeyError, TypeError):
        return None
    except ValueError as error:
        raise EffrobError(
            f"The class names of {path} are damaged ({error}). Download or save it again."
        ) from None


def _notes(schema: pa.Schema) -> list[str]:
    """What `effrob label` says of its own labels."""
    try:
        return [str(note) for note in json.loads(schema.metadata[NOTES_KEY])]
    except (KeyError, TypeError, ValueError):
        return []


PARQUET = Format("Parquet shards", _read_parquet, {"parquet": _fetch_parquet})
ARROW = Format("an Arrow folder", _read_arrow, {"arrow": _fetch_arrow})
