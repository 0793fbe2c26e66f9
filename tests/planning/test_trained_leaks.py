"""An entry that loads weights from results/trained is never tested on their images in silence."""

from pathlib import Path

import numpy as np
import pytest

from effrob.data.images import read_labels
from effrob.planning.check import check_config
from effrob.spec import paths
from effrob.spec.config import load_config
from effrob.spec.errors import Problems
from effrob.store import trained
from effrob.training.lists import Sampler, write_list
from support.project import released_project
from support.training import planned


@pytest.fixture(params=["this release", "release 0.2.0"])
def project(request, tmp_path, monkeypatch):
    project = released_project("0.2.0", tmp_path)
    monkeypatch.chdir(tmp_path)
    plan = planned(project)
    model = plan.models["zoo:a:frac=1:seed=0"]
    project.kept = model.training.folder
    if request.param == "this release":
        draws = Sampler(plan.trainsets).draws(model.training, model.classes)
        write_list(project.kept / trained.LIST, draws, None)
    checkpoint = str(project.kept / trained.WEIGHTS)
    project.config["models"] = {
        "kept": project.config["models"]["given"] | {"checkpoint": checkpoint}
    }
    del project.config["studies"]
    return project


def warnings(project):
    project.save()
    found = check_config(load_config(), Problems()).warnings
    return [warning for warning in found if warning.startswith("kept: it")]


def test_kept_weights_are_named_once_a_new_split_holds_out_their_images(project):
    assert not warnings(project)
    project.config["trainsets"]["a"]["seed"] = 1
    (warning,) = warnings(project)
    listed = {row["id"] for row in trained.read_list(project.kept)}
    shared = listed & set(read_labels(planned(project).testsets["a"])[0])
    assert f"were trained on {len(shared)} of the 24 images of the test set a" in warning


def test_images_that_are_added_in_front_and_split_anew_are_not_missed(project):
    with np.load("a.npz") as old, np.load("b.npz") as new:
        arrays = {key: np.concatenate([new[key][:7], old[key]]) for key in old}
    np.savez("a.npz", **arrays)
    can_tell = Path(project.kept, trained.DIGESTS).exists()
    del project.config["trainsets"]["b"]
    assert bool(warnings(project)) != can_tell
    next(paths.HOLDOUTS.rglob("a.json")).unlink()
    (warning,) = warnings(project)
    assert ("were trained on" if can_tell else "may be tested on its own") in warning
