"""Test sets of seeded JPEGs, and random weights, for speed.py and gpu.py."""

import io
import shutil
import tarfile
from pathlib import Path

import open_clip
import timm
import torch
from PIL import Image
from safetensors.torch import save_file, save_model

from effrob.data.synthetic import PHOTO, photo
from effrob.data.threads import per_image
from effrob.spec.pool import usable_cores

SHARDS = 4
"""clip-benchmark's default number of workers, each of which needs a shard."""


def write_folders(folder: Path, seed: int, n_images: int, size: tuple[int, int] = PHOTO) -> None:
    wnids = timm.data.ImageNetInfo().label_names()

    def write(number: int) -> None:
        path = folder / wnids[number % len(wnids)] / f"{number:07}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(photo([seed, number], size))

    list(per_image(write, range(n_images), usable_cores()))


def write_webdataset(folder: Path, seed: int, n_images: int, n_classes: int) -> dict[str, object]:
    """CLIP_benchmark's layout. Returns the test set's entry in effrob's config."""
    names = list(dict.fromkeys(open_clip.IMAGENET_CLASSNAMES))
    names = names[:: len(names) // n_classes][:n_classes]
    prompts = [template("{c}") for template in open_clip.OPENAI_IMAGENET_TEMPLATES]
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "test").mkdir(parents=True)
    (folder / "classnames.txt").write_text("\n".join(names))
    (folder / "zeroshot_classification_templates.txt").write_text("\n".join(prompts))
    (folder / "test/nshards.txt").write_text(str(SHARDS))
    for number in range(n_images):
        label = number % n_classes
        # A class stays in one shard, so that both tools see its images in the same order.
        with tarfile.open(folder / f"test/{label % SHARDS}.tar", "a") as shard:
            for suffix, content in (("jpg", photo([seed, number])), ("cls", b"%d" % label)):
                member = tarfile.TarInfo(f"s{number:07}.{suffix}")
                member.size = len(content)
                shard.addfile(member, io.BytesIO(content))
    return {"path": str(folder), "classes": names, "prompts": prompts}


def write_timm_weights(name: str, path: Path | str, seed: int = 0) -> torch.nn.Module:
    """Random weights, with batch norms fitted to the photos so that predictions vary."""
    torch.manual_seed(seed)
    model = timm.create_model(name)
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            module.weight.data.clamp_(min=0.2)  # ResNets start with their branches switched off
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    images = [transform(Image.open(io.BytesIO(photo([99, number])))) for number in range(8)]
    with torch.no_grad():
        model(torch.stack(images))
    save_file(model.state_dict(), path)
    return model


def write_timm_models(folder: Path, names: list[str], **settings: object) -> dict[str, dict]:
    """Returns their entries in effrob's config."""
    models = {}
    for name in names:
        write_timm_weights(name, checkpoint := folder / f"{name}.safetensors")
        models[name] = {"timm": name, "checkpoint": str(checkpoint), "classes": "imagenet-1k"}
        models[name] |= settings
    return models


def write_testsets(folder: Path, n_sets: int, n_images: int) -> dict[str, dict]:
    for seed in range(n_sets):
        write_folders(folder / f"set{seed}", seed, n_images)
    names = (f"set{seed}" for seed in range(n_sets))
    return {name: {"path": str(folder / name), "classes": "imagenet-1k"} for name in names}


def write_clip_weights(name: str, path: Path | str, seed: int = 0) -> torch.nn.Module:
    torch.manual_seed(seed)
    save_model(model := open_clip.create_model(name), str(path))
    return model
