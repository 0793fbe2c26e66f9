"""Images and labels as NumPy arrays: one .npz, or two .npy files."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from effrob.data.formats.label_tables import as_label, captions_of
from effrob.data.formats.listing import (
    MAX_ARRAY_BYTES,
    Entry,
    Format,
    Listing,
    Load,
    Place,
    Source,
    check_size,
)
from effrob.data.formats.split_column import choose_rows, in_split
from effrob.data.formats.splits import lone_file
from effrob.spec.corruptions import CORRUPTIONS, EXTRA_CORRUPTIONS, SEVERITIES
from effrob.spec.errors import EffrobError, some
from effrob.spec.files import require
from effrob.spec.tables import Table

SUFFIXES = (".npz", ".npy")
_CHANNELS = (1, 3, 4)
_SPLIT_KEYS = {"(.+)_images": "{}_labels", "x_(.+)": "y_{}"}
"""MedMNIST's and Keras's names for one split's images, and for their labels."""


def array_table(path: Path) -> Table:
    """An .npz's arrays as columns, or a .npy as the column `labels`."""

    def column(key: str) -> list[Any]:
        values = _load(path, key)
        if values.ndim == 0 or values.shape[1:] not in ((), (1,)):
            raise EffrobError(
                f"'{key}' in {path} has shape {values.shape}. "
                "Save one class number or name per image."
            )
        return [
            v.decode(errors="replace") if isinstance(v, bytes) else v
            for v in values.ravel().tolist()
        ]

    require(path)
    return Table(path, _keys(path) if path.suffix.lower() == ".npz" else ["labels"], column)


def own_class_names(table: Table) -> list[str] | None:
    with suppress(EffrobError):  # pickled names stay unread, and `classes` gives the order
        return (
            [str(name) for name in table.column("label_names")]
            if table.find("label_names")
            else None
        )
    return None


def fetch_row(images: NDArray[np.uint8], place: Place) -> Load:
    if place.offset >= len(images):
        raise EffrobError(f"{place} has gone. Restore it, or run again to index what is left.")
    return partial(np.ascontiguousarray, images[place.offset])


def _read(source: Source) -> Listing | None:
    path = lone_file(source)
    if path.suffix.lower() not in SUFFIXES or path.is_dir():
        return None
    source.refuse("label_column")
    if source.spec.severities:
        return _read_severity(source, path)
    packed = path.suffix.lower() == ".npz"
    if packed and (splits := _splits(path)):
        return _read_splits(source, path, splits)
    labels_file = (source.spec.labels or (path if packed else _labels_beside(path))).expanduser()
    table = array_table(labels_file)
    entries = _entries(path, "images" if packed else "", table, "labels")
    if source.spec.slices:
        slices = captions_of(source, table)
        entries = [entry._replace(caption=slices.get(row, "")) for row, entry in enumerate(entries)]
    entries = in_split(source, table, entries)
    listing = Listing(entries, path.name, own_class_names(array_table(path)), [labels_file])
    if path.stem in (*CORRUPTIONS, *EXTRA_CORRUPTIONS) and _blocks(entries):
        listing.notes.append(
            "It looks like the same photos at five severities, but they are counted as independent "
            "images. For CIFAR-10-C, use `preset: cifar-10-c`."
        )
    return listing


def _read_severity(source: Source, path: Path) -> Listing:
    """One of the five blocks of rows in a file of CIFAR-10-C, numbered as the clean set is."""
    source.refuse("split")
    (corruption,), (severity,) = source.spec.corrupt, source.spec.severities
    if path.stem != corruption:
        raise EffrobError(f"{path} is not {corruption}.npy. Give the folder as `path`.")
    labels_file = (source.spec.labels or path.with_name("labels.npy")).expanduser()
    if not (blocks := _blocks(_entries(path, "", array_table(labels_file), "labels"))):
        raise EffrobError(
            f"{path} does not hold five severities: {labels_file.name} would repeat five times. "
            "Download both again."
        )
    entries = [entry._replace(id=f"{row:08}") for row, entry in enumerate(blocks[severity - 1])]
    return Listing(entries, path.name, watched=[labels_file])


def _blocks(entries: list[Entry]) -> list[list[Entry]]:
    """A block for each severity, if they all have the same labels."""
    labels, size = [entry.label for entry in entries], len(entries) // len(SEVERITIES)
    if labels[:size] * len(SEVERITIES) != labels:
        return []
    return [entries[start : start + size] for start in range(0, len(entries), size)]


def _splits(path: Path) -> dict[str, tuple[str, str]]:
    """The keys of each split's images and labels, in an .npz that has no plain `images`."""
    keys = _keys(path)
    return {
        found[1].casefold(): (key, labels.format(found[1]))
        for key in keys
        for images, labels in _SPLIT_KEYS.items()
        if "images" not in keys and (found := re.fullmatch(images, key))
    }


def _read_splits(source: Source, path: Path, splits: dict[str, tuple[str, str]]) -> Listing:
    source.refuse("labels")
    table = array_table(path)
    of_row = [split for split, (_, labels) in splits.items() for _ in table.column(labels)]
    chosen = dict.fromkeys(of_row[row] for row in choose_rows(source, of_row, str(path)))
    entries = [
        entry._replace(id=f"{split}/{entry.id}") if len(chosen) > 1 else entry
        for split in chosen
        for entry in _entries(path, splits[split][0], table, splits[split][1])
    ]
    return Listing(entries, path.name, own_class_names(table))


def _entries(path: Path, key: str, table: Table, title: str) -> list[Entry]:
    count, labels = len(_images(path, key)), table.column(title)
    if len(labels) != count:
        raise EffrobError(
            f"{path} holds {count:,} images, but the labels in {table.path} have shape "
            f"({len(labels)},). Save one class number or name per image."
        )
    return [
        Entry(f"{row:08}", as_label(label), Place("array", str(path), key, row))
        for row, label in enumerate(labels)
    ]


def _fetch(path: Path, places: Sequence[Place]) -> Iterator[Load]:
    arrays = {key: _images(path, key) for key in {place.member for place in places}}
    return (fetch_row(arrays[place.member], place) for place in places)


def _images(path: Path, key: str) -> NDArray[np.uint8]:
    """N×H×W, or N×H×W×C with three or four channels."""
    images = _load(path, key)
    if images.dtype != np.uint8:
        raise EffrobError(
            f"The images in {path} are {images.dtype}, whose range is unknown. "
            "Save them as uint8, from 0 to 255."
        )
    last = images.ndim == 4 and images.shape[3] in _CHANNELS
    first = images.ndim == 4 and images.shape[1] in _CHANNELS
    if not (images.ndim == 3 or last or first) or 0 in images.shape:
        raise EffrobError(
            f"The images in {path} have shape {images.shape}. Save them as N×H×W or N×H×W×3."
        )
    if first and not last:
        images = images.transpose(0, 2, 3, 1)
    return images[..., 0] if images.shape[3:] == (1,) else images


def _load(path: Path, key: str) -> NDArray[Any]:
    with _reading(path):
        if path.suffix.lower() != ".npz":
            return np.asarray(np.lib.format.open_memmap(path, mode="r"))
        if key not in (keys := _keys(path)):
            raise EffrobError(
                f"{path} has no array named '{key}', only {some(keys)}. "
                "Save it as np.savez(path, images=..., labels=...)."
            )
        with zipfile.ZipFile(path) as archive, archive.open(f"{key}.npy") as file:
            size = archive.getinfo(f"{key}.npy").file_size
            check_size(f"'{key}' in {path}", size, MAX_ARRAY_BYTES)
            return np.lib.format.read_array(file, allow_pickle=False)


def _keys(path: Path) -> list[str]:
    with _reading(path), zipfile.ZipFile(path) as archive:
        return [name.removesuffix(".npy") for name in archive.namelist()]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, ValueError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise EffrobError(
            f"Cannot read {path} ({error}). It must be whole, and hold plain NumPy arrays: "
            "arrays of Python objects are pickles, which are never loaded."
        ) from None


def _labels_beside(path: Path) -> Path:
    for word in ("data", "images"):
        head, found, tail = path.name.rpartition(word)
        if found:
            return path.with_name(f"{head}labels{tail}")
    raise EffrobError(f"{path} holds images alone. Name the .npy of labels with `labels:`.")


FORMAT = Format(".npz or .npy", _read, {"array": _fetch})
