"""Labels are corrected by moving files to other class folders, after a first run."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from effrob.data import images
from effrob.spec import paths
from effrob.store.shards import read_shard
from support.models import seed_catalogues, timm_checkpoint
from support.project import CLASSES
from support.training import run_jobs

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("torch_loaded")]


def as_class_folders(zoo, section, name):
    with np.load(f"{name}.npz") as arrays:
        for row, (image, label) in enumerate(zip(*arrays.values(), strict=True)):
            Path(name, CLASSES[label]).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(Path(name, CLASSES[label], f"{row}.png"))
    zoo.config[section][name]["path"] = name


def test_probes_need_no_image_again_and_score_as_with_new_features(zoo, monkeypatch):
    seed_catalogues(paths.MODELS, ["timm"])
    entry = timm_checkpoint(Path("start.safetensors"), CLASSES)
    del entry["classes"], zoo.config["trainsets"]["b"]
    zoo.config["models"] = {"zoo": entry | {"train": {"sets": ["a"], "method": "probe"}}}
    as_class_folders(zoo, "trainsets", "a")
    as_class_folders(zoo, "testsets", "shifted")

    def scores():
        plan, errors = run_jobs(zoo)
        assert not errors
        assert len(plan.to_train) == 1
        return [read_shard(Path(pair.shard)).info.correct for pair in plan.pairs]

    before = scores()
    for name in ("a", "shifted"):
        for file in sorted(Path(name, "ant").iterdir())[:20]:
            file.rename(Path(name, "dog", file.name))
    with monkeypatch.context() as patch:
        patch.setattr(images, "decode", None)
        corrected = scores()
    for folder in (paths.CACHE, paths.TRAINED, paths.SHARDS):
        shutil.rmtree(folder)
    assert corrected == scores() != before
