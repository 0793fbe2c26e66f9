"""Labels are corrected by moving files to other class folders, after a first run."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from effrob.data import images
from effrob.jobs.prepare import cache_pixels
from effrob.spec import paths
from effrob.store.shards import read_shard
from support.models import seed_catalogues, timm_checkpoint
from support.project import CLASSES
from support.training import planned, run_jobs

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


def test_networks_are_scored_again_from_the_pixel_cache(zoo, monkeypatch):
    zoo.config = {"testsets": zoo.config["testsets"]}
    for seed in range(2):
        zoo.add_model(f"m{seed}", seed)
    with np.load("shifted.npz") as arrays:
        labels = np.where(arrays["labels"] == 0, 3, arrays["labels"])
        np.savez("corrected.npz", images=arrays["images"], labels=labels)
    as_class_folders(zoo, "testsets", "shifted")
    cache_pixels(planned(zoo), "shifted", 1)
    for file in list(Path("shifted/ant").iterdir()):
        file.rename(Path("shifted/dog", file.name))
    monkeypatch.setattr(images, "decode", None)
    plan, errors = run_jobs(zoo)
    assert (plan.to_cache, errors) == ({}, [])
    zoo.config["testsets"]["shifted"]["path"] = "corrected.npz"
    for pair in plan.pairs:
        assert read_shard(Path(pair.shard)).info.correct == zoo.expected_correct(*pair[:2])
