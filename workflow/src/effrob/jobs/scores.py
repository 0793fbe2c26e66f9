"""Scoring shards, one at a time, and remembering the scores."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from effrob.jobs.swapped_classes import swapped_classes
from effrob.jobs.top_k import RightClasses, among_first
from effrob.planning.common_classes import DROPPED
from effrob.planning.imported import TOP1_CANNOT_BE_MASKED
from effrob.spec.errors import EffrobError
from effrob.spec.files import digest, read_checked, signature, write_checked
from effrob.spec.plan import Pair
from effrob.spec.provenance import PairProvenance
from effrob.spec.studies import Metric
from effrob.store.shards import Part, read_parts

View = tuple[int, ...]
"""The comparison's class for each of a test set's classes, or DROPPED."""

_CACHE_VERSION = 3


@dataclass(frozen=True)
class Score:
    n: int
    correct: int
    top5: int | None
    """None where only top-1 predictions were imported, or other labels leave it unknown."""
    hits: list[bytes]
    """For each view, the packed top-1 or top-5 hits on the images that it keeps."""
    provenance: PairProvenance
    by_class: bytes = b""
    """Each class's correct images, as int32."""
    shared_order: int = 0
    """If all images rank the classes in the same order, the length of the longest stored
    ranking."""
    swapped: Sequence[int] = ()
    """Classes that the model takes for one another."""


def hits_under(part: Part, view: View | NDArray[np.int32], k: int = 1) -> NDArray[np.bool_]:
    """Whether each kept image's label has its common class among the best k that are kept."""
    common = np.array(view, dtype=np.int32)
    truth = common[part.labels]
    if k > 1:
        rows = np.arange(len(truth), dtype=np.int32)
        return np.asarray(among_first(part, common, k, rows, part.labels)[0][truth != DROPPED])
    common[list(part.info.provenance.missing_classes)] = DROPPED
    starts, ends = part.offsets[:-1], part.offsets[1:]
    best = starts.copy()
    # Most rows are settled by their first class, so the rest of the rankings is seldom needed.
    if (unsettled := (common[part.ranked[best]] == DROPPED) & (truth != DROPPED)).any():
        competing = np.flatnonzero((common != DROPPED)[part.ranked])
        following = np.searchsorted(competing, starts[unsettled])
        best[unsettled] = np.append(competing, len(part.ranked))[following]
    hits = (best < ends) & (common[part.ranked.take(best, mode="clip")] == truth)
    return np.asarray(hits[truth != DROPPED], dtype=np.bool_)


def _shared_order(part: Part, so_far: NDArray[np.int32] | None) -> NDArray[np.int32] | None:
    """The longest ranking, while every other is a start of it."""
    starts, lengths = part.offsets[:-1], np.diff(part.offsets)
    if so_far is None or (part.ranked[starts] != part.ranked[0]).any():
        return None
    if part.info.provenance.top1_only:
        lengths = np.ones_like(lengths)
    rankings = [so_far, *(part.ranked[at : at + n] for at, n in zip(starts, lengths, strict=True))]
    longest = max(rankings, key=len)
    return longest if all(np.array_equal(own, longest[: len(own)]) for own in rankings) else None


def _score(pair: Pair, views: Sequence[NDArray[np.int32]], k: int) -> dict[str, object]:
    top5 = 0
    all_labels, all_top1 = [], []
    order: NDArray[np.int32] | None = np.empty(0, np.int32)
    hits: list[list[NDArray[np.bool_]]] = [[] for _ in views]
    for part in read_parts(Path(pair.shard)):
        has_output = ~np.isin(part.labels, part.info.provenance.missing_classes)
        top5 += int(((np.diff(part.offsets) <= 5) & has_output).sum())
        all_labels.append(part.labels)
        all_top1.append(part.ranked[part.offsets[:-1]])
        order = _shared_order(part, order)
        for view, so_far in zip(views, hits, strict=True):
            so_far.append(hits_under(part, view, k))
    top1_only = part.info.provenance.top1_only
    if top1_only and any(DROPPED in view for view in views):
        raise EffrobError(f"{pair.model} on {pair.testset} needs masking. {TOP1_CANNOT_BE_MASKED}")
    if top1_only and views and k > 1:
        raise EffrobError(f"{pair.model} on {pair.testset} has no top-5 accuracy. Give `logits`.")
    labels, top1 = np.concatenate(all_labels), np.concatenate(all_top1)
    by_class = np.bincount(labels[labels == top1], minlength=len(part.info.classes))
    by_class[list(part.info.provenance.missing_classes)] = 0
    return {
        "n": part.info.n,
        "correct": part.info.correct,
        "top5": None if top1_only else top5,
        "hits": [np.packbits(np.concatenate(parts)).tobytes() for parts in hits],
        "provenance": part.info.provenance.model_dump_json(),
        "by_class": by_class.astype(np.int32).tobytes(),
        "shared_order": 0 if order is None else len(order),
        "swapped": swapped_classes(labels, top1, len(by_class)),
    }


def _score_under(
    right: RightClasses, pair: Pair, views: Sequence[NDArray[np.int32]], k: int
) -> dict[str, object]:
    """The shard's score under other labels."""
    every = np.arange(len(right.testset.classes), dtype=np.int32)
    asked = [(every, 1), (every, 5), *((view, k) for view in views)]
    start, found = 0, []
    for part in read_parts(Path(pair.shard)):
        found.append([right.hits(part, start, *question) for question in asked])
        start += len(part.labels)
    by_question = [list(zip(*parts, strict=True)) for parts in zip(*found, strict=True)]
    top1, top5, *hits = (np.concatenate(own) for own, _ in by_question)
    _, top5_unknown, *unknown = (sum(own) for _, own in by_question)
    if any(unknown):
        raise EffrobError(
            f"Under the other labels of {pair.testset}, {pair.model}'s answer on this study's "
            f"classes is unknown for {max(unknown):,} images, because the stored predictions rank "
            "classes only down to each image's original label. Compare such a set by top-1 on all "
            "its classes, or give a set with one label for each image its own `path` and `labels`, "
            "which evaluates it again."
        )
    by_class = np.bincount(right.labels[top1], minlength=len(every))
    return {
        "n": len(top1),
        "correct": int(top1.sum()),
        "top5": None if top5_unknown or part.info.provenance.top1_only else int(top5.sum()),
        "hits": [np.packbits(own).tobytes() for own in hits],
        "provenance": part.info.provenance.model_dump_json(),
        "by_class": by_class.astype(np.int32).tobytes(),
        "shared_order": 0,
        "swapped": [],
    }


def score_pairs(
    pairs: Sequence[Pair],
    views: Sequence[View],
    cache: Path,
    right: RightClasses | None = None,
    metric: Metric = "top1",
) -> list[Score]:
    """Score one test set's pairs, reading only the shards that `cache` has not seen.

    With `right`, they are scored under those labels. `metric` decides what a hit is.
    """
    k = 5 if metric == "top5" else 1
    known, score = _read_cache(cache), partial(_score_under, right) if right else _score
    by_key = {row["key"]: row for row in known}
    scope = digest([_CACHE_VERSION, views, k, right and right.testset.digest])[:16]
    arrays = [np.array(view, np.int32) for view in views]
    rows = []
    for pair in pairs:
        key = f"{scope}:{pair.fingerprint}:{signature(Path(pair.shard))}"
        rows.append(by_key.get(key) or {"key": key, **score(pair, arrays, k)})
    if rows and rows != known:
        _write_cache(cache, rows)
    return list(map(_from_row, rows))


def _from_row(row: dict[str, Any]) -> Score:
    facts = {name: value for name, value in row.items() if name not in ("key", "provenance")}
    return Score(**facts, provenance=PairProvenance.model_validate_json(row["provenance"]))


def _read_cache(cache: Path) -> list[dict[str, Any]]:
    """The cached scores. Empty if the file is missing or damaged."""
    with suppress(OSError):
        if table := read_checked(cache):
            return list(pa.ipc.open_stream(table).read_all().to_pylist())
    return []


def _write_cache(cache: Path, rows: list[dict[str, Any]]) -> None:
    table, sink = pa.Table.from_pylist(rows), pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    write_checked(cache, sink.getvalue().to_pybytes())
