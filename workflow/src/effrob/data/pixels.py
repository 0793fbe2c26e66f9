"""The pixel cache: a test set's resized images, decoded once for all the models that share them.

A cache file holds one record per image, in index order: the uint8 pixels, then their CRC-32.
The checksum also covers the file's name and the row, so a record in the wrong place fails it.

Planning imports this module, so the array libraries are imported only where they are used.
"""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import BinaryIO
from zlib import crc32

from effrob.spec.files import atomic, digest
from effrob.spec.preprocessing import Geometry
from effrob.spec.testsets import TestSet

FORMAT = 1
CHECKSUM_BYTES = 4


def cache_path(folder: Path, testset: TestSet, geometry: Geometry) -> Path:
    height, width = geometry.size
    key = digest([FORMAT, testset.digest, geometry])
    return folder / f"{testset.digest[:12]}.{height}x{width}.{key[:20]}.pixels"


def cache_bytes(n_images: int, geometry: Geometry) -> int:
    height, width = geometry.size
    return n_images * (height * width * geometry.channels + CHECKSUM_BYTES)


def checksum(path: Path, row: int, pixels: bytes | memoryview) -> bytes:
    place = crc32(f"{path.name}:{row}".encode())
    return crc32(pixels, place).to_bytes(CHECKSUM_BYTES, "little")


def store_pixels(file: BinaryIO, path: Path, row: int, pixels: bytes) -> None:
    file.seek(row * (len(pixels) + CHECKSUM_BYTES))
    file.write(pixels + checksum(path, row, pixels))


def build_caches(
    testset: TestSet, geometries: Sequence[Geometry], folder: Path, threads: int
) -> None:
    """Write a cache file for each geometry, decoding each image once for all of them."""
    from effrob.data.feed import decode
    from effrob.data.images import read_labels

    geometries = list(dict.fromkeys(geometries))
    paths = [cache_path(folder, testset, geometry) for geometry in geometries]
    ids, _ = read_labels(testset)
    with ExitStack() as stack:
        scratches = [stack.enter_context(atomic(path)) for path in paths]
        # Plain writes: through a memory map, a full disk would kill the process with SIGBUS.
        files = [stack.enter_context(scratch.open("wb")) for scratch in scratches]
        decoded = stack.enter_context(closing(decode(testset, ids, geometries, threads)))
        for row, versions in decoded:
            for path, file, pixels in zip(paths, files, versions, strict=True):
                store_pixels(file, path, row, pixels.tobytes())
