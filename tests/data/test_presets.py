"""Each preset on a miniature in its real layout, and each one's traps."""

import json

import numpy as np
import pytest
from PIL import Image

from effrob.data.class_spaces import CIFAR_10
from effrob.data.imagenet import clip_names, lemmas, wnids
from effrob.data.images import open_images
from effrob.data.presets import presets
from effrob.spec.corruptions import SUITE_PRESETS
from effrob.spec.errors import EffrobError
from support import testsets as ts

pytestmark = pytest.mark.slow

IMAGENET = ts.make_samples(wnids(), [999, 0, 2, 10, 100, 278, 657, 744, 2])
RENDITIONS = ts.make_samples(wnids("imagenet-r"), [0, 10, 199, 2])
ADVERSARIAL = ts.make_samples(wnids("imagenet-a"), [0, 10, 199, 2])
CIFAR = ts.make_samples(CIFAR_10, [*range(10), 3])
OTHER = ts.make_samples(CIFAR_10, range(10), seed=1)
V2 = {
    "imagenet-v2": "matched-frequency",
    "imagenet-v2-threshold-0.7": "threshold0.7",
    "imagenet-v2-top-images": "top-images",
}


def v2_files(variant):
    return ts.class_tree(IMAGENET, f"imagenetv2-{variant}-format-val/", numbered=True)


def val_folders(path):
    files = ts.class_tree(IMAGENET, "val/") | ts.class_tree(IMAGENET[:1], "train/")
    return ts.write_folder(path, files)


def val_archives(path):
    ts.write_tar(path / f"{ts.DEVKIT}.tar.gz", ts.devkit_files(IMAGENET, wnids()), "gz")
    return ts.write_tar(path / "ILSVRC2012_img_val.tar", ts.flat_val(IMAGENET)).parent


def val_unpacked_in_place(path):
    ts.write_folder(path, ts.flat_val(IMAGENET) | ts.devkit_files(IMAGENET, wnids()))
    return ts.write_tar(path / "download.tar", ts.flat_val(IMAGENET)).parent


def val_hugging_face(path):
    names = [", ".join(lemmas()[wnid]) for wnid in wnids()]
    ts.write_hugging_face(path, [s._replace(label=-1) for s in IMAGENET], names, split="test")
    return ts.write_hugging_face(path, IMAGENET, names)


def sketch(path):
    files = {
        f"sketch/{s.name}/sketch_{IMAGENET[:i].count(s) + i // 8}.JPEG": s.content
        for i, s in enumerate(IMAGENET)
    }
    return ts.write_zip(path / "ImageNet-Sketch.zip", files)


def adversarial(path):
    files = {f"imagenet-a/{s.name}/0.0001_tick _ tick_0.9.jpg": s.content for s in ADVERSARIAL}
    return ts.write_tar(path / "imagenet-a.tar", files | {"imagenet-a/README.txt": b""})


def cifar_files(folder, write, suffix=""):
    return {
        f"{folder}/data_batch_1{suffix}": write(OTHER),
        f"{folder}/readme.html": b"",
        f"{folder}/test_batch{suffix}": write(CIFAR),
    }


def cifar_10_1(path):
    ts.write_npy(path, OTHER, "cifar10.1_v4")
    return ts.write_npy(path, CIFAR, "cifar10.1_v6").parent


def cifar_10_2(path):
    ts.write_npz(path / "cifar102_train.npz", OTHER, label_names=CIFAR_10)
    return ts.write_npz(path / "cifar102_test.npz", CIFAR, label_names=CIFAR_10).parent


def cinic_files():
    copies = {
        "test/cat/cifar10-test-1.png": OTHER[3].content,
        "test/dog/cifar-10-train-2.png": OTHER[5].content,
    }
    others = ts.class_tree(OTHER, "train/") | ts.class_tree(OTHER, "valid/")
    return ts.class_tree(CIFAR, "test/") | copies | others


def names_of(subset):
    return [clip_names()[wnid] for wnid in wnids(subset)]


PYTHON_BATCHES = cifar_files("cifar-10-batches-py", ts.cifar_pickle)
BINARY_BATCHES = cifar_files("cifar-10-batches-bin", ts.cifar_binary, ".bin")
LAYOUTS = [
    ("imagenet-val", IMAGENET, val_folders),
    ("imagenet-val", IMAGENET, lambda p: val_folders(p) / "val"),
    ("imagenet-val", IMAGENET, val_archives),
    ("imagenet-val", IMAGENET, lambda p: val_archives(p) / "ILSVRC2012_img_val.tar"),
    ("imagenet-val", IMAGENET, val_unpacked_in_place),
    ("imagenet-val", IMAGENET, val_hugging_face),
    ("imagenet-val", IMAGENET, lambda p: ts.write_flat_with_devkit(p, IMAGENET, wnids()) / "val"),
    ("imagenet-val", IMAGENET, lambda p: ts.write_kaggle(p, IMAGENET)),
    ("imagenet-val", IMAGENET, lambda p: ts.write_timm_shards(p, IMAGENET)),
    (
        "imagenet-val",
        IMAGENET,
        lambda p: ts.write_clip_benchmark(p, IMAGENET, names_of("imagenet-1k")),
    ),
    *((name, IMAGENET, lambda p, v=v: ts.write_folder(p, v2_files(v))) for name, v in V2.items()),
    (
        "imagenet-v2",
        IMAGENET,
        lambda p: ts.write_tar(p / "plain.tar.gz", v2_files("matched-frequency")),
    ),
    (
        "imagenet-r",
        RENDITIONS,
        lambda p: ts.write_folder(p, ts.class_tree(RENDITIONS, "imagenet-r/")),
    ),
    (
        "imagenet-r",
        RENDITIONS,
        lambda p: ts.write_clip_benchmark(p, RENDITIONS, names_of("imagenet-r")),
    ),
    ("imagenet-a", ADVERSARIAL, adversarial),
    ("imagenet-sketch", IMAGENET, sketch),
    ("cifar-10", CIFAR, lambda p: ts.write_folder(p, PYTHON_BATCHES)),
    ("cifar-10", CIFAR, lambda p: ts.write_folder(p, BINARY_BATCHES)),
    ("cifar-10", CIFAR, lambda p: ts.write_tar(p / "cifar-10-python.tar.gz", PYTHON_BATCHES, "gz")),
    ("cifar-10", CIFAR, lambda p: ts.write_hugging_face(p, CIFAR, CIFAR_10, "test", "img", 1)),
    ("cifar-10-train", OTHER, lambda p: ts.write_folder(p, BINARY_BATCHES)),
    ("cinic-10-train", OTHER, lambda p: ts.write_folder(p, cinic_files())),
    ("imagenet-train", IMAGENET[:1], val_folders),
    ("cifar-10.1", CIFAR, cifar_10_1),
    ("cifar-10.1-v4", OTHER, cifar_10_1),
    ("cifar-10.2", CIFAR, cifar_10_2),
    ("cinic-10", CIFAR, lambda p: ts.write_folder(p, cinic_files())),
    ("cinic-10", CIFAR, lambda p: ts.write_tar(p / "CINIC-10.tar.gz", cinic_files(), "gz")),
]


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


@pytest.mark.parametrize(("preset", "samples", "write"), LAYOUTS, ids=[row[0] for row in LAYOUTS])
def test_a_miniature_in_its_real_layout(tmp_path, data, preset, samples, write):
    path, known = write(data), presets()[preset]
    whole = known.images - known.excluded
    with pytest.raises(EffrobError, match=f"holds {len(samples)} images, but .* has {whole:,}"):
        ts.index(tmp_path, path=path, preset=preset)
    testset = ts.index(tmp_path, path=path, preset=preset, subset=True)
    assert ts.read_back(testset) == ts.expected(samples)
    assert f"A subset: {len(samples)} of {known.title}'s {whole:,} images." in testset.notes
    assert testset.citation == known.citation
    assert len(testset.prompts) == (18 if known.classes == "cifar-10" else 80)


def test_under_trainsets_cifar_is_its_five_training_batches(tmp_path, data, monkeypatch):
    monkeypatch.chdir(tmp_path)
    batches = {f"c/data_batch_{n + 1}": ts.cifar_pickle(OTHER[n::5]) for n in range(5)}
    files = batches | {"c/test_batch": ts.cifar_pickle(CIFAR)}
    for path in (ts.write_folder(data, files), ts.write_tar(tmp_path / "c.tar.gz", files, "gz")):
        for settings in ({"preset": "cifar-10", "subset": True}, {"classes": "cifar-10"}):
            entries = {"cifar": {"path": path, **settings}}
            sets = ts.image_sets(trainsets=entries, testsets=entries)
            assert ts.read_back(sets.trainset("cifar")) == ts.expected(OTHER)
            assert ts.read_back(sets.testset("cifar")) == ts.expected(CIFAR)


def test_every_preset_has_a_miniature():
    assert {row[0] for row in LAYOUTS} | {"objectnet", *SUITE_PRESETS} == set(presets())


@pytest.mark.parametrize(
    ("labels", "subset", "message"),
    [
        (np.arange(2000) % 10, False, None),
        (np.arange(2000) % 9, False, "9 classes, but .* has 10. None is of truck"),
        (np.arange(2001) % 10, True, "holds 2,001 images, but .* has 2,000"),
    ],
)
def test_a_whole_copy_has_every_image_and_class_and_no_more(tmp_path, labels, subset, message):
    np.savez(tmp_path / "set.npz", images=np.zeros((len(labels), 2, 2), np.uint8), labels=labels)
    settings = {"path": tmp_path / "set.npz", "preset": "cifar-10.2", "subset": subset}
    if message:
        with pytest.raises(EffrobError, match=message):
            ts.index(tmp_path, **settings)
    else:
        assert ts.index(tmp_path, **settings).notes == ()
        assert ts.index(tmp_path, **settings, limit=30).counts == (3,) * 10


@pytest.mark.parametrize(
    ("preset", "write"),
    [
        ("imagenet-v2", lambda p: ts.write_folder(p, v2_files("top-images"))),
        ("imagenet-v2-top-images", lambda p: ts.write_tar(p / "v2.tar", v2_files("threshold0.7"))),
        ("cinic-10", lambda p: ts.write_folder(p, cinic_files()) / "valid"),
        ("cifar-10", lambda p: ts.write_folder(p, {"data_batch_1": b""}) / "data_batch_1"),
        ("cifar-10.2", lambda p: cifar_10_1(p) / "cifar10.1_v6_data.npy"),
    ],
)
def test_another_split_or_variant_of_the_same_size_is_refused(tmp_path, data, preset, write):
    path = write(data)
    if path.name == "data_batch_1":
        path.write_bytes(ts.cifar_pickle(OTHER))
    with pytest.raises(EffrobError, match="another split or variant"):
        ts.index(tmp_path, path=path, preset=preset, subset=True)


def test_cinic_drops_its_cifar_images_or_says_that_it_cannot(tmp_path, data, monkeypatch):
    small = presets()["cinic-10"].model_copy(update={"images": 13, "excluded": 2})
    monkeypatch.setitem(presets(), "cinic-10", small)
    path = ts.write_folder(data, cinic_files())
    assert sum(ts.index(tmp_path, path=path, preset="cinic-10").counts) == 11
    assert sum(ts.index(tmp_path, path=path, preset="cinic-10", exclude=[]).counts) == 13
    nameless = ts.write_npz(tmp_path / "cinic.npz", CIFAR + OTHER[:2])
    with pytest.raises(EffrobError, match="a copy that has the file names"):
        ts.index(tmp_path, path=nameless, preset="cinic-10")


def test_folders_numbered_by_devkit_id_are_refused(tmp_path, data):
    files = {f"{s.label + 1}/{i}.JPEG": s.content for i, s in enumerate(IMAGENET)}
    with pytest.raises(EffrobError, match="devkit's ids"):
        ts.index(tmp_path, path=ts.write_folder(data, files), classes="imagenet-1k")


def test_a_missing_image_does_not_shift_the_devkits_labels(tmp_path, data):
    path = ts.write_flat_with_devkit(data, IMAGENET, wnids())
    (path / "val/ILSVRC2012_val_00000001.JPEG").unlink()
    testset = ts.index(tmp_path, path=path, preset="imagenet-val", subset=True)
    assert ts.read_back(testset) == ts.expected(IMAGENET[1:])


def test_renamed_images_follow_the_devkit_only_when_all_are_there(tmp_path, data):
    ts.write_folder(data, {f"{i}.jpg": sample.content for i, sample in enumerate(IMAGENET)})
    with pytest.raises(EffrobError, match=r"have no labels.*devkit"):
        ts.index(tmp_path, path=data, classes="imagenet-1k")
    devkit = ts.write_folder(tmp_path, ts.devkit_files(IMAGENET, wnids())) / ts.DEVKIT
    settings = {"path": data, "classes": "imagenet-1k", "labels": devkit}
    assert ts.read_back(ts.index(tmp_path, **settings)) == ts.expected(IMAGENET)
    (data / "0.jpg").unlink()
    with pytest.raises(EffrobError, match=r"labels 9 images .* these 8"):
        ts.index(tmp_path, **settings)
    (devkit / "data/meta.mat").unlink()
    with pytest.raises(EffrobError, match=r"lacks meta\.mat"):
        ts.index(tmp_path, **settings)


def test_local_indices_are_not_read_as_imagenets(tmp_path, data):
    path = ts.write_clip_benchmark(data, RENDITIONS, names_of("imagenet-r"))
    with pytest.raises(EffrobError, match="own list of 200 classes"):
        ts.index(tmp_path, path=path, classes="imagenet-1k")


def test_english_names_in_another_order_are_refused(tmp_path, data):
    path = ts.write_clip_benchmark(data, IMAGENET, sorted(names_of("imagenet-1k")))
    with pytest.raises(EffrobError, match="in the source's order"):
        ts.index(tmp_path, path=path, classes="imagenet-1k")


def test_a_subset_of_classes_is_picked_from_imagenet_but_a_preset_is_strict(tmp_path, data):
    path = ts.write_folder(data, ts.class_tree(IMAGENET))
    inside = [sample for sample in IMAGENET if sample.name in wnids("imagenet-r")]
    for settings in ({}, {"preset": "imagenet-val", "subset": True}):
        testset = ts.index(tmp_path, path=path, classes="imagenet-r", **settings)
        assert ts.read_back(testset) == ts.expected(inside)
        assert f"Left out: {9 - len(inside)} images outside the 200 classes." in testset.notes
    with pytest.raises(EffrobError, match="Not among the 200"):
        ts.index(tmp_path, path=path, preset="imagenet-r", subset=True)
    with pytest.raises(EffrobError, match="Did you mean 'imagenet-r'"):
        ts.index(tmp_path, path=path, preset="imagenet_r")


def objectnet_mappings():
    """The lines are in an order of their own, as the real ones are."""
    lines = [", ".join(lemmas()[wnid]) for wnid in reversed(wnids())]
    labels = {"chair": "Chair", "squeegee": "Squeegee", "banana": "Banana"}
    described = {"Chair": "barber chair; folding chair; rocking chair, rocker", "Banana": "banana"}
    files = {
        "folder_to_objectnet_label.json": json.dumps(labels),
        "objectnet_to_imagenet_1k.json": json.dumps(described),
        "pytorch_to_imagenet_2012_id.json": json.dumps({i: 999 - i for i in range(1000)}),
        "imagenet_to_label_2012_v2": "\n".join(lines),
    }
    return {f"mappings/{name}": text.encode() for name, text in files.items()}


def bordered(label, name):
    image = Image.new("RGBA", (24, 20), "red")
    image.paste("blue", (2, 2, 22, 18))
    return ts.Sample(label, name, ts.encode(image))


@pytest.mark.parametrize("inside", ["", "objectnet-1.0", "objectnet-1.0/images", "shards"])
def test_objectnet_is_mapped_and_loses_its_border(tmp_path, data, inside):
    samples = [bordered(0, "banana"), bordered(1, "chair"), bordered(2, "squeegee")]
    files = ts.class_tree(samples, "images/") | objectnet_mappings()
    mappings = ts.write_folder(data / "objectnet-1.0", files) / "mappings"
    settings = {"path": data / inside, "preset": "objectnet"}
    if inside == "shards":
        ts.write_clip_benchmark(data / inside, samples[:2], ["banana", "chair"], shards=2)
        with pytest.raises(EffrobError, match=r"download the four files at https.*`mappings:`"):
            ts.index(tmp_path, **settings)
        settings["mappings"] = mappings
    with pytest.raises(EffrobError, match="holds 2 images, but ObjectNet has 18,574"):
        ts.index(tmp_path, **settings)
    testset = ts.index(tmp_path, **settings, subset=True)
    assert [c.name for c in testset.classes] == ["banana", "chair"]
    assert [wnids().index(wnid) for wnid in testset.classes[1].members] == [423, 559, 765]
    colours = [load().getcolors() for _, load in open_images(testset)]
    assert colours == [[(20 * 16, (0, 0, 255, 255))]] * 2
    assert ts.index(tmp_path, **settings, subset=True, border=0).digest != testset.digest


def test_a_family_name_lists_its_presets(tmp_path):
    with pytest.raises(
        EffrobError, match="Choose one of imagenet-val, imagenet-train, imagenet-v2"
    ):
        ts.index(tmp_path, path=tmp_path, preset="ImageNet")
