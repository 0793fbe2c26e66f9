"""Factories as users write them, trained and evaluated in shared jobs."""

from pathlib import Path

import pytest
from safetensors.numpy import save_file

from effrob.planning.status import failures
from support.project import CLASSES, PATTERNS
from support.training import LINEAR, QUICK, accuracy, planned, run_jobs

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("torch_loaded")]

NETWORKS = """
import torch
from torch import nn

class Net(nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.kind, self.mix, self.steps = kind, torch.eye(4), 0
        self.module = nn.Sequential(nn.Conv2d(3, 8, 3), nn.Linear(32, 4))
        if kind == "random":
            self.mix = torch.randn(4, 4)
        self.requires_grad_(kind != "frozen")

    def forward(self, images):
        scores = self.module[1](self.module[0](images).view(len(images), -1)) @ self.mix
        if self.training and self.kind == "counting":
            self.steps += 1
        if self.training and self.kind == "auxiliary":
            return images.flatten(1), {"main": scores, "other": 2 * scores}
        return scores + self.steps

def build(kind):
    torch.set_grad_enabled(False)
    return nn.DataParallel(Net(kind)) if kind == "parallel" else Net(kind)
"""


def test_usual_networks_train_and_the_others_are_refused_in_words(zoo):
    Path("networks.py").write_text(NETWORKS)
    train = QUICK | {"sets": ["a"], "learning_rate": 0.02}
    zoo.config["models"] = {
        kind: LINEAR | {"factory": "networks:build", "args": {"kind": kind}, "train": train}
        for kind in ("auxiliary", "parallel", "frozen", "random", "counting")
    }
    del zoo.config["testsets"], zoo.config["trainsets"]["b"]
    plan, _ = run_jobs(zoo)
    reasons = {one.what.split(":")[0]: one.reason for one in failures(planned(zoo), ())}
    assert reasons.keys() == {"frozen", "random", "counting"}
    assert "No weight of the network can be trained" in reasons["frozen"]
    assert "random and is not saved" in reasons["random"]
    assert "other scores than at the end of its training" in reasons["counting"]
    assert all(accuracy(plan, name, "a") > 60 for name in list(plan.models)[:2])


CLONED = """
import sys, torch

class Net(torch.nn.Linear):
    def forward(self, images):
        from model import SIGN
        return SIGN * super().forward(images.flatten(1))

def build(repo):
    sys.path.insert(0, repo)
    if repo == "patching":
        torch.nn.functional.linear = lambda inputs, weight, bias: -inputs @ weight.T
    return Net(48, 4, bias=False)
"""


def test_a_factory_scores_the_same_whatever_shares_its_job(zoo):
    Path("cloned.py").write_text(CLONED)
    weight = PATTERNS.transpose(0, 3, 1, 2).reshape(4, -1).astype("float32", order="C")
    save_file({"weight": weight}, "w.safetensors")
    entry = LINEAR | {"factory": "cloned:build", "checkpoint": "w.safetensors", "classes": CLASSES}
    zoo.config["models"] = {}
    for repo, sign in {"patching": -1, "plain": 1, "reversed": -1}.items():
        Path(repo).mkdir()
        Path(repo, "model.py").write_text(f"SIGN = {sign}")
        zoo.config["models"][repo] = entry | {"args": {"repo": repo}}
    plan, errors = run_jobs(zoo)
    assert (len(plan.packs), errors) == (1, [])
    assert [round(accuracy(plan, name, "a") / 100) for name in plan.models] == [1, 1, 0]
