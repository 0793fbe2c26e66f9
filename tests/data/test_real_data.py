"""Real images, from the folder that EFFROB_TEST_DATA names."""

import hashlib
import json

import numpy as np
import pytest

from effrob.data.imagenet import clip_names, wnids
from effrob.data.images import open_images, read_labels
from effrob.data.index import declared
from effrob.spec.testsets import TestSetSpec
from support import testsets as ts

pytestmark = pytest.mark.slow


def fingerprint(image):
    return hashlib.sha256(image.tobytes()).digest()


@pytest.fixture(scope="module")
def photos(shared_data):
    files = sorted((shared_data / "photos").glob("*/*.jpg"), key=lambda file: file.name)
    return [
        ts.Sample(wnids().index(file.parent.name), file.parent.name, file.read_bytes(), ".jpg")
        for file in files
    ]


def as_read(testset):
    _, labels = read_labels(testset)
    names = [testset.classes[label].name for label in labels]
    return sorted((names[row], fingerprint(load())) for row, load in open_images(testset))


def as_stored(samples):
    return sorted((sample.name, fingerprint(sample.pixels)) for sample in samples)


@pytest.mark.parametrize(
    ("preset", "write"),
    [
        ("imagenet-v2", lambda p, s: ts.write_folder(p, ts.class_tree(s, numbered=True))),
        ("imagenet-val", lambda p, s: ts.write_flat_with_devkit(p, s, wnids())),
        ("imagenet-val", lambda p, s: ts.write_clip_benchmark(p, s, clip_names().values())),
    ],
    ids=["numbered folders", "flat with a devkit", "WebDataset"],
)
def test_rearranged_photos_read_the_same(tmp_path, photos, preset, write):
    testset = ts.index(tmp_path, path=write(tmp_path / "set", photos), preset=preset, subset=True)
    assert sum(testset.counts) == 1000
    assert as_read(testset) == as_stored(photos)


def test_photos_as_imagenet_r_with_local_indices(tmp_path, photos):
    classes = wnids("imagenet-r")
    samples = [s._replace(label=classes.index(s.name)) for s in photos if s.name in classes]
    path = ts.write_clip_benchmark(tmp_path / "set", samples, map(clip_names().get, classes))
    testset = ts.index(tmp_path, path=path, preset="imagenet-r", subset=True)
    assert sum(testset.counts) == 254
    assert as_read(testset) == as_stored(samples)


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
