"""A test set's resized images, from the pixel cache where it is sound and else from the source."""

import os
import sys
from collections.abc import Callable, Collection, Generator, Sequence
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from effrob.data.geometry import to_pixels
from effrob.data.images import open_images
from effrob.data.pixels import CHECKSUM_BYTES, cache_bytes, cache_path, checksum, store_pixels
from effrob.data.threads import per_image
from effrob.spec.errors import EffrobError
from effrob.spec.preprocessing import Geometry
from effrob.spec.testsets import TestSet

Pixels = NDArray[np.uint8]


def read_pixels(
    testset: TestSet, ids: Sequence[str], geometry: Geometry, folder: Path, threads: int, ahead: int
) -> Generator[tuple[int, Pixels]]:
    """Each row of the index once, in any order, with about `ahead` images prepared in advance."""
    unread = set(range(len(ids)))
    path = cache_path(folder, testset, geometry)
    with closing(_read_cache(path, len(ids), geometry, threads, ahead)) as cached:
        for row, pixels in cached:
            if pixels is not None:
                unread.remove(row)
                yield row, pixels
    if not unread:
        return
    is_damaged = path.exists()
    if is_damaged:
        print(f"{path} is damaged, so {len(unread):,} images are decoded again.", file=sys.stderr)
    with closing(decode(testset, ids, [geometry], threads, ahead, unread)) as decoded:
        for row, (pixels,) in decoded:
            if is_damaged:
                # Jobs that mend it at once write the same bytes. A read-only one stays as it is.
                with suppress(OSError), path.open("r+b") as file:
                    store_pixels(file, path, row, pixels.tobytes())
            yield row, pixels


def decode(
    testset: TestSet,
    ids: Sequence[str],
    geometries: Sequence[Geometry],
    threads: int,
    ahead: int = 0,
    rows: Collection[int] | None = None,
) -> Generator[tuple[int, list[Pixels]]]:
    """Each of `rows` (by default all) in storage order, with its pixels in each geometry."""

    def resize(item: tuple[int, Callable[[], Image.Image]]) -> tuple[int, list[Pixels]]:
        row, load = item
        image = load()
        try:
            return row, [to_pixels(image, geometry) for geometry in geometries]
        except (EffrobError, OSError, ValueError) as error:
            raise EffrobError(f"Image '{ids[row]}' in {testset.spec.path}: {error}") from error

    wanted = range(len(ids)) if rows is None else rows
    seen = np.zeros(len(ids), np.int32)
    items = (item for item in open_images(testset) if item[0] in wanted)
    with closing(per_image(resize, items, threads, ahead)) as resized:
        for row, versions in resized:
            seen[row] += 1
            yield row, versions
    if wrong := [row for row in wanted if seen[row] != 1]:
        raise EffrobError(
            f"Image '{ids[min(wrong)]}' was read {seen[min(wrong)]} times from "
            f"{testset.spec.path}, which must have changed since it was indexed. Run again."
        )


def _read_cache(
    path: Path, n_images: int, geometry: Geometry, threads: int, ahead: int
) -> Generator[tuple[int, Pixels | None]]:
    """Nothing without a cache file, and None for each record that fails its checksum."""
    try:
        file = path.open("rb", buffering=0)
    except OSError:
        return
    size = cache_bytes(1, geometry)

    def read(row: int) -> tuple[int, Pixels | None]:
        # Slicing a memory map would hold the GIL while the disk is read.
        record = memoryview(os.pread(file.fileno(), size, row * size))
        pixels, stored = record[:-CHECKSUM_BYTES], record[-CHECKSUM_BYTES:]
        if len(record) < size or checksum(path, row, pixels) != stored.tobytes():
            return row, None
        return row, np.frombuffer(pixels, np.uint8).reshape(*geometry.size, geometry.channels)

    with file:
        yield from per_image(read, range(n_images), threads, ahead)
