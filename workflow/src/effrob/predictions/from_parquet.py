"""Predictions in a Parquet table."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from effrob.predictions.batches import BATCH_ROWS, Batch, Content, as_scores, by_rows, in_batches
from effrob.predictions.layout import ONE_COLUMN, IsClass, Layout, find_layout
from effrob.spec import parquet
from effrob.spec.errors import EffrobError
from effrob.spec.tables import as_text
from effrob.store.rankings import Reals


@contextmanager
def open_parquet(path: Path, is_class: IsClass) -> Iterator[Content]:
    with parquet.open_parquet(path) as file:
        layout = find_layout(file.schema_arrow.names, is_class)
        yield Content(layout, layout.output_names, _batches(file, layout))


def _batches(file: pq.ParquetFile, layout: Layout) -> Iterator[Batch]:
    n_rows = file.metadata.num_rows
    ids, predictions, labels = (
        [as_text(value) for value in file.read([name])[0].to_pylist()] if name else []
        for name in (layout.id, layout.prediction, layout.label)
    )
    if layout.prediction:
        yield Batch(ids, None, predictions, labels)
    elif layout.output_names:
        # Reading them all side by side would hold a page of each column in memory.
        columns = (_numbers(file.read([name])[0], name) for name in layout.logits)
        yield from in_batches(ids, by_rows(columns, n_rows), labels)
    else:
        parts = file.iter_batches(BATCH_ROWS, columns=layout.logits, use_threads=False)
        yield from in_batches(ids, (_lists(part[0]) for part in parts), labels)


def _lists(column: pa.Array) -> Reals:
    if isinstance(column, pa.ExtensionArray):  # a tensor column
        column = column.storage
    if not hasattr(column.type, "value_field"):
        raise EffrobError(
            f"`logits` holds {column.type}. Give each row a list of numbers. {ONE_COLUMN}"
        )
    lengths = pc.list_value_length(column).fill_null(0).to_numpy()
    if lengths.min() != lengths.max():
        raise EffrobError(
            f"One row has {lengths.max():,} logits, and another has {lengths.min():,}. "
            "Give each row one for every class."
        )
    return _numbers(column.flatten(), "logits").reshape(len(column), lengths[0])


def _numbers(column: pa.Array, name: str) -> Reals:
    """A null becomes NaN."""
    if not (pa.types.is_floating(column.type) or pa.types.is_integer(column.type)):
        raise EffrobError(
            f"`{name}` was taken for a class's scores, but holds {column.type}. Give `logits` as "
            "numbers, or a column named `prediction`."
        )
    return as_scores(column.to_numpy(zero_copy_only=False))
