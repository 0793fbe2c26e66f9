"""Identical images in two sets: who is told, in what words, and how they are left out."""

from pathlib import Path

import pytest

from effrob.cli.project import check
from effrob.jobs.aggregate import write_accuracy, write_study
from effrob.jobs.import_files import import_pack
from effrob.planning.check import check_config
from effrob.planning.planner import make_plan
from effrob.spec.config import load_config
from effrob.spec.errors import Problems
from support import testsets as ts
from support.predictions import save

CLASSES = ["cat", "dog"]
POOL = ts.make_samples(CLASSES, [0, 1] * 20, size=4)
ROWS = {"train": range(12), "home": [10, 11, *range(12, 22)], "away": range(21, 33)}
TRAINED_ON = (
    "home: 2 of its 12 images are also in the training set train (identical: "
    "cat/0.png = cat/10.png, dog/1.png = dog/11.png)."
)
TESTED_TWICE = (
    "away: 1 of its 12 images is also in the test set home (identical: dog/0.png = dog/11.png)."
)


def folder(name, rows):
    ts.write_folder(Path(name), ts.class_tree([POOL[row] for row in rows]))
    return {"path": name, "classes": CLASSES}


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    models = {}
    for number in range(4):
        files = {}
        for name in ("home", "away"):
            tree = ts.class_tree([POOL[row] for row in ROWS[name]])
            answers = [CLASSES.index(id_[:3]) ^ (n <= number) for n, id_ in enumerate(tree)]
            files[name] = save(Path(f"{number}-{name}.csv"), id=list(tree), prediction=answers)
        models[f"m{number}"] = {"predictions": files, "classes": CLASSES, "group": "base"}
    return {
        "trainsets": {"train": folder("train", ROWS["train"])},
        "testsets": {name: folder(name, ROWS[name]) for name in ("home", "away")},
        "models": models,
        "studies": {"main": {"id": "home", "ood": "away", "baseline": "base"}},
    }


def leaks(config):
    problems = Problems()
    warnings = check_config(load_config([], config), problems).warnings
    assert problems.messages == []
    return [text.partition(" That ")[0] for text in warnings if "identical" in text]


def test_check_counts_and_names_them_and_does_not_call_that_no_problem(config, capsys):
    assert leaks(config) == [TRAINED_ON, TESTED_TWICE]
    Path("config.yaml").write_text(load_config([], config).model_dump_json(exclude_unset=True))
    check(Path("config.yaml"), quick=True)
    assert capsys.readouterr().out.endswith("No error, but see the warnings above.\n")


@pytest.mark.parametrize(
    ("section", "name", "other", "left"),
    [
        ("trainsets", "train", "home", TESTED_TWICE),
        ("testsets", "away", "home", TRAINED_ON),
        ("testsets", "home", "away", TRAINED_ON.replace("12 images", "11 images")),
    ],
)
def test_each_remedy_that_is_offered_ends_its_leak(config, section, name, other, left):
    config[section][name]["without"] = [other]
    assert leaks(config) == [left]


def test_test_sets_are_compared_within_a_study_or_else_all(config):
    config["testsets"]["apart"] = folder("apart", [32, 33])
    assert leaks(config) == [TRAINED_ON, TESTED_TWICE]
    del config["studies"]
    assert leaks(config)[2].startswith("apart: 1 of its 2 images is also in the test set away")


def test_a_copy_in_another_format_leaks_and_a_holdout_does_not(config):
    config["trainsets"]["train"]["holdout"] = 0.5
    copies = ts.write_format("tar", Path("copies"), POOL[:12], CLASSES)
    config["testsets"] = {"home": {"path": copies, "classes": CLASSES}}
    config |= {"studies": {}, "models": {"m": {"timm": "resnet18.a1_in1k"}}}
    found = check_config(load_config([], config), Problems()).warnings
    assert [text.partition(" (")[0] for text in found] == [
        "home: 6 of its 12 images are also in the training set train",
        "home: 6 of its 12 images are also in the test set train",
    ]


@pytest.mark.slow
def test_the_tables_and_the_report_warn_and_follow_the_training_set(config):
    config["trainsets"]["train"]["exclude"] = ["cat/0.png"]
    import_pack(plan := make_plan(load_config([], config)), 0)
    write_accuracy(plan, Path("results"))
    write_study(plan, "main", Path("results"))
    for name in ("warnings.txt", "studies/main/warnings.txt", "studies/main/report.html"):
        # The page's methods repeat its warnings.
        text = Path("results", name).read_text().partition('<section id="methods">')[0]
        assert (text.count(TRAINED_ON), text.count(TESTED_TWICE)) == (1, 1)
        assert "train (training): Left out: 1 images that match cat/0.png." in text

    Path("train/cat/10.png").unlink()
    later = make_plan(load_config([], config))
    assert all(pair.done for pair in later.pairs)
    assert not {o.inputs for o in later.outputs} & {o.inputs for o in plan.outputs}
