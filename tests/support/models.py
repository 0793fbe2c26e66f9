"""Tiny models, as users save them. Each builder returns the settings of a config entry."""

import hashlib
import json
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from effrob.data.class_spaces import resolve_classes
from effrob.data.geometry import to_pixels
from effrob.models.catalogue import Catalogues
from effrob.models.library import installed_version
from effrob.models.resolve import resolve_models
from effrob.spec.errors import Problems
from effrob.spec.files import FileMemo, digest
from effrob.spec.models import ModelSpec
from effrob.spec.testsets import TestSet, TestSetSpec

COLOURS = ["red", "green", "blue"]
TINY_TIMM = "test_resnet"
COMMIT = "a" * 40


def timm_network(outputs=3, seed=0, architecture=TINY_TIMM, **args):
    import timm
    import torch

    torch.manual_seed(seed)
    return timm.create_model(architecture, num_classes=outputs, **args).eval()


def timm_checkpoint(path, classes=COLOURS, seed=0):
    """A small ResNet with seeded weights."""
    from safetensors.torch import save_file

    path.parent.mkdir(parents=True, exist_ok=True)
    save_file(timm_network(len(resolve_classes(classes)), seed).state_dict(), path)
    return {"timm": TINY_TIMM, "checkpoint": str(path), "classes": classes, "image_size": 32}


def clip_config(**text):
    return {
        "embed_dim": 16,
        "vision_cfg": {
            "image_size": 16,
            "patch_size": 8,
            "width": 16,
            "head_width": 8,
            "layers": 1,
        },
        "text_cfg": {"context_length": 24, "width": 16, "heads": 2, "layers": 2, **text},
    }


def clip_network(folder, config=None, seed=0, preprocess=None):
    """Write the config into `folder`, and return its model with seeded weights."""
    import open_clip
    import torch

    folder.mkdir(parents=True, exist_ok=True)
    saved = {"model_cfg": config or clip_config(), "preprocess_cfg": preprocess or {}}
    (folder / "open_clip_config.json").write_text(json.dumps(saved))
    torch.manual_seed(seed)
    name = f"local-dir:{folder}"
    return open_clip.create_model(name, load_weights=False, pretrained_text=False).eval()


def save_clip(network, folder):
    from safetensors.torch import save_file

    save_file(network.state_dict(), folder / "open_clip_model.safetensors")
    return {"open_clip": f"local-dir:{folder}"}


def clip_folder(folder, config=None, seed=0, preprocess=None):
    """A small CLIP with seeded weights, as a `local-dir:` folder."""
    return save_clip(clip_network(folder, config, seed, preprocess), folder)


def hub_repo(hub, repo, files, commit=COMMIT):
    """Put `files` (name to bytes) into a hub cache folder, as the repository's newest commit."""
    root = hub / f"models--{repo.replace('/', '--')}"
    for part in ("blobs", "refs", f"snapshots/{commit}"):
        (root / part).mkdir(parents=True, exist_ok=True)
    (root / "refs/main").write_text(commit)
    for name, content in files.items():
        blob = root / "blobs" / hashlib.sha256(content).hexdigest()
        blob.write_bytes(content)
        (root / "snapshots" / commit / name).symlink_to(blob)


def publish_timm(hub, name, network):
    from safetensors.torch import save

    hub_repo(hub, f"timm/{name}", {"model.safetensors": save(network.state_dict())})
    return {"timm": name}


@cache
def _catalogue(library):
    from effrob.inference.write_catalogue import write_catalogue

    with TemporaryDirectory() as scratch:
        write_catalogue(library, path := Path(scratch, "catalogue.json"))
        return path.read_bytes()


def catalogue_path(folder, library):
    return Catalogues(folder, installed_version).path(library)


def seed_catalogues(folder, libraries=("timm", "open_clip")):
    """Spare planning its subprocess. `folder` is the one that `resolve_models` is given."""
    folder.mkdir(parents=True, exist_ok=True)
    for library in libraries:
        if not (path := catalogue_path(folder, library)).exists():
            path.write_bytes(_catalogue(library))


def resolve(entries, folder):
    """The models and the problems of a config's `models` section."""
    seed_catalogues(folder)
    problems = Problems()
    specs = {name: ModelSpec.model_validate(entry) for name, entry in entries.items()}
    return resolve_models(
        specs, folder, FileMemo(folder / "memo.json"), problems
    ), problems.messages


def classes_only(classes=COLOURS, prompts=("a photo of a {}.", "{}")):
    """A test set as far as a model's head sees it."""
    space = resolve_classes(classes)
    return TestSet(
        spec=TestSetSpec(path=Path("unused")),
        index=Path("unused"),
        images={"content": "unused"},
        digest=digest(classes),
        classes=space,
        counts=(1,) * len(space),
        prompts=prompts,
    )


class Project:
    """Plans, fetches and loads entries in one folder."""

    def __init__(self, folder):
        self.folder = folder
        self.cache = folder / "cache"

    def models(self, **entries):
        models, problems = resolve(entries, self.folder / "models")
        assert problems == []
        return models

    def model(self, entry):
        (model,) = self.models(m=entry)
        return model

    def problem(self, entry):
        models, (problem,) = resolve({"m": entry}, self.folder / "models")
        assert models == []
        assert problem.startswith("models.m")
        return problem

    def record(self, model):
        return self.folder / f"{model.download}.json" if model.download else None

    def load(self, entry):
        from effrob.inference.fetch import fetch
        from effrob.inference.load import load_classifier

        model = self.model(entry) if isinstance(entry, dict) else entry
        if model.download:
            fetch(model, self.record(model))
        return load_classifier(model, self.record(model), self.cache)


def network_inputs(loaded, images):
    """Pillow images, as a loaded classifier or backbone gets them."""
    import torch

    inputs = loaded.preprocessing
    pixels = torch.tensor(np.stack([to_pixels(image, inputs.geometry) for image in images])) / 255
    return ((pixels - torch.tensor(inputs.mean)) / torch.tensor(inputs.std)).permute(0, 3, 1, 2)


def same_weights(network, expected):
    import torch

    state = network.state_dict()
    return state.keys() == expected.keys() and all(
        torch.equal(state[k], expected[k]) for k in state
    )
