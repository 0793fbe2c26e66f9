"""Each model's accuracy on each slice."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from effrob.data.slices import read_slices
from effrob.jobs.shard_warnings import Scores
from effrob.spec.sheets import write_csv
from effrob.spec.testsets import TestSet


def write_per_slice(testsets: Mapping[str, TestSet], scores: Scores, root: Path) -> None:
    """Write slices.csv, if a set has slices. Its scores' first `hits` are on all its classes."""
    if not (sliced := {name: testset for name, testset in testsets.items() if testset.slices}):
        return

    slices, rows = {name: read_slices(testset) for name, testset in sliced.items()}, []
    for (model, name), score in scores.items():
        if name in slices:
            titles, numbers = slices[name]
            hits = np.unpackbits(np.frombuffer(score.hits[0], np.uint8), count=score.n)
            counts = zip(titles, np.bincount(numbers), np.bincount(numbers, hits), strict=True)
            rows += [(model, name, title, n, int(k), 100 * k / n) for title, n, k in counts]
    columns = ["model", "testset", "slice", "n", "correct", "top1"]
    write_csv(pd.DataFrame(rows, columns=columns), root / "slices.csv")
