"""Weights as trainers wrap them."""

import argparse
import enum
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from timm.utils import CheckpointSaver, ModelEmaV3
from torch.optim.swa_utils import AveragedModel

from effrob.spec.errors import EffrobError
from effrob.spec.files import file_digest
from support.models import COLOURS, TINY_TIMM, same_weights, timm_checkpoint, timm_network

pytestmark = pytest.mark.slow
OWN = {"timm": "test_resnet.r160_in1k", "checkpoint": "own.pt", "classes": COLOURS}
PLAIN, AVERAGE = (timm_network(seed=seed).state_dict() for seed in (0, 1))
COUNT = torch.tensor(7)


def under(prefix, state=PLAIN):
    return {f"{prefix}.{key}": value for key, value in state.items()}


def leave_a_mark():
    Path("ran").touch()


class Trap:
    def __reduce__(self):
        return leave_a_mark, ()


class Options(dict):
    pass


class History(list):
    pass


class Mode(enum.Enum):
    FAST = "fast"


OBJECTS = {
    "hook": Trap(),
    "options": Options(lr=0.1, out=Path("runs"), mode=Mode.FAST),
    "history": History([1, 2]),
    "counts": defaultdict(list, a=[1]),
    "confusion": np.eye(2),
    "best": np.float64(0.5),
    "rng": np.random.default_rng(0),
    "criterion": torch.nn.CrossEntropyLoss(torch.ones(3)),
}


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        {"state_dict": under("module"), "epoch": 3, "best_acc1": torch.tensor(0.5)},
        {"model": under("module._orig_mod")},
        {"model_state_dict": under("_orig_mod.module"), "model_ema": None},
        {"state_dict": under("model"), "callbacks": {"best": {"score": torch.tensor(0.5)}}},
        {"state_dict": under("net._orig_mod.encoder")},
        {"net": PLAIN, "optimizer": {"state": {"a": AVERAGE}}},
        {"state": {"weights": PLAIN}},
        under("module") | {"n_averaged": COUNT},
        {"state_dict": PLAIN} | OBJECTS,
    ],
)
def test_wrapped_weights_load(project, content):
    torch.save(content, "own.pt")
    model = project.model(OWN)
    classifier = project.load(model)
    assert same_weights(classifier.network, PLAIN)
    assert not any(module.training for module in classifier.network.modules())
    assert classifier.weights.digest == file_digest(Path("own.pt"))
    assert model.assumptions == ()
    assert not Path("ran").exists()


def test_the_format_before_torch_1_6_is_read_too(project):
    content = {"model": PLAIN, "args": argparse.Namespace(img_size=48), "hook": Trap()}
    torch.save(content, "own.pt", _use_new_zipfile_serialization=False)
    assert project.load(OWN).preprocessing.geometry.size == (48, 48)
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("content", "default"),
    [
        ({"model": PLAIN, "model_ema": AveragedModel(timm_network(seed=1)).state_dict()}, AVERAGE),
        ({"state_dict": under("model") | under("model_ema.module", AVERAGE)}, AVERAGE),
        (under("online_model") | under("ema_model", AVERAGE) | {"step": COUNT}, AVERAGE),
        ({"state_dict": AVERAGE, "ema_state_dict": under("module"), "message_hub": {}}, AVERAGE),
        ({"state_dict": AVERAGE, "current_model_state": PLAIN, "averaging_state": {}}, AVERAGE),
        ({"model": PLAIN, "swa_state_dict": under("module", AVERAGE)}, PLAIN),
    ],
    ids=["torchvision", "lightning", "ema-pytorch", "mmengine", "lightning's averaging", "swa"],
)
def test_of_two_copies_the_warning_names_the_one_that_is_evaluated(project, content, default):
    torch.save(content, "own.pt")
    (note,) = project.model(OWN).assumptions
    assert f"the {'plain' if default is PLAIN else 'averaged'} ones are evaluated" in note
    assert same_weights(project.load(OWN).network, default)
    for ema, expected in ((True, AVERAGE), (False, PLAIN)):
        model = project.model(OWN | {"ema": ema})
        assert model.assumptions == ()
        assert same_weights(project.load(model).network, expected)


def test_timms_saver_with_averaged_weights(project):
    network = timm_network()
    optimizer, args = torch.optim.SGD(network.parameters()), argparse.Namespace(model=TINY_TIMM)
    saver = CheckpointSaver(network, optimizer, args, ModelEmaV3(timm_network(seed=1)))
    saver.save_checkpoint(0, 1.0)
    classifier = project.load(OWN | {"checkpoint": "model_best.pth.tar"})
    assert same_weights(classifier.network, AVERAGE)
    assert classifier.weights.source.endswith("(EMA)")
    with pytest.raises(EffrobError, match="no averaged weights"):
        project.load(timm_checkpoint(Path("plain.safetensors")) | {"ema": True})


@pytest.mark.parametrize(
    ("content", "place"),
    [
        ({"student": AVERAGE, "teacher": PLAIN}, "teacher"),
        ({"state_dict": under("student", AVERAGE) | under("teacher")}, "teacher"),
        ({"state_dict": under("model") | {"loss.weight": torch.ones(3)}}, "state_dict.model"),
    ],
)
def test_a_file_with_more_than_the_network_needs_its_place(project, content, place):
    torch.save(content, "own.pt")
    with pytest.raises(EffrobError, match="weights_under"):
        project.load(OWN)
    assert same_weights(project.load(OWN | {"weights_under": place}).network, PLAIN)
    with pytest.raises(EffrobError, match=f"no weights under 'net'.*{place}"):
        project.load(OWN | {"weights_under": "net"})


def test_a_network_that_holds_its_own_average_loads_whole(project):
    Path("pair.py").write_text(
        "import torch\n"
        "class Pair(torch.nn.Module):\n"
        "    def __init__(self):\n"
        "        super().__init__()\n"
        "        self.net, self.ema = torch.nn.Linear(3, 3), torch.nn.Linear(3, 3)\n"
        "    def forward(self, images):\n"
        "        return self.ema(images.mean((2, 3)))\n"
    )
    layers = (torch.nn.Linear(3, 3).state_dict() for _ in range(2))
    torch.save(state := under("net", next(layers)) | under("ema", next(layers)), "own.pt")
    entry = {"factory": "pair:Pair", "image_size": 8, "mean": 0, "std": 1}
    assert same_weights(project.load(OWN | {"timm": None} | entry).network, state)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (timm_network(outputs=5).state_dict(), r"fc.weight is \[5, "),
        (under("model", {k: v for k, v in PLAIN.items() if "fc" not in k}), "lacks fc.weight"),
        (under("model", PLAIN | {"extra": torch.ones(1)}), "no place for extra"),
        (under("model") | {"mean": torch.ones(3)}, "only in part"),
        ({"net": timm_network(), "epoch": 1}, "holds net, epoch, but no state dict"),
        (timm_network(), "no state dict"),
        ([1], "no state dict"),
    ],
)
def test_checkpoints_that_would_not_load_fully_are_refused(project, content, words):
    torch.save(content, "own.pt")
    with pytest.raises(EffrobError, match=words):
        project.load(OWN)


@pytest.mark.parametrize("name", ["own.pt", "own.safetensors"])
def test_a_cut_checkpoint_is_refused(project, name):
    (torch.save if name == "own.pt" else save_file)(PLAIN, name)
    Path(name).write_bytes(Path(name).read_bytes()[:-500])
    with pytest.raises(EffrobError, match="cannot be read as weights"):
        project.load(OWN | {"checkpoint": name})
