"""Captions in Parquet, as LAION has them."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from effrob.captions.columns import Columns
from effrob.captions.rows import Batch, Rows, Tally
from effrob.spec.errors import EffrobError
from effrob.spec.parquet import open_parquet

BATCH_ROWS = 32_768


def batches(path: Path, columns: Columns) -> Iterator[Batch]:
    with open_parquet(path) as file:
        header = file.schema_arrow.names
        at = columns.locate(header, path)
        titles = {role: header[i] for role, i in at._asdict().items() if i is not None}
        first_row = 1
        for batch in file.iter_batches(BATCH_ROWS, None, {*titles.values()}, use_threads=False):
            yield partial(_read, path, first_row, batch, titles)
            first_row += batch.num_rows


def _read(path: Path, first_row: int, batch: pa.RecordBatch, titles: dict[str, str]) -> Rows:
    cells = {"id": pa.repeat("", batch.num_rows)}
    cells |= {role: _strings(path, batch, title) for role, title in titles.items()}
    is_garbled = np.any([np.asarray(column.is_null()) for column in cells.values()], axis=0)
    is_bad = is_garbled | np.asarray(pc.equal(cells["url"], "").fill_null(False))
    tally = Tally()
    for i in np.flatnonzero(is_bad):
        problem = "not UTF-8" if is_garbled[i] else "no URL"
        tally.add_malformed(path, f"row {first_row + i}", problem)
    ids, urls, texts = (cells[role].filter(~is_bad) for role in ("id", "url", "text"))
    return Rows(ids, urls, texts, tally)


def _strings(path: Path, batch: pa.RecordBatch, title: str) -> pa.Array:
    """A column as text. Null stands for bytes that are not UTF-8."""
    column = batch[title]
    try:
        if pa.types.is_floating(column.type):  # LAION-400M stores its ids as doubles
            column = pc.if_else(pc.is_nan(column), None, column).cast(pa.int64(), safe=False)
        text = column.cast(pa.string()).fill_null("")
        text.validate(full=True)
    except pa.ArrowNotImplementedError:
        raise EffrobError(
            f"{path}: column '{title}' holds {column.type}, not text. "
            "Name another column, or join each list with commas and give --tags."
        ) from None
    except pa.ArrowInvalid:
        cells = column.cast(pa.binary()).to_pylist()
        return pa.array([_decoded(cell or b"") for cell in cells], pa.string())
    return pc.utf8_trim_whitespace(text)


def _decoded(cell: bytes) -> str | None:
    try:
        return cell.decode().strip()
    except UnicodeDecodeError:
        return None
