"""Each model's accuracy on each class."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from effrob.data.class_spaces import prompt_name
from effrob.jobs.shard_warnings import Scores
from effrob.spec.collecting import batched
from effrob.spec.files import atomic
from effrob.spec.sheets import write_csv
from effrob.spec.testsets import TestSet

MOST_CSV_ROWS = 1_000_000
"""About what a spreadsheet opens. 1,000 models on ten ImageNet sets would make 500 MB of text."""

_WORDS = ("model", "testset", "class", "name")
_SCHEMA = pa.schema(
    dict.fromkeys(_WORDS, pa.dictionary(pa.int32(), pa.string()))
    | {"n": pa.int32(), "correct": pa.int32(), "top1": pa.float64()}
)
_ROWS_AT_ONCE = 250_000


def write_per_class(testsets: Mapping[str, TestSet], scores: Scores, root: Path) -> None:
    """Write per_class.parquet, and per_class.csv unless it would be too long."""
    file = root / "per_class.parquet"
    with atomic(file) as scratch, pq.ParquetWriter(scratch, _SCHEMA, compression="zstd") as writer:
        for name, testset in testsets.items():
            by_model = {model: s.by_class for (model, own), s in scores.items() if own == name}
            for part in _parts(name, testset, by_model):
                writer.write_table(part)
    if pq.read_metadata(file).num_rows <= MOST_CSV_ROWS:
        write_csv(pd.read_parquet(file), file.with_suffix(".csv"))
    else:
        file.with_suffix(".csv").unlink(missing_ok=True)


def _parts(name: str, testset: TestSet, by_model: Mapping[str, bytes]) -> Iterator[pa.Table]:
    """The table in parts. Classes with no images get no row."""
    present = np.flatnonzero(testset.counts)
    keys = [testset.classes[index].name for index in present]
    classes, words = (
        pa.array(texts).dictionary_encode() for texts in (keys, map(prompt_name, keys))
    )
    step = max(1, _ROWS_AT_ONCE // len(present))
    for models in batched(by_model, step):
        correct = np.concatenate([np.frombuffer(by_model[m], np.int32)[present] for m in models])
        of_model, of_class = np.divmod(np.arange(len(correct), dtype=np.int32), len(present))
        n = np.array(testset.counts, np.int32)[present][of_class]
        columns = [
            pa.DictionaryArray.from_arrays(of_model, models),
            pa.DictionaryArray.from_arrays(np.zeros_like(of_model), [name]),
            *(classes.take(of_class), words.take(of_class), n, correct, 100.0 * correct / n),
        ]
        yield pa.table(columns, schema=_SCHEMA)
