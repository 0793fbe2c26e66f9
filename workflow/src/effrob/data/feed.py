"""A set's resized images in batches, from the pixel cache where it is sound, or else decoded."""

import os
import sys
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from effrob.data.geometry import to_pixels
from effrob.data.images import image_order, open_images, read_labels
from effrob.data.pixels import cache_path, checksum, store_pixels
from effrob.data.threads import per_image
from effrob.spec.collecting import batched
from effrob.spec.errors import EffrobError
from effrob.spec.files import atomic
from effrob.spec.pool import in_threads
from effrob.spec.preprocessing import Geometry
from effrob.spec.testsets import TestSet

Pixels = NDArray[np.uint8]
Rows = NDArray[np.int64]
Batch = tuple[Rows, Pixels]
"""Rows of the index, and their images as (image, height, width, channel)."""

_BYTES_PER_READ = 2_500_000
"""Few enough to be checked while they are still in the processor's cache."""
_MOST_CACHE_READERS = 4
"""Each holds a whole batch, and reads some GB a second."""


def read_batches(
    testset: TestSet, geometry: Geometry, batch_size: int, folder: Path, threads: int
) -> Generator[Batch]:
    """Each row of the index once, in any order. `folder` is the pixel cache, which is mended."""
    path, order = cache_path(folder, testset, geometry), image_order(testset)
    unread = np.ones(len(order), bool)
    with closing(_read_cache(path, order, geometry, batch_size, threads)) as cached:
        for rows, pixels in cached:
            if len(rows):
                unread[rows] = False
                yield rows, pixels
    if not (missing := np.flatnonzero(unread).tolist()):
        return
    if is_damaged := path.exists():
        print(f"{path} is damaged, so {len(missing):,} images are decoded again.", file=sys.stderr)
    record_of = np.argsort(order).tolist()
    with closing(decode(testset, missing, [geometry], threads, batch_size)) as decoded:
        for batch in batched(decoded, batch_size):
            if is_damaged:
                # Jobs that mend it at once write the same bytes. A read-only one stays as it is.
                with suppress(OSError), path.open("r+b") as file:
                    for row, (image,) in batch:
                        store_pixels(file, path.name, record_of[row], image.tobytes())
            yield np.array([row for row, _ in batch]), np.stack([image for _, (image,) in batch])


def build_caches(
    testset: TestSet, geometries: Sequence[Geometry], folder: Path, threads: int
) -> None:
    """Write a cache file for each geometry, decoding each image once for all of them."""
    geometries = list(dict.fromkeys(geometries))
    paths = [cache_path(folder, testset, geometry) for geometry in geometries]
    record_of = np.argsort(image_order(testset)).tolist()
    with ExitStack() as stack:
        scratches = [stack.enter_context(atomic(path)) for path in paths]
        # Plain writes: through a memory map, a full disk would kill the process with SIGBUS.
        files = [stack.enter_context(scratch.open("wb")) for scratch in scratches]
        decoded = decode(testset, range(len(record_of)), geometries, threads)
        for row, versions in stack.enter_context(closing(decoded)):
            for path, file, pixels in zip(paths, files, versions, strict=True):
                store_pixels(file, path.name, record_of[row], pixels.tobytes())


def decode(
    testset: TestSet,
    rows: Sequence[int],
    geometries: Sequence[Geometry],
    threads: int,
    ahead: int = 0,
) -> Generator[tuple[int, list[Pixels]]]:
    """Each of `rows` in storage order, with its pixels in each geometry."""

    def resize(item: tuple[int, Callable[[], Image.Image]]) -> tuple[int, list[Pixels]]:
        row, load = item
        image = load()
        try:
            return row, [to_pixels(image, geometry) for geometry in geometries]
        except (EffrobError, OSError, ValueError) as error:
            name = read_labels(testset)[0][row]
            raise EffrobError(f"Image '{name}' in {testset.spec.path}: {error}") from error

    return per_image(resize, open_images(testset, rows), threads, ahead)


def _read_cache(
    path: Path, order: Rows, geometry: Geometry, batch_size: int, threads: int
) -> Generator[Batch]:
    """The records that pass their checksums. Nothing without a cache file."""
    try:
        file = path.open("rb", buffering=0)
    except OSError:
        return
    name, readers = path.name, min(threads, _MOST_CACHE_READERS)
    layout = np.dtype([("pixels", np.uint8, (*geometry.size, geometry.channels)), ("crc", "<u4")])
    step = max(1, _BYTES_PER_READ // layout.itemsize)

    def fill(records: NDArray[np.void], start: int) -> NDArray[np.bool_]:
        # Slicing a memory map would hold the GIL while the disk is read.
        size = os.preadv(file.fileno(), [records.view(np.uint8).data], start * layout.itemsize)
        found = [checksum(name, n, image.data) for n, image in enumerate(records["pixels"], start)]
        was_read = np.arange(len(found)) < size // layout.itemsize
        return np.asarray(was_read & (records["crc"] == found))

    def read(start: int) -> Batch:
        records = np.empty(len(rows := order[start : start + batch_size]), layout)
        parts = range(0, len(rows), step)
        sound = np.hstack([fill(records[at : at + step], start + at) for at in parts])
        kept = slice(None) if sound.all() else sound  # a slice copies nothing
        return rows[kept], records["pixels"][kept]

    with file:
        yield from in_threads(read, range(0, len(order), batch_size), readers, ahead=readers)
