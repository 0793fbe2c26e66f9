"""A pack's models share each read, and one's failure costs no other its pair."""

import gc
import os
import signal
import sys
import weakref
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest
import timm  # noqa: F401 (brings torch._dynamo, as a real job's imports do)
import torch

from effrob.data import feed
from effrob.inference.classifier import Head
from effrob.jobs import worker
from effrob.jobs.infer import infer_pack
from effrob.planning import steps
from effrob.spec.errors import EffrobError
from effrob.spec.models import Model, ModelSpec
from effrob.spec.plan import Pair, Plan
from effrob.store.shards import read_parts
from effrob.store.task_status import last_status
from support.inference import CLASSES, GEOMETRY, PREPROCESSING, index, predict, write_images
from support.shards import provenance

pytestmark = pytest.mark.slow


def note(event):
    """In a file, since the job's tasks run in child processes."""
    with Path("events").open("a") as file:
        print(event, file=file)


def events():
    return Path("events").read_text().splitlines()


class Linear(torch.nn.Linear):
    """The names `raises`, `nan` and `crashes` say what goes wrong in the second batch."""

    def __init__(self, name):
        torch.manual_seed(sum(name.encode()))
        super().__init__(768, len(CLASSES))
        self.name, self.calls, self.itself = name, 0, [self]

    def forward(self, images):
        self.calls += 1
        scores = super().forward(images.flatten(1))
        images.zero_()  # which no other model may see
        fault = self.name if self.calls > 1 else None
        if fault == "raises":
            raise RuntimeError("on fire")
        if fault == "crashes":
            os.kill(os.getpid(), signal.SIGKILL)
        return scores * torch.nan if fault == "nan" else scores


@pytest.fixture
def pack(tmp_path, monkeypatch):
    """Makes a plan with one pack of these models on two sets, and no pixel cache."""
    networks = []

    def load(model, *_):
        note(f"load {model.name} beside {sum(n() is not None for n in networks)}")
        if model.name == "unloadable":
            raise EffrobError("no weights")
        torch.backends.cudnn.allow_tf32 = True
        networks.append(weakref.ref(network := Linear(model.name)))
        network.register_forward_pre_hook(
            lambda *_: (torch.backends.cudnn.allow_tf32 and 1 / 0) or None
        )
        return SimpleNamespace(
            network=network.eval(),
            preprocessing=PREPROCESSING,
            weights=provenance().weights,
            head=lambda *_: Head([[output] for output in range(len(CLASSES))]),
        )

    def opened(testset, rows, open_images=feed.open_images):
        note(f"decode {len(rows)}")
        return open_images(testset, rows)

    def plan(names, specs=None, **inference):
        usual = ModelSpec(timm="resnet18.a1_in1k")
        models = {
            name: Model(name=name, group="g", spec=spec, digest=name, geometry=GEOMETRY)
            for name, spec in zip(names, specs or [usual] * len(names), strict=True)
        }
        keys = {(m, t): f"{m}{t}".encode().hex().ljust(20, "0")[-20:] for m in names for t in "st"}
        pairs = [
            Pair(m, t, key, f"results/shards/{m}/{t}.{key}.parquet", False)
            for (m, t), key in keys.items()
        ]
        return Plan(
            run="run",
            inference={"batch_size": 4, **inference},
            resources={},
            testsets=testsets,
            models=models,
            studies={},
            pairs=pairs,
            packs=[[pair.shard for pair in pairs]],
        )

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(worker, "load_classifier", load)
    monkeypatch.setattr(feed, "open_images", opened)
    monkeypatch.setattr(torch.compiler, "reset", lambda: note("reset"))
    for name, n_images in (("s", 10), ("t", 15)):
        write_images(tmp_path / name, n_images)
    testsets = {name: index(tmp_path / name, tmp_path / "index") for name in "st"}
    gc.freeze()  # or each child would search all that the tests have imported
    yield plan
    gc.unfreeze()


def assert_as_alone(plan, names):
    for pair in (pair for pair in plan.pairs if pair.model in names):
        alone = predict(Linear(pair.model), plan.testsets[pair.testset]).rankings
        (part,) = read_parts(Path(pair.shard))
        assert part.ranked.tolist() == [one for ranking in alone for one in ranking]
        assert last_status(pair.fingerprint) is None
        assert "correct. Wrote" in steps.pair_log(pair).read_text()


def test_models_share_one_decoding_and_score_as_they_do_alone(pack):
    infer_pack(plan := pack("abc"), 0, 1, False)
    assert events()[2:] == ["load c beside 2", "decode 10", "decode 15"]
    assert_as_alone(plan, "abc")


def test_models_that_fill_the_memory_are_freed_before_the_next_load(pack, monkeypatch):
    machine = 4 * 1.5 * Linear("a").weight.nbytes  # of which a quarter holds 1.5 models
    monkeypatch.setattr(os, "sysconf", {"SC_PAGE_SIZE": 1, "SC_PHYS_PAGES": machine}.get)
    monkeypatch.setattr(os, "cpu_count", lambda: 1)
    infer_pack(plan := pack("abc"), 0, 1, False)
    happened = Counter(events())
    assert happened["load b beside 1"] == happened["load c beside 0"] == 1
    assert happened["decode 10"] == happened["decode 15"] == 2
    assert happened["reset"] or "torch._dynamo" not in sys.modules
    assert_as_alone(plan, "abc")


def test_only_one_factorys_models_are_alive_together(pack):
    specs = [ModelSpec(factory=name) for name in ("one.py:f", "two.py:f", "one.py:f")]
    infer_pack(pack("abc", specs), 0, 1, False)
    loads = [event for event in events() if event.startswith("load")]
    assert loads == ["load a beside 0", "load c beside 1", "load b beside 0"]


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("raises", "on fire"),
        ("nan", "not finite"),
        ("unloadable", "no weights"),
        ("crashes", "KILL"),
    ],
)
def test_a_models_failure_costs_only_its_own_pairs(pack, name, reason):
    with pytest.raises(EffrobError, match="2 of 6 pairs failed"):
        infer_pack(plan := pack(["a", name, "b"]), 0, 1, False)
    if name != "crashes":
        assert sum(event.startswith("load a") for event in events()) == 1
    assert_as_alone(plan, ["a", "b"])
    for testset in "st":
        assert reason in last_status(plan.by_names[name, testset].fingerprint).reason
