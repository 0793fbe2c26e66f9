"""Training and evaluating, with the jobs called in this process."""

import multiprocessing
import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest

from effrob.planning.check import check_config, check_weights
from effrob.planning.prune import delete, unused_files
from effrob.planning.status import failures, state_of
from effrob.planning.steps import training_log
from effrob.spec import paths
from effrob.spec.config import load_config
from effrob.spec.errors import Problems
from effrob.store.shards import read_shard
from support.models import clip_folder, seed_catalogues, timm_checkpoint
from support.project import CLASSES
from support.training import LINEAR, QUICK, accuracy, listed, planned, run_jobs

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("torch_loaded")]
A, B = "zoo:a:frac=1:seed=0", "zoo:b:frac=1:seed=0"


def flip_a_byte(file):
    content = bytearray(file.read_bytes())
    content[-5] ^= 1
    file.write_bytes(content)


def test_the_shards_are_of_the_weights_that_were_saved(zoo):
    from safetensors.numpy import load_file

    plan, errors = run_jobs(zoo)
    assert not errors
    weights = load_file(plan.models[A].training.folder / "weights.safetensors")["1.weight"]
    data = np.load("shifted.npz")
    pixels = data["images"].transpose(0, 3, 1, 2).reshape(200, -1) / 127.5 - 1
    expected = 100 * ((pixels @ weights.T).argmax(1) == data["labels"]).mean()
    assert accuracy(plan, A, "shifted") == pytest.approx(expected)
    assert accuracy(plan, A, "a") > 60
    tested = read_shard(Path(plan.by_names[A, "a"].shard)).ids.to_pylist()
    ids = [row["id"] for row in listed(plan.models[A])]
    assert sorted(map(int, ids + tested)) == list(range(200))
    assert not planned(zoo).train_packs


def test_a_run_that_diverges_fails_alone_with_its_log(zoo):
    wild = QUICK | {"sets": ["a"], "learning_rate": 1e30}
    zoo.config["models"]["wild"] = LINEAR | {"train": wild}
    plan, errors = run_jobs(zoo)
    assert len(plan.train_packs) == len(errors) == 1
    assert errors[0].startswith("3 of 9 pairs failed")
    plan = planned(zoo)
    states = {(pair.model[:3], state_of(plan, pair, ())) for pair in plan.pairs}
    assert states == {("zoo", "done"), ("wil", "failed")}
    (failure,) = failures(plan, ())
    assert "Lower `learning_rate`" in failure.reason
    assert "diverged" in failure.log.read_text()


def test_a_killed_training_resumes_to_the_same_weights(zoo, monkeypatch):
    from effrob.training.step import Stepper

    zoo.config["models"]["zoo"]["train"].update(sets=["a"], save_every=0, augment=["shift"])
    training = run_jobs(zoo)[0].models[A].training
    whole = (training.folder / "weights.safetensors").read_bytes()
    shutil.rmtree("results")

    def step_or_die(self, *batch, step=Stepper.__call__):
        if self.done == 15 and multiprocessing.parent_process():
            os.kill(os.getpid(), signal.SIGKILL)
        return step(self, *batch)

    with monkeypatch.context() as patch:
        patch.setattr(Stepper, "__call__", step_or_die)
        assert "1 of 1 models failed" in run_jobs(zoo)[1][0]
    assert "SIGKILL" in next(failures(planned(zoo), ())).reason
    assert not run_jobs(zoo)[1]
    assert "Resuming at step 15 of 30" in training_log(training).read_text()
    assert (training.folder / "weights.safetensors").read_bytes() == whole
    assert not (training.folder / "resume.pt").exists()


def test_damaged_and_deleted_files_are_made_again(zoo):
    folder = run_jobs(zoo)[0].models[A].training.folder
    sound = {file: file.read_bytes() for file in folder.iterdir()}
    for name in ("weights.safetensors", "trained.record"):
        flip_a_byte(folder / name)
        assert any(A in warning for warning in check_config(load_config(), Problems()).warnings)
        plan = planned(zoo)
        assert [state_of(plan, pair, ()) for pair in plan.pairs] == ["missing"] * 3 + ["done"] * 3
        plan, errors = run_jobs(zoo)
        assert (plan.to_train, len(plan.superseded), errors) == ((A,), 3, [])

    flip_a_byte(folder / "train.csv")
    plan, errors = run_jobs(zoo)
    assert (plan.to_train, plan.train_packs, plan.packs, errors) == ((), ((A,),), (), [])
    assert {file: file.read_bytes() for file in folder.iterdir()} == sound

    (folder / "weights.safetensors").unlink()
    assert not planned(zoo).train_packs  # until a pair needs them
    zoo.add_testset("new", seed=9, noise=3)
    plan, errors = run_jobs(zoo)
    assert (plan.to_train, sum(map(len, plan.packs)), errors) == ((A,), 5, [])


def test_probes_share_a_pass_and_a_new_seed_runs_no_backbone(zoo, monkeypatch):
    from effrob.inference.forward import Forward

    def counted(self, pixels, forward=Forward.__call__):
        with Path("images").open("a") as file:
            file.write("." * len(pixels))
        return forward(self, pixels)

    monkeypatch.setattr(Forward, "__call__", counted)
    seed_catalogues(paths.MODELS, ["timm"])
    entry = timm_checkpoint(Path("start.safetensors"), CLASSES)
    train = {"sets": ["a", "b"], "method": "probe", "fractions": [0.5], "mixtures": [0.5]}
    del entry["classes"]
    zoo.config["models"] = {"zoo": entry | {"train": train}}
    assert len(planned(zoo, cores=None).packs) == 1
    check_weights(check_config(load_config(), problems := Problems()), problems)
    assert not problems.messages
    assert not run_jobs(zoo)[1]
    assert len(Path("images").read_text()) == 600

    train["seeds"] = 2
    plan, errors = run_jobs(zoo)
    assert [name[-6:] for name in plan.to_train] == ["seed=1"] * 3
    assert (list(map(len, plan.packs)), errors) == ([9], [])
    assert len(Path("images").read_text()) == 600

    for file in paths.FEATURES.iterdir():
        flip_a_byte(file)
    train["seeds"] = [2]
    plan, errors = run_jobs(zoo)
    assert (len(Path("images").read_text()), errors) == (1200, [])

    delete(unused_files(load_config()))
    assert set(paths.TRAINED.iterdir()) == {m.training.folder for m in plan.models.values()}
    assert len(list(paths.FEATURES.iterdir())) == 5
    assert not planned(zoo).train_packs


@pytest.mark.parametrize("library", ["open_clip", "transformers"])
def test_the_other_libraries_networks_are_trained_and_read_back(zoo, library):
    if library == "open_clip":
        entry = clip_folder(Path("start"))
    else:
        hf = pytest.importorskip("transformers")
        sizes = {"hidden_size": 16, "intermediate_size": 16, "image_size": 16, "patch_size": 8}
        config = hf.ViTConfig(num_hidden_layers=1, num_attention_heads=2, **sizes)
        hf.ViTForImageClassification(config).save_pretrained("start")
        hf.ViTImageProcessorPil(size=16).save_pretrained("start")
        entry = {"transformers": "start"}
    zoo.add_testset("clear", seed=5, noise=0.3)
    zoo.config["trainsets"] = {"clear": zoo.config.pop("testsets")["clear"] | {"holdout": 0.3}}
    tuning = QUICK | {"method": "finetune", "learning_rate": 0.003}
    zoo.config["models"] = {
        name: entry | {"train": train | {"sets": ["clear"]}}
        for name, train in {"probe": {"method": "probe", "l2": 0.01}, "tuned": tuning}.items()
    }
    plan, errors = run_jobs(zoo)
    assert not errors
    assert [accuracy(plan, name, "clear") > 85 for name in plan.models] == [True, True]


@pytest.mark.parametrize("method", ["scratch", "finetune"])
def test_a_network_learns_real_digits(zoo, method):
    """scikit-learn's are real handwriting. Fine-tuning starts from a network that saw 0 to 4."""
    from sklearn.datasets import load_digits

    digits = load_digits()
    images = np.rint(digits.images * 255 / 16).astype(np.uint8)
    low = digits.target < 5
    np.savez("all.npz", images=images, labels=digits.target)
    np.savez("low.npz", images=images[low], labels=digits.target[low])
    seed_catalogues(paths.MODELS, ["timm"])
    network = {"timm": "resnet18", "args": {"layers": [0, 1, 1, 0], "channels": [16] * 4}}
    network |= {"image_size": 16, "crop_pct": 1.0}
    train = {"sets": ["digits"], "steps": 80, "batch_size": 32, "augment": []}

    def trained(path, classes, **settings):
        entry = {"path": path, "classes": [f"d{n}" for n in range(classes)], "holdout": 0.3}
        zoo.config = {"trainsets": {"digits": entry}}
        zoo.config["models"] = {"zoo": network | {"train": train | settings}}
        plan, errors = run_jobs(zoo)
        assert not errors
        (model,) = plan.models.values()
        return model.training.folder, accuracy(plan, model.name, "digits")

    if method == "finetune":
        start, _ = trained("low.npz", 5, method="scratch", learning_rate=0.03)
        network["checkpoint"] = str(shutil.copy(start / "weights.safetensors", "."))
    rate = 0.03 if method == "scratch" else 0.005
    assert trained("all.npz", 10, method=method, learning_rate=rate)[1] > 85
