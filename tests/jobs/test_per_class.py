import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import recall_score

from effrob.jobs import per_class
from effrob.jobs.per_class import write_per_class
from effrob.jobs.scores import score_pairs
from effrob.spec.plan import Pair
from support.shards import FINGERPRINT, made_up_testset, shard_from_scores

CLASSES = ["n01440764", "unseen", "=cat", "lacked"]
LABELS = [0] * 20 + [2] * 7 + [3] * 3


@pytest.fixture
def tables(tmp_path):
    rng = np.random.default_rng(0)
    logits = {(m, t): rng.normal(size=(30, 4)) for m in "abc" for t in ("home", "away")}
    scores = {}
    for names, values in logits.items():
        shard = shard_from_scores(tmp_path.joinpath(*names), values, LABELS, missing=[3])
        pair = Pair(*names, FINGERPRINT, str(shard), True)
        (scores[names],) = score_pairs([pair], [], tmp_path / "cache")
    testset = made_up_testset(dict(zip(CLASSES, np.bincount(LABELS), strict=True)))
    return logits, lambda: write_per_class({"home": testset, "away": testset}, scores, tmp_path)


def test_rows_are_scikit_learns_recalls(tmp_path, tables, monkeypatch):
    monkeypatch.setattr(per_class, "_ROWS_AT_ONCE", 6)
    logits, write = tables
    write()
    frame = pd.read_csv(tmp_path / "per_class.csv")
    assert list(frame) == ["model", "testset", "class", "name", "n", "correct", "top1"]
    assert len(frame) == 3 * len(logits)
    for names, rows in frame.groupby(["model", "testset"]):
        predicted = logits[names][:, :3].argmax(axis=1)
        recalls = recall_score(LABELS, predicted, labels=[0, 2, 3], average=None)
        np.testing.assert_allclose(rows["top1"], 100 * recalls)
        assert rows["name"].tolist() == ["tench", "'=cat", "lacked"]
        assert rows["n"].tolist() == [20, 7, 3]


def test_a_table_too_long_for_a_spreadsheet_is_parquet_alone(tmp_path, tables, monkeypatch):
    _, write = tables
    write()
    monkeypatch.setattr(per_class, "MOST_CSV_ROWS", 17)
    write()
    assert not (tmp_path / "per_class.csv").exists()
    assert len(pd.read_parquet(tmp_path / "per_class.parquet")) == 18


def test_no_pairs_give_a_header(tmp_path):
    write_per_class({}, {}, tmp_path)
    assert pd.read_csv(tmp_path / "per_class.csv").empty
