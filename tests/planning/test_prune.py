"""`effrob prune` keeps whatever the config still names."""

from pathlib import Path

import pytest

from effrob.planning.prune import unused_files
from effrob.spec.config import load_config
from support.project import CLASSES, tiny_study
from support.training import LINEAR, QUICK, planned


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A zoo and five other models, with a stand-in for every shard and trained file."""
    monkeypatch.chdir(tmp_path)
    project = tiny_study(tmp_path)
    project.add_testset("spare", seed=4, noise=1)
    project.add_testset("source", seed=3, noise=2.5)
    project.config["trainsets"] = {"source": project.config["testsets"].pop("source")}
    project.config["models"]["zoo"] = LINEAR | {"train": QUICK | {"sets": ["source"]}}
    studies = project.config.pop("studies")
    plan = planned(project)
    project.trained = next(m.training.folder for m in plan.models.values() if m.training)
    for shard in (Path(pair.shard) for pair in plan.pairs):
        shard.parent.mkdir(parents=True, exist_ok=True)
        shard.touch()
    project.trained.mkdir(parents=True)
    (project.trained / "train.csv").touch()
    (project.trained / "w.safetensors").write_bytes(Path("weights0.safetensors").read_bytes())
    project.config["studies"] = {"main": studies["main"] | {"groups": ["base"]}}
    return project


def pruned(project):
    project.save()
    return {file.parts[1] for file in unused_files(load_config())}


def test_a_zoo_and_a_test_set_that_no_study_takes_are_kept(project):
    assert pruned(project) == set()
    del project.config["testsets"]["spare"]
    assert pruned(project) == {"shards"}
    del project.config["models"]["zoo"]
    assert pruned(project) == {"shards", "trained"}


@pytest.mark.parametrize("spelling", ["{}/w.safetensors", "{}/*.safetensors", "link.safetensors"])
def test_a_checkpoint_under_results_keeps_its_folder(project, spelling):
    Path("link.safetensors").symlink_to(project.trained / "w.safetensors")
    entry = LINEAR | {"classes": CLASSES, "checkpoint": spelling.format(project.trained)}
    project.config["models"]["zoo"] = entry
    assert pruned(project) == {"shards"}
