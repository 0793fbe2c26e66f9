import numpy as np
import pandas as pd
import pytest

from effrob import api
from effrob.spec import paths
from effrob.spec.provenance import Imported
from effrob.spec.sheets import write_csv
from effrob.store.rankings import Rankings
from effrob.store.shards import write_shard
from support.shards import provenance

OLD, NEW = "a" * 20, "b" * 20
MODEL = "=007"


def shard(root, fingerprint, ranked, **origin):
    path = paths.shard(MODEL, "NA", fingerprint)
    with Rankings(["x", "y", "z"], [0, 1, 2], root) as rankings:
        rankings.add_ranked(range(3), np.concatenate(ranked), list(map(len, ranked)))
        write_shard(
            root / path,
            rankings,
            model="an earlier name",
            testset="NA",
            classes=("n01440764", "n01443537", "cat"),
            provenance=provenance(**origin),
        )
    return {"model": MODEL, "testset": "NA", "fingerprint": fingerprint, "shard": str(path)}


def finished(root, *pairs):
    write_csv(pd.DataFrame(pairs), root / "results/pairs.csv")
    return root / "results"


def test_rows_come_from_the_shard_behind_the_tables_not_from_the_newest(tmp_path, monkeypatch):
    finished(tmp_path, shard(tmp_path, OLD, [[0], [0, 1], [1, 0, 2]], missing_classes=(2,)))
    shard(tmp_path, NEW, [[0], [1], [2]])
    monkeypatch.chdir(tmp_path)
    assert api.predictions(MODEL, "NA").to_dict("list") == {
        "id": ["x", "y", "z"],
        "label": ["n01440764", "n01443537", "cat"],
        "label_name": ["tench", "goldfish", "cat"],
        "prediction": ["n01440764", "n01440764", "n01443537"],
        "prediction_name": ["tench", "tench", "goldfish"],
        "correct": [True, False, False],
        "rank": [1, 2, None],
    }


def test_top1_alone_gives_a_wrong_image_no_rank(tmp_path):
    pair = shard(tmp_path, OLD, [[0], [0, 1], [2]], imported=Imported(top1_only=True))
    rows = api.predictions(MODEL, "NA", finished(tmp_path, pair))
    assert rows["rank"].isna().tolist() == [False, True, False]


def test_what_is_not_there_is_named(tmp_path):
    def refusal(*names):
        with pytest.raises(api.EffrobError) as error:
            api.predictions(*names, tmp_path / "results")
        return str(error.value)

    assert "pairs.csv does not exist" in refusal(MODEL, "NA")
    pair = shard(tmp_path, OLD, [[0], [1], [2]])
    finished(tmp_path, pair)
    assert f"'{MODEL}'?" in refusal("=0007", "NA")
    assert "Known: NA" in refusal(MODEL, "sketch")
    (tmp_path / pair["shard"]).unlink()
    assert "has gone" in refusal(MODEL, "NA")
    finished(tmp_path, pair | {"shard": pair["shard"][:-3]})
    assert "is damaged" in refusal(MODEL, "NA")


def test_an_exports_shards_lie_beside_the_results(tmp_path):
    pair = shard(tmp_path, OLD, [[0], [1], [2]])
    moved = pair["shard"].replace("results/shards", "exported")
    (tmp_path / "results" / "shards").rename(tmp_path / "exported")
    finished(tmp_path, pair | {"shard": moved})
    assert api.predictions(MODEL, "NA", tmp_path / "results")["correct"].all()
