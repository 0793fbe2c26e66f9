"""Models with `predictions`, from the config to shards and tables."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from safetensors.numpy import load_file
from sklearn.metrics import balanced_accuracy_score

from effrob import api
from effrob.jobs.aggregate import write_accuracy, write_study
from effrob.jobs.import_files import import_pack
from effrob.jobs.scores import score_pairs
from effrob.planning import steps
from effrob.planning.check import check_config, check_predictions
from effrob.planning.common_classes import DROPPED
from effrob.planning.packs import Machine
from effrob.planning.planner import make_plan
from effrob.spec.config import Config
from effrob.spec.errors import EffrobError, Problems
from effrob.spec.files import digest, file_digest
from effrob.spec.fingerprints import pair_fingerprint
from support.predictions import save
from support.project import CLASSES, Project, jobs_in

N = 40
IDS = [f"image-{row:02}" for row in range(N)]
LABELS = np.arange(N) % 4
SETS = ("home", "away")


def logits(seed):
    return np.eye(4)[LABELS] + np.random.default_rng(seed).normal(0, 0.6, (N, 4))


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(Path("labels.csv"), id=IDS, label=LABELS)
    models = {}
    for number in range(4):
        for seed, name in enumerate(SETS, start=2 * number):
            save(Path(f"m{number}-{name}.npz"), id=IDS, logits=logits(seed))
        files = {name: f"m{number}-{name}.npz" for name in SETS}
        models[f"m{number}"] = {"predictions": files, "classes": CLASSES, "group": "base"}
    testsets = {name: {"labels": "labels.csv", "classes": CLASSES} for name in SETS}
    return {"testsets": testsets, "models": models}


def with_study(config):
    return config | {"studies": {"main": {"id": "home", "ood": "away", "baseline": "base"}}}


def planned(config):
    return make_plan(Config(**config), machine=Machine(cores=2, cards=1))


def pending(config):
    return [(pair.model, pair.testset) for pair in planned(config).pairs if not pair.done]


def accuracy(config):
    import_pack(plan := planned(config), 0)
    write_accuracy(plan, Path("results"))
    return pd.read_csv("results/accuracy.csv", index_col=["model", "testset"])


def test_top1_counts_as_logits_do_but_has_no_top5(config):
    save(Path("m0-home.npz"), id=IDS, prediction=logits(0).argmax(axis=1))
    table = accuracy(config)
    assert table["correct"].tolist() == [(logits(s).argmax(1) == LABELS).sum() for s in range(8)]
    assert table["top5"].isna().tolist() == [True] + [False] * 7


def test_imports_share_one_job_and_join_no_pack_of_inference(config):
    plan = planned(config)
    assert (plan.packs, len(steps.import_packs(plan))) == ((), 1)


def test_only_a_files_content_and_classes_make_its_pair_pending(config):
    accuracy(config)
    Path("m0-home.npz").rename("moved.npz")
    config["models"]["m0"]["predictions"]["home"] = "moved.npz"
    assert pending(config | {"inference": {"precision": "bf16"}}) == []
    save(Path("m1-away.npz"), id=IDS, logits=logits(99))
    config["models"]["m2"]["predictions"]["home"] = {
        "path": "m2-home.npz",
        "classes": CLASSES[::-1],
    }
    config["models"]["m3"]["classes"] = CLASSES[::-1]
    assert pending(config) == [("m1", "away"), ("m2", "home"), ("m3", "home"), ("m3", "away")]
    assert (
        accuracy(config).loc[("m2", "home"), "correct"] == (3 - logits(4).argmax(1) == LABELS).sum()
    )


def test_only_shards_that_lost_a_column_titled_by_a_word_are_imported_again(config):
    classes, plain = ["0", "1", "2", "other"], {}
    config["testsets"] = {"home": {"labels": "labels.csv", "classes": classes}}
    for name, prefix in (("lost", ""), ("whole", "logit_")):
        columns = {prefix + title: logits(0)[:, i] for i, title in enumerate(classes)}
        file = save(Path(f"{name}.csv"), id=IDS, **columns)
        plain[name] = {"predictions": {"home": str(file)}, "classes": classes}
    plan = planned(config | {"models": plain})
    for pair in plan.pairs:
        content = digest([file_digest(Path(f"{pair.model}.csv")), []])
        released = pair_fingerprint(
            plan.models[pair.model].digest, plan.testsets["home"].digest, content, ""
        )
        assert (pair.fingerprint == released) == (pair.model == "whole")


def test_a_bad_file_or_one_that_changes_after_planning_loses_its_own_pair(config, capsys):
    save(Path("m0-home.npz"), id=IDS[1:], logits=logits(0)[1:])
    problems = Problems()
    check_predictions(check_config(Config(**config), problems), problems)
    (message,) = problems.messages
    assert message.startswith("m0 on home: m0-home.npz: Its ids differ")

    plan = planned(config)
    save(Path("m1-away.npz"), id=IDS, logits=logits(99))
    with pytest.raises(EffrobError, match="2 of 8"):
        import_pack(plan, 0)
    assert "m1-away.npz or its `classes` changed" in capsys.readouterr().err
    assert [(p.model, p.testset) for p in plan.pairs if not Path(p.shard).exists()] == [
        ("m0", "home"),
        ("m1", "away"),
    ]


def test_a_whole_file_serves_a_sample_of_the_test_set(config):
    config["testsets"]["home"]["limit"] = 8
    assert accuracy(config).loc["m0", "n"].tolist() == [8, N]


def test_a_missing_file_is_no_pair_unless_a_study_needs_it(config):
    del config["models"]["m0"]["predictions"]["away"]
    assert len(pending(config)) == 7
    with pytest.raises(EffrobError, match=r"studies\.main: no predictions on away from m0"):
        planned(with_study(config))


def test_a_comparison_that_would_mask_top1_is_refused(config):
    save(Path("few.csv"), id=IDS, label=LABELS % 3)
    config["testsets"]["away"] = {"labels": "few.csv", "classes": CLASSES[:3]}
    save(Path("m0-away.npz"), id=IDS, prediction=LABELS % 3)
    assert len(pending(with_study(config))) == 8
    save(Path("m0-home.npz"), id=IDS, prediction=LABELS)
    with pytest.raises(
        EffrobError, match=r"3 of home's 4 classes.* from m0\..*cannot be restricted"
    ):
        planned(with_study(config))

    import_pack(plan := planned(config), 0)
    with pytest.raises(EffrobError, match="m0 on home needs masking"):
        score_pairs(plan.pairs[:1], [(0, 1, 2, DROPPED)], Path("cache"))


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"predictions": {"hoem": "m0-home.npz"}}, "unknown test set 'hoem'. Did you mean 'home'"),
        ({"predictions": {"home": "m0-hom.npz"}}, "does not exist"),
        ({"predictions": {"home": "."}}, "is a folder"),
        ({"predictions": {"home": {"path": "m0-home.npz", "classes": "x.txt"}}}, "x.txt does not"),
        ({"predictions": {"home": "m0-home.npz"}, "image_size": 4}, "`image_size` does not apply"),
        (
            {"factory": "json:loads", "classes": CLASSES, "image_size": 4, "mean": 0, "std": 1},
            "labels alone, so odd cannot be evaluated",
        ),
    ],
)
def test_planning_refuses(config, entry, message):
    config["models"]["odd"] = entry
    with pytest.raises(EffrobError, match=message):
        planned(config)


@pytest.mark.slow
def test_mean_per_class_is_the_balanced_accuracy_on_the_common_classes(config):
    labels = np.minimum(LABELS, 2)
    save(Path("few.csv"), id=IDS, label=labels)
    config["testsets"]["away"] = {"labels": "few.csv", "classes": CLASSES[:3]}
    config = with_study(config)
    config["studies"]["main"] |= {"metric": "mean_per_class", "resamples": 100}
    import_pack(plan := planned(config), 0)
    write_study(plan, "main", Path("results"))
    table = api.open_study("main").accuracy.set_index(["model", "testset"])["top1"]
    for number in range(4):
        home, away = (logits(2 * number + shift)[:, :3].argmax(axis=1) for shift in (0, 1))
        expected = {
            "home": 100 * balanced_accuracy_score(LABELS[LABELS < 3], home[LABELS < 3]),
            "away": 100 * balanced_accuracy_score(labels, away),
        }
        assert table[f"m{number}"].to_dict() == pytest.approx(expected)


@pytest.mark.slow
def test_the_workflow_imports_the_rows_that_inference_gives_with_no_torch(tmp_path):
    project = Project(tmp_path)
    project.add_testset("set", seed=1, noise=4)
    project.add_model("net", seed=3)
    images = np.load(tmp_path / "set.npz")["images"]
    pixels = images.transpose(0, 3, 1, 2).reshape(len(images), -1) / 127.5 - 1
    scores = pixels @ load_file(tmp_path / "weights3.safetensors")["1.weight"].T
    rows = np.arange(len(images))[::-1]
    for suffix in ("npz", "parquet", "csv"):
        file = save(tmp_path / f"{suffix} {{1}}.{suffix}", id=rows, logits=scores[rows])
        project.config["models"][suffix] = {"predictions": {"set": file.name}, "classes": CLASSES}
    jobs = jobs_in(project.run())
    assert (jobs["import_pack"], jobs["infer_pack"]) == (1, 1)
    shards = [pq.read_table(file) for file in tmp_path.glob("results/shards/*/*.parquet")]
    assert [shard.to_pylist() for shard in shards] == 4 * [shards[0].to_pylist()]
    errors = api.predictions("csv", "set", tmp_path / "results")
    assert errors["prediction"].tolist() == [CLASSES[best] for best in scores.argmax(axis=1)]

    del project.config["models"]["net"]
    (tmp_path / "blocked").mkdir()
    (tmp_path / "blocked/torch.py").write_text("raise RuntimeError('torch was imported')")
    project.env["PYTHONPATH"] = str(tmp_path / "blocked")
    before = project.forget("npz/*")
    jobs = jobs_in(project.run("--forceall"))
    assert (jobs["import_pack"], jobs["import_pair"], jobs["infer"]) == (1, 2, 0)
    assert project.evaluated_since(before) == {(m, "set") for m in project.config["models"]}
