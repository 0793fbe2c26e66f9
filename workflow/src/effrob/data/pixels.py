"""The pixel cache's files: a set's resized images, decoded once for all the models that share them.

A file holds one record per image, in the order of `image_order`: the uint8 pixels, then their
CRC-32. That also covers the file's name and the record's number, so a misplaced record fails it.

Planning imports this module, so it imports no array library.
"""

from pathlib import Path
from typing import BinaryIO

from zlib_ng.zlib_ng import crc32  # zlib's own is slower than the read that it checks

from effrob.spec.files import digest
from effrob.spec.preprocessing import Geometry
from effrob.spec.testsets import TestSet

FORMAT = 2
CHECKSUM_BYTES = 4


def cache_path(folder: Path, testset: TestSet, geometry: Geometry) -> Path:
    (height, width), images = geometry.size, testset.images.key
    key = digest([FORMAT, images, geometry])
    return folder / f"{images[:12]}.{height}x{width}.{key[:20]}.pixels"


def cache_bytes(n_images: int, geometry: Geometry) -> int:
    height, width = geometry.size
    return n_images * (height * width * geometry.channels + CHECKSUM_BYTES)


def checksum(file_name: str, record: int, pixels: bytes | memoryview) -> int:
    return crc32(pixels, crc32(f"{file_name}:{record}".encode()))


def store_pixels(file: BinaryIO, file_name: str, record: int, pixels: bytes) -> None:
    file.seek(record * (len(pixels) + CHECKSUM_BYTES))
    file.write(pixels + checksum(file_name, record, pixels).to_bytes(CHECKSUM_BYTES, "little"))
