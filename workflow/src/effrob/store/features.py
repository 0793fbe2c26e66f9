"""The feature cache: what a frozen backbone makes of one set, for all the probes on it.

A file holds a float32 record per image in the order of their content, then a JSON description, its
length, and a CRC-32 of the file's name and all that.
"""

import mmap
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from effrob.spec import paths
from effrob.spec.base import Frozen
from effrob.spec.errors import EffrobError
from effrob.spec.files import atomic, digest
from effrob.spec.fingerprints import PROTOCOL_VERSION
from effrob.spec.images import Images
from effrob.spec.preprocessing import Preprocessing
from effrob.spec.provenance import Weights

FORMAT = 1
_WORD = struct.Struct("<I")


class Extractor(Frozen):
    weights: Weights
    preprocessing: Preprocessing


@dataclass(frozen=True)
class Features:
    records: NDArray[np.float32]
    """Mapped from the file."""
    record_of_row: NDArray[np.int64]
    extractor: Extractor

    def of_rows(self, rows: NDArray[np.int64] | range) -> NDArray[np.float32]:
        """The features of these rows of the set's index."""
        return self.records[self.record_of_row[rows]]

    def require(self, weights: Weights | None) -> None:
        """Refuse features from other weights, as when a new download of a name has changed."""
        if weights is None or weights.digest != self.extractor.weights.digest:
            raise EffrobError(
                f"The weights of {self.extractor.weights.source} have changed since they were "
                f"first used. Delete {paths.FEATURES} and its probes in {paths.TRAINED}."
            )


def features_path(backbone: str, precision: str, images: Images) -> Path:
    key = digest([FORMAT, PROTOCOL_VERSION, backbone, precision, images.key])
    return paths.FEATURES / f"{backbone[:12]}.{key[:20]}.features"


@contextmanager
def feature_writer(
    path: Path, extractor: Extractor
) -> Iterator[Callable[[NDArray[np.int64], NDArray[np.float32]], None]]:
    """Yields a function of record numbers and their values. Give it each once, in any order."""

    def write(records: NDArray[np.int64], values: NDArray[np.float32]) -> None:
        for record, value in zip(records.tolist(), values, strict=True):
            file.seek(record * value.nbytes)
            file.write(value.tobytes())

    with atomic(path) as scratch, scratch.open("w+b") as file:
        yield write
        description = extractor.model_dump_json().encode()
        file.seek(0, 2)
        file.write(description + _WORD.pack(len(description)))
        file.seek(0)
        checksum = crc32(path.name.encode())
        while block := file.read(1 << 22):
            checksum = crc32(block, checksum)
        file.write(_WORD.pack(checksum))


def read_features(path: Path, record_of_row: NDArray[np.int64]) -> Features | None:
    """The cached features, or None if the file is missing or damaged."""
    try:
        with path.open("rb") as file:
            content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    except (FileNotFoundError, ValueError):  # ValueError: an empty file
        return None
    body, stored = content[: -_WORD.size], content[-_WORD.size :]
    if stored != _WORD.pack(crc32(body, crc32(path.name.encode()))):
        return None
    end = len(body) - _WORD.size
    start = end - _WORD.unpack(body[end:])[0]
    records = np.frombuffer(body[:start], np.float32).reshape(len(record_of_row), -1)
    return Features(records, record_of_row, Extractor.model_validate_json(bytes(body[start:end])))
