import gc
import weakref
from types import SimpleNamespace

import pytest
import timm  # noqa: F401 (brings torch._dynamo, as a real job's imports do)
import torch

from effrob.inference.classifier import Head
from effrob.jobs import worker
from effrob.spec.models import Model, ModelSpec
from effrob.spec.plan import Pair
from effrob.spec.resources import InferenceSpec
from effrob.store.shards import read_shard
from support.inference import CLASSES, PREPROCESSING, index, write_images
from support.shards import FINGERPRINT, provenance

pytestmark = pytest.mark.slow


def test_a_model_is_freed_and_the_compiler_reset_before_the_next_loads(tmp_path, monkeypatch):
    networks, events = [], []

    def load(model, *_):
        events.append(f"load {model.name} beside {sum(n() is not None for n in networks)}")
        network = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(768, len(CLASSES)))
        network.itself = [network]
        networks.append(weakref.ref(network))
        return SimpleNamespace(
            network=network.eval(),
            preprocessing=PREPROCESSING,
            weights=provenance().weights,
            head=lambda *_: Head([[output] for output in range(len(CLASSES))]),
        )

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(worker, "load_classifier", load)
    monkeypatch.setattr(torch.compiler, "reset", lambda: events.append("reset"))
    write_images(tmp_path / "images", 10)
    spec = ModelSpec(timm="resnet18.a1_in1k")
    plan = SimpleNamespace(
        inference=InferenceSpec(allow_cpu=True),
        models={name: Model(name=name, group="g", spec=spec, digest=name) for name in "ab"},
        testsets={"t": index(tmp_path / "images", tmp_path / "index")},
    )
    job, shard = worker.Worker(plan, 1, gpu=False), tmp_path / f"t.{FINGERPRINT}.parquet"
    for name in "aab":
        job.evaluate(Pair(name, "t", FINGERPRINT, str(shard), False))
    gc.unfreeze()
    assert events == ["load a beside 0", "reset", "load b beside 0"]
    assert read_shard(shard).info.model == "b"
