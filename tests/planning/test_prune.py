"""Weights that the config names under results/trained are kept, and count as their run."""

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


@pytest.mark.parametrize(
    "words", [["--init", "{}"], ["--init={}"], ["sh", "-c", "fit init={}"], ["sh", "stage.sh"]]
)
def test_a_folder_that_a_command_names_is_kept(project, words):
    Path("stage.sh").write_text(f"fit --init {project.trained}\n")
    command = ["env", *(word.format(project.trained) for word in words), "{images}", "{output}"]
    train = {"sets": ["source"], "command": command, "checkpoint": "last.pt"}
    project.config["models"]["zoo"] = LINEAR | {"train": train}
    assert pruned(project) == {"shards"}


def test_weights_from_a_trainings_folder_count_as_its_run(project):
    checkpoint = str(project.trained / "w.safetensors")
    project.config["models"]["again"] = LINEAR | {"classes": CLASSES, "checkpoint": checkpoint}
    del project.config["studies"]
    models = planned(project).models
    (trained,) = (model for model in models.values() if model.training)
    assert models["again"].family == trained.family == trained.name
