"""Small test sets and classifiers for the evaluation loop's tests."""

from types import SimpleNamespace

import numpy as np
import torch
from PIL import Image

from effrob.data.images import read_labels
from effrob.data.index import ensure_index
from effrob.inference.classifier import Head
from effrob.inference.evaluate import Scoring, score_set
from effrob.inference.forward import Forward
from effrob.inference.scorer import Scorer
from effrob.spec.preprocessing import Geometry, Preprocessing
from effrob.spec.testsets import TestSetSpec
from effrob.store.rankings import Rankings
from support.shards import as_lists

CLASSES = ["ant", "bee", "cat", "dog", "eel"]
GEOMETRY = Geometry(
    library="timm", mode="shortest", resize=(18, 18), size=(16, 16), interpolation="bicubic"
)
MEAN, STD = (0.4, 0.5, 0.6), (0.2, 0.25, 0.3)
PREPROCESSING = Preprocessing(geometry=GEOMETRY, mean=MEAN, std=STD)


def write_images(folder, n_images=40):
    """Blobs of many shapes in class folders. Returns their paths in the order of their ids."""
    random = np.random.default_rng(0)
    for number in range(n_images):
        path = folder / CLASSES[number % len(CLASSES)] / f"{number:03}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        blobs = Image.fromarray(random.integers(256, size=(3, 3, 3), dtype=np.uint8))
        blobs.resize(tuple(random.integers(12, 40, size=2))).save(path)
    return sorted(folder.glob("*/*.png"))


def index(source, folder):
    return ensure_index(TestSetSpec(path=source, classes=CLASSES), folder)


def predict(network, testset, head=None, precision="fp32", batch_size=None, threads=1, cache=None):
    head, cpu = head or Head([[output] for output in range(len(CLASSES))]), torch.device("cpu")
    forward = Forward(network.eval(), PREPROCESSING, cpu, precision, batch_size)
    folder = testset.index.parent
    with Rankings(*read_labels(testset), folder, head.outputs_of_class) as rankings:
        scoring = Scoring(forward, Scorer(head, cpu), rankings.add)
        score_set(testset, [scoring], cache or folder / "no-cache", threads)
        return SimpleNamespace(**vars(rankings), rankings=as_lists(rankings))
