"""What one model said of each image, from a finished results folder."""

from pathlib import Path

import numpy as np
import pandas as pd

from effrob.data.class_spaces import prompt_name
from effrob.spec import paths
from effrob.spec.errors import EffrobError, nearest
from effrob.spec.tables import Header, read_table
from effrob.store.shards import read_shard

_PAIR_COLUMNS = ("model", "testset", "fingerprint", "shard")
_RUN_AGAIN = "Run the workflow again."


def read_per_image(model: str, testset: str, results: Path) -> pd.DataFrame:
    shard = read_shard(_current_shard(model, testset, results))
    provenance = shard.info.provenance
    keys = np.array(shard.info.classes, dtype=object)
    words = np.array([prompt_name(key) for key in keys], dtype=object)
    has_output = ~np.isin(shard.labels, provenance.missing_classes)
    correct = (shard.lengths == 1) & has_output
    is_ranked = correct if provenance.top1_only else has_output
    return pd.DataFrame(
        {
            "id": shard.ids.to_pylist(),
            "label": keys[shard.labels],
            "label_name": words[shard.labels],
            "prediction": keys[shard.top1],
            "prediction_name": words[shard.top1],
            "correct": correct,
            "rank": pd.Series(shard.lengths, dtype="Int32").where(is_ranked),
        }
    )


def _current_shard(model: str, testset: str, results: Path) -> Path:
    """The pair's shard that pairs.csv names. Shards from earlier settings may lie beside it."""
    listing = results / "pairs.csv"
    if not listing.exists():
        raise EffrobError(
            f"{listing} does not exist. Give the results folder of a finished `effrob run`."
        )
    header = Header(set(_PAIR_COLUMNS).issubset, ", ".join(_PAIR_COLUMNS))
    pairs = list(read_table(listing, header).rows.values())
    for column, name in (("model", model), ("testset", testset)):
        known = [pair[column] for pair in pairs]
        if not (pairs := [pair for pair in pairs if pair[column] == name]):
            raise EffrobError(f"{listing} has no {model} on {testset}. {nearest(name, known)}")
    shard = Path(pairs[0]["shard"])
    if len(pairs) > 1 or paths.shard_fingerprint(shard.name) != pairs[0]["fingerprint"]:
        raise EffrobError(f"{listing} is damaged. {_RUN_AGAIN}")
    file = results.resolve().parent / shard  # an export's shards lie beside results/
    if shard.is_relative_to(paths.RESULTS):
        file = results / shard.relative_to(paths.RESULTS)
    if not file.exists():
        raise EffrobError(f"{file}, from which these results were made, has gone. {_RUN_AGAIN}")
    return file
