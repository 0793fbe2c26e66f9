import tracemalloc

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from effrob.jobs import scores as scoring
from effrob.jobs.scores import score_pairs
from effrob.planning.common_classes import DROPPED, common_classes
from effrob.spec.errors import EffrobError
from effrob.spec.plan import Pair
from effrob.store import rankings, shards
from effrob.store.shards import read_parts
from support.shards import FINGERPRINT, hits_in, made_up_testset, provenance, shard_from_scores

POOLS = []
"""A memory pool must outlive its buffers."""


@given(
    seed=st.integers(0, 10**6),
    view=st.lists(st.integers(DROPPED, 3), min_size=8, max_size=8),
    missing=st.sets(st.integers(0, 7), max_size=3),
)
def test_a_ranking_scores_every_subset_and_merge_as_the_full_scores_do(
    tmp_path_factory, seed, view, missing
):
    rng = np.random.default_rng(seed)
    scores, labels = rng.integers(0, 4, (30, 8)), rng.integers(0, 8, 30).tolist()
    path = shard_from_scores(tmp_path_factory.mktemp("shard"), scores, labels, missing)
    competing = [c for c in range(8) if view[c] != DROPPED and c not in missing]
    expected = [
        bool(competing) and view[max(competing, key=lambda c: (row[c], -c))] == view[label]
        for row, label in zip(scores, labels, strict=True)
        if view[label] != DROPPED
    ]
    assert hits_in(path, view).tolist() == expected


def test_scores_are_read_from_a_shard_once_and_again_when_it_changes(tmp_path, monkeypatch):
    reads = []
    monkeypatch.setattr(scoring, "read_parts", lambda path: reads.append(path) or read_parts(path))
    falling = [list(range(7, 0, -1))] * 3
    path = shard_from_scores(tmp_path, falling, [0, 4, 5])
    pairs, cache = [Pair("model", "set", FINGERPRINT, str(path), True)], tmp_path / "cache"
    (first,) = score_pairs(pairs, [], cache)
    assert (first.n, first.correct, first.top5) == (3, 1, 2)
    assert score_pairs(pairs, [], cache) == [first]
    assert len(reads) == 1
    shard_from_scores(tmp_path, falling, [0, 0, 0])
    assert score_pairs(pairs, [], cache)[0].correct == 3


def test_a_damaged_cache_of_scores_is_never_believed(tmp_path):
    path = shard_from_scores(tmp_path, np.eye(4), [0, 1, 1, 3])
    pairs, cache = [Pair("model", "set", FINGERPRINT, str(path), True)], tmp_path / "cache"
    expected = score_pairs(pairs, [(0, 1, 2, 3)], cache)
    sound = cache.read_bytes()
    flips = (sound[:i] + bytes([sound[i] ^ 1]) + sound[i + 1 :] for i in range(0, len(sound), 41))
    for content in (b"", sound[:-1], sound[:40], *flips):
        cache.write_bytes(content)
        assert score_pairs(pairs, [(0, 1, 2, 3)], cache) == expected
        assert cache.read_bytes() == sound


def test_memory_follows_the_size_of_a_part_and_not_of_the_shard(tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "_RANKS_PER_PART", 1 << 15)
    monkeypatch.setattr(rankings, "_SCORES_AT_ONCE", 1 << 15)
    monkeypatch.setattr(rankings, "_SPILL_BYTES", 1 << 15)
    n, n_classes = 2000, 1000
    ids, labels = [str(row) for row in range(n)], np.full(n, n_classes - 1)
    worst = np.broadcast_to(-np.arange(n_classes, dtype=np.float32), (n, n_classes))
    path = tmp_path / f"set.{FINGERPRINT}.parquet"
    view = (DROPPED,) * (n_classes - 1) + (0,)
    facts = {"model": "m", "testset": "set", "classes": ("c",) * n_classes}
    shard_from_scores(tmp_path, [[0, 1]], [0])  # pays for late imports
    usual = pa.default_memory_pool()
    POOLS.append(pool := pa.proxy_memory_pool(usual))
    pa.set_memory_pool(pool)
    tracemalloc.start()
    try:
        with rankings.Rankings(ids, labels, tmp_path) as ranked:
            ranked.add(range(n), worst)
            shards.write_shard(path, ranked, **facts, provenance=provenance())
        lengths = shards.read_shard(path).lengths
        (score,) = score_pairs([Pair("m", "set", "", str(path), True)], [view], tmp_path / "cache")
        peak = tracemalloc.get_traced_memory()[1] + pool.max_memory()
    finally:
        tracemalloc.stop()
        pa.set_memory_pool(usual)
    assert (lengths == n_classes).all()
    assert (score.correct, score.hits) == (0, [b"\xff" * (n // 8)])
    assert peak < 4 * n * n_classes / 2


def test_a_merged_class_takes_in_members_that_have_no_images_of_their_own():
    fine = made_up_testset({"pug": 2, "collie": 0, "tabby": 1, "ant": 5, "oak": 0})
    members = {"dog": ["pug", "collie"], "cat": ["tabby"], "tree": ["oak"]}
    coarse = made_up_testset({"dog": 3, "cat": 3, "tree": 3}, members)
    common = common_classes({"fine": fine, "coarse": coarse})
    assert common.names == ("cat", "dog")
    assert common.views == {"fine": (1, 1, 0, DROPPED, DROPPED), "coarse": (1, 0, DROPPED)}


def test_overlapping_merges_are_joined():
    one = made_up_testset({"x": 1, "c": 1, "d": 1}, {"x": ["a", "b"]})
    two = made_up_testset({"a": 1, "y": 1, "d": 1}, {"y": ["b", "c"]})
    common = common_classes({"one": one, "two": two})
    assert common.names == ("d", "x+y")
    assert common.views == {"one": (1, 1, 0), "two": (1, 1, 0)}


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"a": 1, "z": 1}, "1 common classes"),
        ({"a": 1, "b": 1, "Sea Lion": 1}, "Spell them alike"),
        ({"a": 1, "b": 1, "sealion": 1}, "Spell them alike"),
        ({"a": 1, "b": 1, "sea\xa0lion": 1}, "Spell them alike"),
    ],
)
def test_doubtful_comparisons_are_refused(other, message):
    ours = made_up_testset({"a": 1, "b": 1, "sea_lion": 1})
    with pytest.raises(EffrobError, match=message):
        common_classes({"ours": ours, "other": made_up_testset(other)})
