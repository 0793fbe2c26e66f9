"""A study from the config to its outputs, on imported logits."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score

from effrob import api
from effrob.jobs.aggregate import write_study
from effrob.jobs.import_files import import_pack
from effrob.planning.packs import Machine
from effrob.planning.planner import make_plan
from effrob.spec.config import load_config
from effrob.spec.errors import EffrobError
from support.predictions import save
from support.project import CLASSES

pytestmark = pytest.mark.slow

# `away` lacks the last class, so its comparison restricts `home`.
LABELS = {
    "home": np.repeat([0, 1, 2, 3], [60, 20, 5, 15]),
    "away": np.repeat([2, 0, 1], [70, 9, 21]),
}
MODELS = range(8)


def logits(model, testset):
    noise = np.random.default_rng([model, len(LABELS[testset][LABELS[testset] == 0])])
    return np.eye(4)[LABELS[testset]] * (0.5 + model / 4) + noise.normal(size=(100, 4))


@pytest.fixture
def planned(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("effrob.report.study_report.write_report", lambda *_: None)
    ids = [f"image-{row}" for row in range(100)]
    for name, labels in LABELS.items():
        save(Path(f"{name}.csv"), id=ids, label=labels)
        for model in MODELS:
            save(Path(f"{model}-{name}.npz"), id=ids, logits=logits(model, name))
    config = {
        "testsets": {name: {"labels": f"{name}.csv", "classes": CLASSES} for name in LABELS},
        "models": {
            f"m{model}": {
                "predictions": {name: f"{model}-{name}.npz" for name in LABELS},
                "classes": CLASSES,
                "group": "odd" if model % 2 else "even",
            }
            for model in MODELS
        },
    }

    def plan(**keys):
        study = {"id": "home", "ood": "away", "baseline": ["even", "odd"], "resamples": 100} | keys
        Path("config.yaml").write_text(json.dumps(config | {"studies": {"main": study}}))
        return make_plan(load_config(Path("config.yaml")), machine=Machine(cores=2, cards=0))

    return plan


def finished(plan):
    import_pack(plan, 0)
    write_study(plan, "main", Path("results"))
    return api.open_study("main")


@pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")
def test_mean_per_class_is_balanced_accuracy_on_the_common_classes(planned):
    result = finished(
        planned(metric="mean_per_class", family_rules=[{"family": "f", "match": "m[02]"}])
    )
    top1 = result.accuracy.set_index(["model", "testset"])["top1"]
    for model in MODELS:
        for name, labels in LABELS.items():
            kept = labels < 3
            expected = balanced_accuracy_score(
                labels[kept], logits(model, name)[kept, :3].argmax(1)
            )
            assert top1[f"m{model}", name] == pytest.approx(100 * expected)
    contrasts = pd.read_csv("results/studies/main/contrasts.csv")
    assert contrasts[["group", "n_families", "against_families"]].to_numpy().tolist() == [
        ["odd", 4, 3]
    ]
    assert "on away than even" in Path("results/studies/main/summary.txt").read_text()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"contrasts": [["odd", "evem"]]}, "contrasts: unknown group 'evem'. Did you mean 'even'"),
        ({"contrasts": [["odd", "odd"]]}, "'odd' against itself"),
        ({"contrasts": ["odd", "even"]}, r"list of pairs, such as \[\[group, against\]\]"),
        ({"margin": -1}, "margin"),
    ],
)
def test_a_bad_contrast_is_refused_before_any_job(planned, keys, message):
    with pytest.raises(EffrobError, match=message):
        planned(**keys)
