"""Predictions in a Parquet table."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from effrob.predictions.layout import BATCH_ROWS, Batch, Content, Layout, as_text, find_layout
from effrob.spec.errors import EffrobError
from effrob.store.rankings import Reals


@contextmanager
def open_parquet(path: Path) -> Iterator[Content]:
    try:
        with pq.ParquetFile(
            path, buffer_size=2**16, pre_buffer=False, page_checksum_verification=True
        ) as file:
            layout = find_layout(file.schema_arrow.names)
            yield Content(bool(layout.logits), layout.output_names, _batches(file, layout))
    except (pa.ArrowException, UnicodeDecodeError) as error:
        raise EffrobError(f"It is cut short, damaged or no Parquet file ({error}).") from None


def _batches(file: pq.ParquetFile, layout: Layout) -> Iterator[Batch]:
    singles = (layout.id, layout.prediction, layout.label)
    columns = [*filter(None, singles), *layout.logits]
    for rows in file.iter_batches(BATCH_ROWS, columns=columns, use_threads=False):
        ids, predictions, labels = (
            [as_text(value) for value in rows[name].to_pylist()] if name else [] for name in singles
        )
        if layout.prediction:
            logits = None
        elif layout.output_names:
            logits = np.stack([_numbers(rows[name], name) for name in layout.logits], axis=1)
        else:
            logits = _lists(rows[layout.logits[0]], ids)
        yield Batch(ids, logits, predictions, labels)


def _lists(column: pa.Array, ids: list[str]) -> Reals:
    if isinstance(column, pa.ExtensionArray):  # a tensor column
        column = column.storage
    if not hasattr(column.type, "value_field"):
        raise EffrobError(f"`logits` holds {column.type}. Give each row a list of numbers.")
    lengths = pc.list_value_length(column).fill_null(0).to_numpy()
    if len(odd := np.flatnonzero(lengths != lengths[0])):
        raise EffrobError(
            f"'{ids[0]}' has {lengths[0]:,} logits, and '{ids[odd[0]]}' has {lengths[odd[0]]:,}. "
            "Give each row one for every class."
        )
    return _numbers(column.flatten(), "logits").reshape(len(ids), lengths[0])


def _numbers(column: pa.Array, name: str) -> Reals:
    """A null becomes NaN."""
    if not (pa.types.is_floating(column.type) or pa.types.is_integer(column.type)):
        raise EffrobError(
            f"`{name}` was taken for a class's scores, but holds {column.type}. Give `logits` as "
            "numbers, or a column named `prediction`."
        )
    values = column.to_numpy(zero_copy_only=False)
    numbers: Reals = values.astype(np.promote_types(values.dtype, np.float32), copy=False)
    return numbers
