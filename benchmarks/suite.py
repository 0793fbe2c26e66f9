"""Planning many models on a suite of 75 members, laid out as ImageNet-C is.

python benchmarks/suite.py --models 100 --images 100
"""

import argparse
import io
import os
import resource
import tempfile
from pathlib import Path

import yaml
from PIL import Image

from effrob.data.imagenet import wnids
from effrob.spec.corruptions import CORRUPTIONS, SEVERITIES
from scale import EFFROB, measure


def write_images(folder: Path, count: int) -> None:
    for number in range(count):
        file = folder / wnids()[number % 1000] / f"ILSVRC2012_val_{number + 1:08}.JPEG"
        file.parent.mkdir(parents=True, exist_ok=True)
        content = io.BytesIO()
        Image.new("RGB", (1, 1)).save(content, "BMP")
        file.write_bytes(content.getvalue() + str(file).encode())  # no two files are alike


def write_project(models: int, images: int) -> None:
    write_images(Path("val"), images)
    for corruption in CORRUPTIONS:
        for severity in SEVERITIES:
            write_images(Path("ImageNet-C", corruption, str(severity)), images)
    entries = {}
    for number in range(models):
        Path(f"{number}.safetensors").write_text(str(number))
        entries[f"model{number}"] = {
            "timm": "resnet18",
            "checkpoint": f"{number}.safetensors",
            "classes": "imagenet-1k",
            "group": "base",
        }
    config = {
        "testsets": {
            "val": {"preset": "imagenet-val", "path": "val", "subset": True},
            "c": {"from": "val", "preset": "imagenet-c", "path": "ImageNet-C", "subset": True},
        },
        "models": entries,
        "studies": {"main": {"id": "val", "ood": "c", "baseline": "base"}},
    }
    Path("config").mkdir()
    Path("config/config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=100)
    parser.add_argument("--images", type=int, default=100, help="in each member")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_project(options.models, options.images)
        for title in ("first dry run, which indexes the images", "later dry run"):
            before = cpu_seconds()
            seconds, megabytes = measure(*EFFROB, "run", "--dry-run", "--cores", "1")
            cpu = cpu_seconds() - before
            print(f"{title}: {seconds:.1f} s, {cpu:.1f} s of CPU, {megabytes:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
