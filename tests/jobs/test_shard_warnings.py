from collections import defaultdict
from types import SimpleNamespace

import numpy as np
import pytest

from effrob.jobs.scores import Score, score_pairs
from effrob.jobs.shard_warnings import cautions, refuse_mixed_models
from effrob.jobs.swapped_classes import swapped_classes
from effrob.spec.errors import EffrobError
from effrob.spec.plan import Pair
from effrob.spec.provenance import Imported, Weights
from effrob.store import shards
from support.shards import FINGERPRINT, made_up_testset, provenance, shard_from_scores

N = 60


def plan_of(testsets, trained_on=None):
    models = defaultdict(lambda: SimpleNamespace(name="", files={}, exported={}, training=None))
    for model, name in (trained_on or {}).items():
        models[model].training = SimpleNamespace(portions={name: 1}, files={})
    trainsets = {name: testsets[name] for name in testsets.keys() & (trained_on or {}).values()}
    return SimpleNamespace(suites={}, trainsets=trainsets, testsets=testsets, models=models)


def warnings(folder, by_pair, labels, trained_on=None):
    """Through real shards, which record nothing of their scores but the rankings."""
    scores = {}
    for (model, testset), values in by_pair.items():
        shard = shard_from_scores(folder / model / testset, values, labels)
        pair = Pair(model, testset, FINGERPRINT, str(shard), True)
        (scores[model, testset],) = score_pairs([pair], [], folder / "cache")
    testset = made_up_testset({f"c{i}": n for i, n in enumerate(np.bincount(labels))})
    return cautions(plan_of({"home": testset, "away": testset}, trained_on), scores)


@pytest.mark.parametrize("row", [[0, 0, 0], [1, 3, 2], [9, 0, 0]])
def test_the_same_scores_for_every_image_are_broken_even_above_chance(tmp_path, row):
    labels = [0] * (N - 10) + [1, 2] * 5
    (warning,) = warnings(tmp_path, {("dead", "home"): [row] * N}, labels)
    assert warning.startswith("home: broken")
    assert "same scores or the same answer: dead." in warning


def test_one_image_that_differs_in_a_later_part_is_not_broken(tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "_RANKS_PER_PART", 3)
    values = [[3, 2, 1]] * (N - 1) + [[3, 1, 2]]
    (warning,) = warnings(tmp_path, {("weak", "home"): values}, np.arange(N) % 3)
    assert "no better than chance among 3 classes: weak." in warning


def test_a_trained_model_must_beat_the_largest_class_on_its_own_holdout(tmp_path):
    labels = np.array([0] * (N - 20) + [1, 2] * 10)
    right, mostly_first = np.eye(3)[labels], np.eye(3)[np.r_[[0] * (N - 2), 1, 2]]
    pairs = {("idle", "home"): mostly_first, ("idle", "away"): right}
    pairs |= {("sound", "home"): right, ("sound", "away"): mostly_first}
    (warning,) = warnings(tmp_path, pairs, labels, {"idle": "home", "sound": "home"})
    assert "always answering the largest class: idle (on 60 images). " in warning


def test_chance_on_a_foreign_set_alone_is_not_suspected(tmp_path):
    labels = np.arange(N) % 3
    right, wrong = np.eye(3)[labels], np.eye(3)[np.arange(N) // 3 % 3]
    pairs = {(model, "home"): right for model in ("guesses", "collapses")}
    pairs |= {("guesses", "away"): wrong, ("collapses", "away"): [[3, 2, 1]] * N}
    assert warnings(tmp_path, pairs | {("robust", "away"): right}, labels) == []
    assert warnings(tmp_path, pairs, labels) == [
        "away: no model is better than chance among 3 classes. "
        "Unless the set is that hard, check its labels."
    ]


def test_one_long_order_on_one_set_is_broken_whatever_the_others_say(tmp_path):
    labels = np.arange(N) % 10
    pairs = {("m", "home"): np.eye(10)[labels], ("m", "away"): np.zeros((N, 10))}
    assert warnings(tmp_path, pairs, labels)[0].startswith("away: broken")


@pytest.mark.parametrize(
    ("called", "named"),
    [
        ([0, 2, 1, 3, 4], "m (c1, c2)"),
        ([0, 2, 4, 1, 1], "m (c1, c2, c4)"),
        ([0, 1, 1, 2, 3], None),
        ([0, 0, 0, 3, 4], None),
    ],
)
def test_classes_taken_for_one_another_suggest_a_wrong_order(tmp_path, called, named):
    labels = np.arange(200) % 5
    scores = 3 * np.eye(5)[np.take(called, labels)] + np.random.default_rng(0).normal(size=(200, 5))
    found = [
        line for line in warnings(tmp_path, {("m", "home"): scores}, labels) if "seems" in line
    ]
    assert [named in line for line in found] == ([True] if named else [])


@pytest.mark.parametrize(
    ("sets", "erring", "is_named"),
    [("aaa", [0], False), ("aaa", [0, 1], True), ("aab", [0], True), ("abbb", [0], True)],
)
def test_one_ring_among_models_trained_on_one_set_is_no_wrong_order(sets, erring, is_named):
    testset = made_up_testset(dict.fromkeys("wxyz", 100))
    plan = plan_of({"set": testset}, {f"m{i}": name for i, name in enumerate(sets)})
    scores = {
        (f"m{i}", "set"): Score(400, 200, 400, [], provenance(), swapped=[0, 1] * (i in erring))
        for i in range(len(sets))
    }
    assert ["m0 (w, x)" in line for line in cautions(plan, scores)] == [True] * is_named


@pytest.mark.parametrize(("n_classes", "n"), [(2, 20), (2, 1000), (10, 50), (1000, 1000)])
def test_guesses_seldom_look_like_a_wrong_order(n_classes, n):
    rng, labels = np.random.default_rng(0), np.arange(n) % n_classes
    guesses = rng.integers(n_classes, size=(200, n))
    assert sum(bool(swapped_classes(labels, own, n_classes)) for own in guesses) <= 1


def test_one_file_for_two_test_sets_is_named():
    plan = plan_of(dict.fromkeys("xyz", made_up_testset({"a": 50, "b": 50})))

    def score(digit):
        file = Weights(source="predictions", digest=digit * 64)
        return Score(100, 90, 100, [], provenance(weights=file, imported=Imported()))

    scores = {("m", "x"): score("1"), ("m", "y"): score("2"), ("m", "z"): score("1")}
    (warning,) = cautions(plan, scores | {("twin", "y"): score("1")})
    assert "several test sets: m (x, z)." in warning


def test_many_ties_in_imported_scores_are_named():
    plan = plan_of({"set": made_up_testset(dict.fromkeys("abcd", 100))})
    scores = {
        (model, "set"): Score(400, 300, 400, [], provenance(imported=Imported(tied=tied)))
        for model, tied in {"bf16": 4, "one-hot": 100}.items()
    }
    (warning,) = cautions(plan, scores)
    assert "decides: one-hot (100 images)." in warning


def test_chance_and_missing_outputs_are_named():
    plan = plan_of({"set": made_up_testset(dict.fromkeys("abcd", 100))})
    scores = {
        ("guesser", "set"): Score(400, 108, 400, [], provenance()),
        ("lacker", "set"): Score(400, 200, 300, [], provenance(missing_classes=(2,))),
    }
    guessing, lacking = cautions(plan, scores)
    assert "images of c count as wrong" in lacking
    assert lacking.endswith("lacker.")
    assert "chance among 4 classes: guesser." in guessing


def test_one_name_with_two_sets_of_weights_is_refused():
    plan = SimpleNamespace(
        by_names={("m", t): Pair("m", t, "", f"{t}.parquet", True) for t in "ab"}
    )
    newer = provenance(weights=Weights(source="made up", digest="2" * 64))
    scores = {("m", "a"): Score(1, 1, 1, [], provenance()), ("m", "b"): Score(1, 1, 1, [], newer)}
    with pytest.raises(EffrobError, match="different weights on a and on b"):
        refuse_mixed_models(plan, scores)
