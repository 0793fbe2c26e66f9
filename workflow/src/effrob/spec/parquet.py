"""Opening a user's Parquet file, with one message for every kind of damage."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from effrob.spec.errors import refusing_damage


def reading(path: Path) -> AbstractContextManager[None]:
    return refusing_damage(path, pa.ArrowException, UnicodeError)


@contextmanager
def open_parquet(path: Path, content: bytes | None = None) -> Iterator[pq.ParquetFile]:
    stored = path if content is None else pa.BufferReader(content)
    # Without a buffer, a whole row group is read at once.
    options = {"buffer_size": 2**20, "pre_buffer": False, "page_checksum_verification": True}
    with reading(path), pq.ParquetFile(stored, **options) as file:
        yield file


def read_column(path: Path, content: bytes | None, title: str) -> list[Any]:
    """The title `image.path` reads that field of a struct, without the bytes beside it."""
    with open_parquet(path, content) as file:
        read = file.read([title], use_threads=False)
        column = (read if title in read.column_names else read.flatten())[0]
        if column.type == pa.float32():  # 76.1 must not become 76.0999985
            column = column.cast(pa.string()).cast(pa.float64())
        return list(column.to_pylist())
