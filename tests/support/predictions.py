"""Files of predictions in each format, and their rankings with no workflow."""

import numpy as np
import pandas as pd

from effrob.data.class_spaces import resolve_classes
from effrob.predictions.importing import Truth, rank_file


def save(path, **columns):
    """In a CSV file, `logits` becomes a column for each class."""
    if path.suffix == ".npz":
        np.savez(path, **columns)
    elif path.suffix == ".parquet":
        pd.DataFrame({name: list(values) for name, values in columns.items()}).to_parquet(path)
    else:
        logits = pd.DataFrame(columns.pop("logits", None)).add_prefix("logit_")
        pd.concat([pd.DataFrame(columns), logits], axis=1).to_csv(path, index=False)
    return path


def rankings(path, ids, labels, classes, outputs=None, source_ids=()):
    """Each image's ranking, and the import's outcome. `outputs` is the model's `classes`."""
    found = {}

    def collect(rows, ranked, lengths):
        found.update(zip(rows, np.split(ranked, lengths.cumsum()[:-1]), strict=True))

    truth = Truth(ids, np.array(labels, np.int32), resolve_classes(classes), lambda: source_ids)
    outcome = rank_file(path, resolve_classes(outputs) if outputs else None, truth, collect)
    return [found[row].tolist() for row in range(len(ids))], outcome
