"""Predictions as NumPy arrays. Logits are streamed, and nothing is unpickled."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

from effrob.predictions.batches import BATCH_ROWS, Batch, Content, as_scores, by_rows, in_batches
from effrob.predictions.layout import ONE_COLUMN, IsClass, Layout, find_layout, lacking, one_of
from effrob.spec.errors import EffrobError
from effrob.spec.tables import as_text
from effrob.store.rankings import Reals

MOST_BYTES_AT_ONCE = 2**30


class _Array(NamedTuple):
    """An array whose header has been read."""

    name: str
    file: IO[bytes]
    shape: tuple[int, ...]
    by_columns: bool
    dtype: np.dtype[Any]

    def read(self, count: int) -> np.ndarray[Any, Any]:
        if count * self.dtype.itemsize > MOST_BYTES_AT_ONCE:
            raise EffrobError(
                f"`{self.name}` has shape {self.shape}, and over 1 GiB of it would have to be read "
                "at once. It needs a row for each image."
            )
        return np.frombuffer(self.file.read(count * self.dtype.itemsize), self.dtype, count)


@contextmanager
def open_npz(path: Path, is_class: IsClass) -> Iterator[Content]:
    try:
        with zipfile.ZipFile(path) as archive:
            titles = [name.removesuffix(".npy") for name in archive.namelist()]
            layout = find_layout(titles, is_class)
            if layout.output_names:
                raise lacking(titles)
            classes = one_of(titles, "classes", "class_names")
            names = _texts(archive, classes) if classes else []
            yield Content(layout, names, _batches(archive, layout))
    except (
        *(zipfile.BadZipFile, zlib.error, TokenError, SyntaxError),
        *(EOFError, KeyError, ValueError, RuntimeError),
    ) as error:
        raise EffrobError(
            f"It is cut short, damaged or not an npz file ({error}). Save it again with np.savez."
        ) from None


def _batches(archive: zipfile.ZipFile, layout: Layout) -> Iterator[Batch]:
    ids = _texts(archive, layout.id)
    labels = _texts(archive, layout.label, len(ids)) if layout.label else []
    if layout.prediction:
        yield Batch(ids, None, _texts(archive, layout.prediction, len(ids)), labels)
    else:
        yield from in_batches(ids, _logits(_open(archive, layout.logits[0]), len(ids)), labels)


def _logits(array: _Array, n_rows: int) -> Iterator[Reals]:
    if array.dtype.kind not in "fiu":
        raise EffrobError(
            f"`{array.name}` has the type {array.dtype}, which holds no plain numbers. Save it as "
            "np.asarray(logits, dtype=np.float32); that also converts bfloat16."
        )
    if len(array.shape) != 2 or array.shape[0] != n_rows:
        raise EffrobError(
            f"`{array.name}` has shape {array.shape}. It needs a row for each of the "
            f"{n_rows:,} ids, and a column for each class."
            + f" {ONE_COLUMN}"
            * (array.shape == (n_rows,))
        )
    width = array.shape[1]
    if array.by_columns:
        yield from by_rows((as_scores(array.read(n_rows)) for _ in range(width)), n_rows)
        return
    for start in range(0, n_rows, BATCH_ROWS):
        count = min(BATCH_ROWS, n_rows - start)
        yield as_scores(array.read(count * width).reshape(count, width))


def _texts(archive: zipfile.ZipFile, name: str, n_rows: int | None = None) -> list[str]:
    array = _open(archive, name)
    if not array.shape or array.shape[1:] not in ((), (1,)) or n_rows not in (None, array.shape[0]):
        raise EffrobError(
            f"`{name}` has shape {array.shape}, but needs one value for each id. "
            "Only `logits` has a column for each class."
        )
    return [as_text(value) for value in array.read(array.shape[0]).tolist()]


def _open(archive: zipfile.ZipFile, name: str) -> _Array:
    file = archive.open(f"{name}.npy")
    is_first_format = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_format else npy.read_array_header_2_0
    array = _Array(name, file, *read_header(file))
    if array.dtype.hasobject:
        raise EffrobError(
            f"`{name}` holds Python objects. They are stored as a pickle, which can run code and "
            f"is never loaded. Save text as np.asarray({name}, dtype=str), and scores as floats."
        )
    return array
