"""Downloaded and generated corruptions, cropped images, and the photos that sets share."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from effrob.data.feed import decode
from effrob.data.imagenet import wnids
from effrob.data.images import photo_ids, read_labels
from effrob.planning.cropping import cropping_warnings
from effrob.planning.leaks import find_leaks, leak_warnings
from effrob.planning.searches import plan_searches
from effrob.spec.config import load_config
from effrob.spec.corruptions import CORRUPTIONS, EXTRA_CORRUPTIONS
from effrob.spec.errors import EffrobError
from effrob.spec.preprocessing import Geometry
from support import testsets as ts

USUAL = Geometry(
    library="timm", mode="shortest", resize=(256, 256), size=(224, 224), interpolation="bicubic"
)
VAL = {"path": "val", "preset": "imagenet-val", "subset": True}


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def files(prefix="", seed=0, size=224, n=4):
    samples = ts.make_samples(wnids(), [0, 0, 1, 1][:n], size, seed)
    return {
        f"{prefix}{one.name}/ILSVRC2012_val_{number:08}.JPEG": one.content
        for number, one in enumerate(samples, 1)
    }


def pixels(testset, threads=1):
    rows = range(sum(testset.counts))
    return np.stack([own for _, (own,) in sorted(decode(testset, rows, [USUAL], threads))])


@pytest.mark.parametrize("packed", [False, True])
def test_imagenet_c_is_read_as_it_is_downloaded_and_not_cropped_again(packed):
    ts.write_folder(Path("val"), files(size=32))
    download = files("fog/2/", seed=1) | files("fog/3/", seed=2)
    ts.write_tar(Path("C/weather.tar"), download) if packed else ts.write_folder(
        Path("C"), download
    )
    entry = {"from": "val", "preset": "imagenet-c", "path": "C", "subset": True}
    entry |= {"corrupt": "fog", "severities": [2, 3]}
    sets = ts.image_sets(testsets={"val": VAL | {"limit": 2}, "c": entry})
    member, val = sets.testset("c:fog:3"), sets.testset("val")
    assert (member.photos_of, photo_ids(member)) == ("val", read_labels(val)[0])
    stored = dict(zip(files(), ts.make_samples(wnids(), [0, 0, 1, 1], 224, 2), strict=True))
    assert np.array_equal(pixels(member), [stored[name].pixels for name in photo_ids(member)])


def test_a_missing_corruption_or_severity_is_named():
    ts.write_folder(Path("C"), files("fog/2/", size=32))
    entry = {"preset": "imagenet-c", "path": "C", "subset": True}
    with pytest.raises(EffrobError, match=r"C lacks fog \(severity 3\)"):
        ts.image_sets(testsets={"c": entry}).testset("c:fog:3")


def test_cifar_10_c_is_five_blocks_of_the_clean_sets_rows():
    labels = np.array([3, 1, 2, 3])
    images = np.random.default_rng(0).integers(0, 256, (6, 4, 32, 32, 3), np.uint8)
    np.savez("clean.npz", images=images[0], labels=labels)
    Path("C").mkdir()
    np.save("C/fog.npy", np.concatenate(images[1:]))
    np.save("C/labels.npy", np.tile(labels, 5))
    entry = {"from": "clean", "preset": "cifar-10-c", "path": "C", "subset": True, "corrupt": "fog"}
    whole = {"path": "C/fog.npy", "labels": "C/labels.npy", "classes": "cifar-10"}
    clean = {"path": "clean.npz", "classes": "cifar-10"}
    sets = ts.image_sets(testsets={"clean": clean, "c": entry, "whole": whole})
    member = sets.testset("c:fog:4")
    assert {image for _, image in ts.read_back(member)} == {one.tobytes() for one in images[4]}
    assert photo_ids(member) == read_labels(sets.testset("clean"))[0]
    assert "use `preset: cifar-10-c`" in sets.testset("whole").notes[0]


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda name: name.replace("00000004", "00000009"), "1 images are not in it"),
        (lambda name: name.replace(wnids()[1], wnids()[2]), "2 images have another label there"),
        (lambda name: name.replace("00000004", "00000003"), "1 images of its own are missing"),
    ],
)
def test_other_photos_are_refused(change, complaint):
    ts.write_folder(Path("val"), files(size=32))
    ts.write_folder(Path("own"), {change(name): image for name, image in files(size=32).items()})
    val = {"path": "val", "classes": "imagenet-1k"}
    with pytest.raises(EffrobError, match=f"not the photos of val: .*{complaint}"):
        ts.image_sets(testsets={"val": val, "own": {"from": "val", "path": "own"}}).testset("own")


def test_from_changes_no_digest_and_is_no_leak():
    ts.write_folder(Path("val"), files(size=32))
    copies = {"copy": VAL | {"from": "val"}, "again": VAL | {"from": "copy"}}
    sets = ts.image_sets(testsets=copies | {"val": VAL})
    testsets = {name: sets.testset(name) for name in ("val", *copies)}
    assert testsets["again"].photos_of == "val"
    assert len({testset.digest for testset in testsets.values()}) == 1
    searches = plan_searches(True, {}, testsets, [])
    assert leak_warnings(find_leaks(searches, {}, {}, testsets)) == []


def test_images_that_look_cropped_get_a_warning_unless_the_config_says():
    ts.write_folder(Path("val"), files(n=1))
    entries = {"silent": VAL, "yes": VAL | {"cropped": True}, "no": VAL | {"cropped": False}}
    sets = ts.image_sets(testsets=entries)
    testsets = {name: sets.testset(name) for name in entries}
    (warning,) = cropping_warnings([(USUAL, name) for name in entries], testsets)
    assert warning.startswith("silent: every image is 224×224 px")
    assert testsets["silent"].digest == testsets["no"].digest != testsets["yes"].digest


@pytest.mark.parametrize(
    ("entry", "complaint"),
    [
        ({"from": "val", "corrupt": ["fgo"]}, "unknown corruption 'fgo'. Did you mean 'fog'"),
        ({"from": "val", "corrupt": "all", "severities": [6]}, "unknown severity '6'"),
        ({"from": "vla", "corrupt": "all"}, "unknown test set 'vla'. Did you mean 'val'"),
        ({"from": "own", "corrupt": "all"}, "it leads back to own"),
        ({"from": "val"}, "needs `path`, `labels` or `corrupt`"),
        ({"from": "val", "corrupt": "all", "border": 2}, "cannot have `border`"),
        ({"path": "x", "corrupt": "all"}, "go with `from` and no `path`"),
        ({"form": "val", "path": "x"}, "Did you mean 'from'"),
    ],
)
def test_bad_entries_are_refused(entry, complaint):
    with pytest.raises(EffrobError, match=complaint):
        load_config([], {"testsets": {"val": VAL, "own": entry}})


def test_generated_corruptions_are_the_packages_on_imagenet_cs_crop():
    package = pytest.importorskip("imagecorruptions")
    ts.write_folder(Path("val"), files(size=320, n=1))
    entries = {"val": VAL, "c": {"from": "val", "corrupt": "contrast"}}
    member = ts.image_sets(testsets=entries).testset("c:contrast:2")
    (sample,) = ts.make_samples(wnids(), [0], 320)
    resized = Image.fromarray(sample.pixels).resize((256, 256), Image.Resampling.BILINEAR)
    expected = package.corrupt(np.asarray(resized)[16:240, 16:240], 2, "contrast")
    assert np.array_equal(pixels(member)[0], expected)
    assert "not ImageNet-C's files" in member.notes[-1]


def test_every_corruption_is_the_same_on_every_run():
    pytest.importorskip("imagecorruptions")
    ts.write_folder(Path("val"), files(size=28, n=2))
    names = [*CORRUPTIONS, *EXTRA_CORRUPTIONS]
    sets = ts.image_sets(testsets={"val": VAL, "c": {"from": "val", "corrupt": names}})
    for name in names:
        member = sets.testset(f"c:{name}:3")
        first = ts.read_back(member)
        np.random.random()
        assert ts.read_back(member) == first, name
