"""A checksum for the Parquet files that `effrob label` writes.

Parquet's own checksums do not cover the footer. Ours is stored apart from the schema's metadata, so
a file that a user edits and saves has none.
"""

import hashlib
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

_KEY = b"effrob.seal"
_NOT_COVERED = "image"
_ROWS_AT_ONCE = 100_000


def add_checksum(writer: pq.ParquetWriter, table: pa.Table) -> None:
    """`table` holds every column that was written, except the images."""
    writer.add_key_value_metadata({_KEY: _checksum(table)})


def verify_checksum(path: Path) -> None:
    with pq.ParquetFile(path) as file:
        if promised := (file.metadata.metadata or {}).get(_KEY):
            schema = file.schema_arrow
            table = file.read([name for name in schema.names if name != _NOT_COVERED])
            table.validate(full=True)
            if _checksum(table.replace_schema_metadata(schema.metadata)) != promised:
                raise pa.ArrowInvalid("its content fails its checksum")


def _checksum(table: pa.Table) -> bytes:
    total = hashlib.sha256(ascii(sorted((table.schema.metadata or {}).items())).encode())
    for start in range(0, table.num_rows, _ROWS_AT_ONCE):
        total.update(ascii(table.slice(start, _ROWS_AT_ONCE).to_pydict()).encode())
    return total.hexdigest().encode()
