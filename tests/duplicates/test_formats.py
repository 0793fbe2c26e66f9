"""Hashes and thumbnails come from every format that has images."""

import base64
import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from effrob.data.images import open_images, read_labels
from effrob.data.index import ensure_index
from effrob.duplicates.stored import miniatures_of
from effrob.jobs.examples import Shown, _thumbnails
from effrob.spec import paths
from effrob.spec.testsets import TestSetSpec as SetSpec
from support import testsets as ts

CLASSES = ["cat", "dog"]
SAMPLES = ts.make_samples(CLASSES, [0, 0, 1, 1])


def grey(image):
    return np.asarray(image.convert("L"), int)


@pytest.mark.parametrize("kind", ts.FORMATS)
def test_each_image_has_its_own_miniature_and_thumbnail(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = ts.write_format(kind, Path("set"), SAMPLES, CLASSES)
    testset = ensure_index(SetSpec(path=path, classes=CLASSES), paths.INDEXES)
    images = {row: grey(load()) for row, load in open_images(testset)}
    stored = miniatures_of(testset, 1)[1]
    assert sorted(stored.tolist()) == sorted(image.tolist() for image in images.values())
    shown = Shown(testset, read_labels(testset)[0][2])
    thumbnail = Image.open(io.BytesIO(base64.b64decode(_thumbnails([shown])[shown.key])))
    assert np.abs(grey(thumbnail) - images[2]).mean() < 10
