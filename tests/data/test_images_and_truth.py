"""Caches depend on a set's images, and on none of its names, labels or classes."""

from dataclasses import replace

import numpy as np
from PIL import ImageOps

from effrob.data.images import image_order, open_images
from effrob.data.index_memo import Built, derived
from effrob.data.transforms import TRANSFORMS
from effrob.spec.images import Transform
from support import testsets as ts

CLASSES = ["cat", "dog"]
SAMPLES = ts.make_samples(CLASSES, [0, 0, 0, 1, 1])


def indexed(tmp_path, name, samples, kind="folders", **more):
    path = ts.write_format(kind, tmp_path / name, samples, CLASSES)
    return ts.index(tmp_path, **{"path": path, "classes": CLASSES, **more})


def in_cache_order(testset):
    images = {row: np.asarray(load()) for row, load in open_images(testset)}
    return np.stack([images[row] for row in image_order(testset)])


def inverted(image, _content):
    return ImageOps.invert(image)


def test_a_file_moved_to_another_class_changes_the_truth_alone(tmp_path):
    before = indexed(tmp_path, "a", SAMPLES)
    after = indexed(tmp_path, "b", [ts.Sample(1, "dog", SAMPLES[0].content), *SAMPLES[1:]])
    assert after.digest != before.digest
    assert after.images.key == before.images.key
    assert image_order(after).tolist() != image_order(before).tolist()
    np.testing.assert_array_equal(in_cache_order(after), in_cache_order(before))


def test_other_pixels_have_another_key(tmp_path):
    sets = [
        indexed(tmp_path, "a", SAMPLES),
        indexed(tmp_path, "b", SAMPLES[1:]),
        indexed(tmp_path, "c", [*SAMPLES, SAMPLES[0]]),
        indexed(tmp_path, "d", SAMPLES, border=1),
        indexed(tmp_path, "e", SAMPLES, border=2),
    ]
    assert len({each.images.key for each in sets}) == len(sets)


def test_a_transform_and_a_second_truth_take_one_function_each(tmp_path, monkeypatch):
    monkeypatch.setitem(TRANSFORMS, "invert", f"{__name__}:inverted")
    plain = indexed(tmp_path, "a", SAMPLES, border=2)
    changed = plain.transformed(Transform(name="invert"))
    assert changed.digest != plain.digest
    assert changed.images.key != plain.images.key
    np.testing.assert_array_equal(in_cache_order(changed), 255 - in_cache_order(plain))

    def swap(index):
        return Built(replace(index, labels=[1 - label for label in index.labels]))

    relabelled = derived(changed, "swapped", swap)
    assert (relabelled.images, relabelled.counts) == (changed.images, (2, 3))
    assert relabelled.digest not in (changed.digest, derived(plain, "swapped", swap).digest)
