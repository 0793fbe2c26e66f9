"""Scoring shards, one at a time, and remembering the scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from effrob.planning.common_classes import DROPPED
from effrob.spec.files import atomic, digest, signature
from effrob.spec.plan import Pair
from effrob.spec.provenance import PairProvenance
from effrob.store.shards import Shard, read_shard

View = tuple[int, ...]
"""The comparison's class for each of a test set's classes, or DROPPED."""

_CACHE_VERSION = 1


@dataclass(frozen=True)
class Score:
    n: int
    correct: int
    top5: int
    hits: list[bytes]
    """For each view, the packed top-1 hits on the images that it keeps."""
    provenance: PairProvenance


def hits_under(shard: Shard, view: View) -> NDArray[np.bool_]:
    """Whether each kept image's best kept class falls in the same common class as its label."""
    common = np.array(view, dtype=np.int32)
    truth = common[shard.labels]
    common[list(shard.info.provenance.missing_classes)] = DROPPED
    ranked = common[shard.ranked]
    competing = np.append(np.flatnonzero(ranked != DROPPED), len(ranked))
    best = competing[np.searchsorted(competing, shard.offsets[:-1])]
    hits = (best < shard.offsets[1:]) & (np.append(ranked, DROPPED)[best] == truth)
    return np.asarray(hits[truth != DROPPED], dtype=np.bool_)


def _score(shard: Shard, views: Sequence[View]) -> dict[str, object]:
    info = shard.info
    has_output = ~np.isin(shard.labels, info.provenance.missing_classes)
    return {
        "n": info.n,
        "correct": info.correct,
        "top5": int(((np.diff(shard.offsets) <= 5) & has_output).sum()),
        "hits": [np.packbits(hits_under(shard, view)).tobytes() for view in views],
        "provenance": info.provenance.model_dump_json(),
    }


def score_pairs(pairs: Sequence[Pair], views: Sequence[View], cache: Path) -> list[Score]:
    """Score one test set's pairs, reading only the shards that `cache` has not seen."""
    try:
        known = pq.read_table(cache, page_checksum_verification=True).to_pylist()
    except (OSError, pa.ArrowException):
        known = []
    by_key = {row["key"]: row for row in known}
    scope = digest([_CACHE_VERSION, views])[:16]
    rows = []
    for pair in pairs:
        key = f"{scope}:{pair.fingerprint}:{signature(Path(pair.shard))}"
        rows.append(by_key.get(key) or {"key": key, **_score(read_shard(Path(pair.shard)), views)})
    if rows and rows != known:
        with atomic(cache) as scratch:
            table = pa.Table.from_pylist(rows)
            pq.write_table(table, scratch, compression="zstd", write_page_checksum=True)
    return [
        Score(
            row["n"],
            row["correct"],
            row["top5"],
            row["hits"],
            PairProvenance.model_validate_json(row["provenance"]),
        )
        for row in rows
    ]
