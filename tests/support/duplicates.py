"""Images that look like no other, and a study in which one group has seen its test images."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

from support.project import Project

CLASSES = ["ant", "bee", "cat"]
N, COPIED = 210, 140


def picture(*seed, side=48):
    grain = np.random.default_rng(seed).integers(0, 256, (9, 9, 3), np.uint8)
    return Image.fromarray(grain).resize((side, side), Image.Resampling.BICUBIC)


def as_jpeg(image, quality=70):
    image.save(content := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(content)


def write_set(name, images):
    """Image `row` is in the class `row % 3`. Returns the config's entry."""
    for row, image in enumerate(images):
        file = Path(name, CLASSES[row % 3], f"{row:03}.jpg")
        file.parent.mkdir(parents=True, exist_ok=True)
        image.save(file, quality=80)
    return {"path": name, "classes": CLASSES}


def image_id(row):
    return f"{CLASSES[row % 3]}/{row:03}.jpg"


def hits(model, testset, *, memorised):
    """The models of `web` get every copied image right, or else every ant and some more."""
    group, number = model.split("-")
    rng = np.random.default_rng([*f"{model}{testset}".encode()])
    right = rng.random(N) < 0.5 + 0.04 * int(number) - 0.15 * (testset == "shifted")
    if (group, testset) == ("web", "shifted"):
        rows = np.arange(N)
        right |= rows < COPIED if memorised else (rows % 3 == 0) | (rng.random(N) < 0.35)
    return right


def planted_study(*, memorised=True):
    """In the current folder. The training set has resized copies of 140 of 210 test images."""
    shifted = [picture(1, row) for row in range(N)]
    copies = [image.resize((40, 40)) for image in shifted[:COPIED]]
    models = {}
    for model in [*(f"base-{n}" for n in range(10)), *(f"web-{n}" for n in range(2, 8))]:
        files = {name: f"{model}-{name}.csv" for name in ("clean", "shifted")}
        for name, file in files.items():
            said = enumerate(hits(model, name, memorised=memorised))
            rows = (f"{image_id(row)},{CLASSES[(row + (not hit)) % 3]}\n" for row, hit in said)
            Path(file).write_text("id,prediction\n" + "".join(rows))
        models[model] = {"predictions": files, "classes": CLASSES, "group": model.split("-")[0]}
    config = {
        "trainsets": {"crawl": write_set("crawl", copies + [picture(2, n) for n in range(30)])},
        "testsets": {
            "clean": write_set("clean", (picture(0, row) for row in range(N))),
            "shifted": write_set("shifted", shifted),
        },
        "models": models,
        "studies": {
            "main": {"id": "clean", "ood": "shifted", "baseline": "base", "resamples": 100}
        },
    }
    project = Project(Path.cwd(), config)
    project.save()
    return project
