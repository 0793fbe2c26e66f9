"""A whole run with 60 probes, beside one plain timm pass over the same images.

Usage: probes.py [--images 10000] [--size 96] [--folder DIR]
The images are seeded JPEGs in four sets, and the ResNet-18 has random weights.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import timm
import torch
import yaml
from PIL import Image

SETS = {"a": 0.4, "b": 0.4, "shift-1": 0.1, "shift-2": 0.1}
CLASSES = 10
MOST_PASSES = 2.5


def write_images(folder: Path, n_images: int) -> None:
    """A class is a coarse pattern, which each set changes a little."""
    rng = np.random.default_rng(0)
    shared = rng.normal(size=(CLASSES, 4, 4, 3))
    for name, share in SETS.items():
        patterns = shared + rng.normal(0, 0.7, shared.shape)
        for number in range(round(n_images * share)):
            coarse = 128 + 20 * (patterns[number % CLASSES] + rng.normal(0, 2, (4, 4, 3)))
            image = Image.fromarray(coarse.clip(0, 255).astype(np.uint8)).resize((160, 120))
            path = folder / name / f"class-{number % CLASSES}" / f"{number}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            image.save(path, quality=90)


def plain_pass(size: int) -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = timm.create_model("resnet18", checkpoint_path="start.safetensors").to(device).eval()
    config = timm.data.resolve_data_config({"img_size": size}, model=model)
    images = timm.data.ImageDataset("images", transform=timm.data.create_transform(**config))
    with torch.inference_mode():
        for batch, _ in torch.utils.data.DataLoader(images, batch_size=64, num_workers=2):
            model(batch.to(device)).cpu()


def run_zoo(folder: Path, size: int, seeds: int) -> float:
    from speed_measure import timed

    train = {"sets": ["a", "b"], "method": "probe", "seeds": seeds}
    train |= {"fractions": [0.05, 0.2, 0.5, 1], "mixtures": [0.25, 0.5, 0.75]}
    backbone = {"timm": "resnet18", "checkpoint": "start.safetensors", "image_size": size}
    shifts = [name for name in SETS if name not in train["sets"]]
    classes = [f"class-{number}" for number in range(CLASSES)]
    sets = {name: {"path": f"images/{name}", "classes": classes} for name in SETS}
    config = {
        "trainsets": {name: sets[name] | {"holdout": 0.3} for name in train["sets"]},
        "testsets": {name: sets[name] for name in shifts},
        "models": {"zoo": backbone | {"train": train}},
        "studies": {"zoo": {"id": ["a", "b"], "ood": shifts, "baseline": ["a", "b", "a+b"]}},
    }
    (folder / "config").mkdir(exist_ok=True)
    (folder / "config/config.yaml").write_text(yaml.safe_dump(config))
    return timed(["-m", "effrob", "run"], folder)


def written(folder: Path) -> dict[str, set[tuple[Path, int]]]:
    kinds = {"models": "trained/*/weights.*", "shards": "shards/*/*", "passes": "cache/features/*"}
    return {
        kind: {(file, file.stat().st_mtime_ns) for file in (folder / "results").glob(pattern)}
        for kind, pattern in kinds.items()
    }


def compare(folder: Path, n_images: int, size: int) -> bool:
    from speed_inputs import write_timm_weights
    from speed_measure import timed

    write_images(folder / "images", n_images)
    write_timm_weights("resnet18", folder / "start.safetensors")
    plain = timed([Path(__file__).resolve(), "--plain-pass", "--size", size], folder)
    print(f"One plain timm pass over {n_images:,} images at {size} px: {plain:.1f} s", flush=True)
    whole, before = run_zoo(folder, size, seeds=3), written(folder)
    print(f"{len(before['models'])} probes, to the report: {whole:.1f} s, {whole / plain:.2f}x")
    seconds = run_zoo(folder, size, seeds=4)
    new = {kind: len(files - before[kind]) for kind, files in written(folder).items()}
    print(f"One more seed: {seconds:.1f} s; new: {', '.join(f'{n} {k}' for k, n in new.items())}")
    return whole <= MOST_PASSES * plain and new == {"models": 20, "shards": 80, "passes": 0}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=10_000)
    parser.add_argument("--size", type=int, default=96)
    parser.add_argument("--folder", type=Path, help="A new folder that keeps the work.")
    parser.add_argument("--plain-pass", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.plain_pass:
        plain_pass(options.size)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            sys.exit(not compare(options.folder or Path(scratch), options.images, options.size))
