"""Real images, from the folder that EFFROB_TEST_DATA names."""

import hashlib
import json

import numpy as np
import pytest
from PIL import Image

from effrob.data.class_spaces import match_outputs, resolve_classes
from effrob.data.imagenet import clip_names, wnids
from effrob.data.images import open_images, read_labels
from effrob.data.index import declared
from effrob.spec.testsets import TestSetSpec
from support import testsets as ts


def fingerprint(image):
    return hashlib.sha256(image.tobytes()).digest()


@pytest.fixture(scope="module")
def photos(shared_data):
    files = sorted((shared_data / "photos").glob("*/*.jpg"), key=lambda file: file.name)
    return [
        ts.Sample(wnids().index(file.parent.name), file.parent.name, file.read_bytes(), ".jpg")
        for file in files
    ]


@pytest.fixture(scope="module")
def resnet18_scores(shared_data):
    """One plain timm pass, by each photo's pixels: a layout that alters a pixel finds no score."""
    import timm
    import torch

    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    scores = {}
    for files in np.array_split(sorted((shared_data / "photos").glob("*/*.jpg")), 100):
        images = [Image.open(file) for file in files]
        with torch.inference_mode():
            logits = model(torch.stack([transform(image.convert("RGB")) for image in images]))
        scores.update(zip(map(fingerprint, images), logits.numpy(), strict=True))
    return scores


def correct(testset, scores):
    outputs = [i for (i,) in match_outputs(resolve_classes("imagenet-1k"), testset.classes)]
    _, labels = read_labels(testset)
    return sum(
        scores[fingerprint(load())][outputs].argmax() == labels[row]
        for row, load in open_images(testset)
    )


@pytest.mark.parametrize(
    ("preset", "write"),
    [
        ("imagenet-v2", lambda p, s: ts.write_folder(p, ts.class_tree(s, numbered=True))),
        ("imagenet-val", lambda p, s: ts.write_flat_with_devkit(p, s, wnids())),
        ("imagenet-val", lambda p, s: ts.write_clip_benchmark(p, s, clip_names().values())),
    ],
    ids=["numbered folders", "flat with a devkit", "WebDataset"],
)
def test_rearranged_photos_score_the_same(tmp_path, photos, resnet18_scores, preset, write):
    testset = ts.index(tmp_path, path=write(tmp_path / "set", photos), preset=preset, subset=True)
    assert sum(testset.counts) == 1000
    assert correct(testset, resnet18_scores) == pytest.approx(885, abs=1)


def test_photos_as_imagenet_r_with_local_indices(tmp_path, photos, resnet18_scores):
    classes = wnids("imagenet-r")
    samples = [s._replace(label=classes.index(s.name)) for s in photos if s.name in classes]
    path = ts.write_clip_benchmark(tmp_path / "set", samples, map(clip_names().get, classes))
    testset = ts.index(tmp_path, path=path, preset="imagenet-r", subset=True)
    assert sum(testset.counts) == 254
    assert correct(testset, resnet18_scores) == pytest.approx(239, abs=1)


def test_objectnets_own_mappings(shared_data):
    classes, _ = declared(TestSetSpec(path=shared_data / "objectnet", preset="objectnet"))
    members = {c.name: [wnids().index(wnid) for wnid in c.members] for c in classes}
    assert (len(members), sum(map(len, members.values()))) == (113, 125)
    assert members["chair"] == [423, 559, 765]


def test_objectnet_shards_number_the_folders_in_order(tmp_path, shared_data):
    mappings = shared_data / "objectnet/mappings"
    titles = json.loads((mappings / "folder_to_objectnet_label.json").read_text())
    shared = json.loads((mappings / "objectnet_to_imagenet_1k.json").read_text())
    folders = sorted(folder for folder, title in titles.items() if title in shared)
    samples = ts.make_samples(folders, range(113), size=8)
    path = ts.write_clip_benchmark(tmp_path / "set", samples, [titles[f].lower() for f in folders])
    testset = ts.index(tmp_path, path=path, preset="objectnet", mappings=mappings, subset=True)
    assert [testset.classes[label].name for label in read_labels(testset)[1]] == folders


def test_merged_classes_and_grey_arrays(tmp_path, shared_data):
    shapes = shared_data / "shapes"
    edges = ts.index(tmp_path, path=shapes / "edges", classes=str(shapes / "classes.json"))
    assert edges.counts == (10,) * 16
    path = shared_data / "digits/usps_test.npz"
    usps = ts.index(tmp_path, path=path, classes=list("abcdefghij"))
    assert usps.counts == tuple(np.bincount(np.load(path)["labels"]))
