"""The same images, stored in every format, and the ways in which each format goes wrong."""

import io
import pickle
import shutil
import tarfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from effrob.data.formats import detect
from effrob.data.formats.listing import Entry, Format, Listing, Place
from effrob.data.images import open_images, read_labels
from effrob.spec.errors import EffrobError
from support import testsets as ts

# Twelve, so that folders sorted as text (0, 1, 10, 11, 2) would be mislabelled.
CLASSES = [f"class {letter}" for letter in "lkjihgfedcba"]
SAMPLES = ts.make_samples(CLASSES, [*range(12), 11, 3, 3])
TREE = ts.class_tree(SAMPLES)


def index(tmp_path, path, **settings):
    return ts.index(tmp_path, path=path, **{"classes": CLASSES, **settings})


def refused(tmp_path, path, message, **settings):
    with pytest.raises(EffrobError, match=message):
        index(tmp_path, path, **settings)


def state(folder):
    return {path: path.stat().st_mtime_ns for path in [folder, *folder.rglob("*")]}


@pytest.mark.parametrize("kind", ts.FORMATS)
def test_every_format_gives_the_same_pixels_and_labels(tmp_path, kind):
    path = ts.write_format(kind, tmp_path / "a set", SAMPLES, CLASSES)
    before = state(tmp_path / "a set")
    testset = index(tmp_path, path)
    assert ts.read_back(testset) == ts.expected(SAMPLES)
    assert testset.counts == (1, 1, 1, 3, 1, 1, 1, 1, 1, 1, 1, 2)
    ids, labels = read_labels(testset)
    assert ids == sorted(set(ids))
    assert labels.dtype == np.int32
    assert state(tmp_path / "a set") == before


@pytest.mark.parametrize("kind", ts.FORMATS)
def test_a_sample_of_every_format_loads_in_threads_after_a_move(tmp_path, kind):
    path = ts.write_format(kind, tmp_path / "old", SAMPLES, CLASSES)
    first = index(tmp_path, path, limit=5)
    shutil.move(tmp_path / "old", tmp_path / "new")
    moved = index(tmp_path, tmp_path / "new" / path.relative_to(tmp_path / "old"), limit=5)
    assert (moved.digest, moved.index) == (first.digest, first.index)
    _, labels = read_labels(moved)
    with ThreadPoolExecutor(4) as pool:
        images = [(row, pool.submit(load)) for row, load in open_images(moved)]
    found = {(CLASSES[labels[row]], image.result().tobytes()) for row, image in images}
    assert len(found) == 5
    assert found <= set(ts.expected(SAMPLES))


def test_a_folder_and_its_archives_share_a_digest(tmp_path):
    paths = [ts.write_format(k, tmp_path / k, SAMPLES, CLASSES) for k in ("folders", "tar", "zip")]
    assert len({index(tmp_path, path).digest for path in paths}) == 1


@pytest.mark.parametrize("write", [ts.write_folder, ts.write_tar, ts.write_zip])
def test_files_beside_the_images_are_passed_over(tmp_path, write):
    junk = [".DS_Store", "README", "README.txt", "class a/._1.png", "class a/Thumbs.db"]
    junk += ["__MACOSX/class a/1.png", "class a/.ipynb_checkpoints/1.png", "class b/README"]
    suffix = {ts.write_tar: ".tar", ts.write_zip: ".zip"}.get(write, "")
    path = write(tmp_path / f"set{suffix}", TREE | dict.fromkeys(junk, b"junk"))
    assert ts.read_back(index(tmp_path, path)) == ts.expected(SAMPLES)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("class a/photo.heic", "photo.heic is not an image"),
        ("clas a/1.png", "clas a. Did you mean 'class a'"),
        ("7/1.png", "Not among the 12 declared classes: 7"),
        ("loose.png", "no label for loose.png"),
    ],
)
def test_a_stray_is_refused_until_it_is_excluded(tmp_path, name, message):
    path = ts.write_folder(tmp_path / "set", TREE | {name: b"?"})
    refused(tmp_path, path, message)
    testset = index(tmp_path, path, exclude=[name])
    assert sum(testset.counts) == len(SAMPLES)
    assert testset.notes == (f"Left out: 1 images that match {name}.",)


def test_folder_names_may_differ_in_case_and_underscores(tmp_path):
    files = {name.replace("class ", "Class_"): content for name, content in TREE.items()}
    path = ts.write_folder(tmp_path / "set", files)
    assert ts.read_back(index(tmp_path, path)) == ts.expected(SAMPLES)


def test_classes_named_by_numbers_are_not_taken_for_positions(tmp_path):
    samples = ts.make_samples(["1", "2", "3"], [0, 1])
    path = ts.write_folder(tmp_path / "set", ts.class_tree(samples))
    assert index(tmp_path, path, classes=[1, 2, 3]).counts == (1, 1, 0)
    (path / "2").rename(path / "-1")
    refused(tmp_path, path, "declared classes: -1", classes=[1, 2, 3])


def test_severity_folders_are_not_taken_for_class_numbers(tmp_path):
    files = ts.class_tree(SAMPLES, "1/") | ts.class_tree(SAMPLES, "2/")
    refused(tmp_path, ts.write_folder(tmp_path / "fog", files), "both '1' and 'class a'")


def test_links_are_followed_and_bad_ones_named(tmp_path):
    real = ts.write_folder(tmp_path / "real", TREE)
    (path := tmp_path / "set").mkdir()
    for folder in real.iterdir():
        (path / folder.name).symlink_to(folder)
    assert ts.read_back(index(tmp_path, path)) == ts.expected(SAMPLES)
    (real / "class a/loop").symlink_to(path)
    refused(tmp_path, path, "loop links back")
    (real / "class a/loop").unlink()
    (real / "class a/gone.png").symlink_to(tmp_path / "gone")
    refused(tmp_path, path, "gone.png is a broken link")


@pytest.mark.parametrize("write", [ts.write_folder, ts.write_tar])
def test_split_chooses_among_folders(tmp_path, write):
    files = ts.class_tree(SAMPLES[:2], "train/") | ts.class_tree(SAMPLES, "test/")
    path = write(tmp_path / ("set.tar" if write is ts.write_tar else "set"), files)
    refused(tmp_path, path, "holds the splits test, train. Choose one")
    refused(tmp_path, path, "no split 'tset'. Did you mean 'test'", split="tset")
    assert ts.read_back(index(tmp_path, path, split="test")) == ts.expected(SAMPLES)


@pytest.mark.parametrize("compression", ["", "gz"])
def test_hard_links_in_a_tar_are_read_and_symbolic_ones_refused(tmp_path, compression):
    def write(kind):
        with tarfile.open(tmp_path / "set.tar", f"w:{compression}") as tar:
            first, link = tarfile.TarInfo("class l/1.png"), tarfile.TarInfo("class l/2.png")
            first.size, link.type, link.linkname = len(SAMPLES[0].content), kind, first.name
            tar.addfile(first, io.BytesIO(SAMPLES[0].content))
            tar.addfile(link)
        return tmp_path / "set.tar"

    assert ts.read_back(index(tmp_path, write(tarfile.LNKTYPE))) == ts.expected(SAMPLES[:1] * 2)
    refused(tmp_path, write(tarfile.SYMTYPE), "2.png in .* is a link")


@pytest.mark.parametrize("shift", [0, 100, 512, 1000])
def test_a_cut_tar_is_named_even_when_cut_between_members(tmp_path, shift):
    path = ts.write_tar(tmp_path / "set.tar", TREE)
    with tarfile.open(path) as tar:
        boundary = tar.getmembers()[5].offset
    path.write_bytes(path.read_bytes()[: boundary + shift])
    refused(tmp_path, path, "set.tar is cut short")


@pytest.mark.parametrize("filler", [b"\0", b"x"])
def test_a_tar_with_a_damaged_header_is_named(tmp_path, filler):
    path = ts.write_tar(tmp_path / "set.tar", TREE)
    with tarfile.open(path) as tar:
        at = tar.getmembers()[5].offset
    content = path.read_bytes()
    path.write_bytes(content[:at] + filler * 512 + content[at + 512 :])
    refused(tmp_path, path, "set.tar is cut short or damaged")


@pytest.mark.parametrize("kept", [0, 0.6])
@pytest.mark.parametrize(
    "kind", ["tar.gz", "tar.xz", "zip", "caption Parquet", "npz", "npy", "CIFAR pickle"]
)
def test_a_cut_file_is_named(tmp_path, kind, kept):
    path = ts.write_format(kind, tmp_path / "set", SAMPLES, CLASSES)
    file = path / "test_batch" if path.is_dir() else path
    file.write_bytes(file.read_bytes()[: int(file.stat().st_size * kept)])
    refused(tmp_path, path, file.name)


def test_a_zip_with_a_password_is_refused_with_the_remedy(tmp_path):
    path = ts.write_zip(tmp_path / "set.zip", TREE)
    content = bytearray(path.read_bytes())
    content[content.index(b"PK\x01\x02") + 8] |= 1
    path.write_bytes(content)
    refused(tmp_path, path, "has a password. Unzip it")


SHARDED = {
    "CLIP_benchmark": "test/{}.tar",
    "timm shards": "imagenet1k-validation-000{}.tar",
    "Hugging Face": "data/validation-0000{}-of-00003.parquet",
}


@pytest.mark.parametrize("number", range(3))
@pytest.mark.parametrize("kind", SHARDED)
def test_a_missing_or_cut_shard_is_named(tmp_path, kind, number):
    path = ts.write_format(kind, tmp_path / "set", SAMPLES, CLASSES)
    shard = path / SHARDED[kind].format(number)
    shard.write_bytes(shard.read_bytes()[:5000])
    refused(tmp_path, path, f"{shard.name} is .*cut short")
    shard.unlink()
    refused(tmp_path, path, f"lacks {shard.name}", subset=True)


@pytest.mark.parametrize("kind", SHARDED)
def test_one_shard_of_many_needs_subset(tmp_path, kind):
    shard = ts.write_format(kind, tmp_path / "set", SAMPLES, CLASSES) / SHARDED[kind].format(0)
    refused(tmp_path, shard, "one shard of 3")
    testset = index(tmp_path, shard, subset=True)
    assert ts.read_back(testset) == ts.expected(SAMPLES[:5])
    assert testset.notes == ("A subset: one shard of 3.",)


def test_split_chooses_among_shards(tmp_path):
    path = ts.write_hugging_face(tmp_path / "set", SAMPLES, CLASSES)
    refused(tmp_path, path, "no split 'test'", split="test")
    ts.write_hugging_face(path, [s._replace(label=-1) for s in SAMPLES], CLASSES, split="test")
    refused(tmp_path, path, "Choose one with `split:`")
    refused(tmp_path, path, "-1 marks an unlabelled image", split="test")
    assert ts.read_back(index(tmp_path, path, split="validation")) == ts.expected(SAMPLES)


def test_webdataset_members_are_never_unpickled_and_samples_must_be_whole(tmp_path):
    files = {"a.png": SAMPLES[0].content, "a.cls": b"0", "a.pyd": b"not a pickle"}
    assert sum(index(tmp_path, ts.write_tar(tmp_path / "set.tar", files)).counts) == 1
    for lone in ("b.png", "b.cls"):
        path = ts.write_tar(tmp_path / "set.tar", files | {lone: b"1"})
        refused(tmp_path, path, f"Sample b in .* but has {lone}")


def test_keys_may_restart_in_each_shard(tmp_path):
    for number, sample in enumerate(SAMPLES[:2]):
        files = {"0.png": sample.content, "0.cls": b"%d" % sample.label}
        ts.write_tar(tmp_path / f"set/{number}.tar", files)
    assert ts.read_back(index(tmp_path, tmp_path / "set")) == ts.expected(SAMPLES[:2])


def test_img2dataset_output_points_to_captions(tmp_path):
    files = {"000.jpg": SAMPLES[0].content, "000.txt": b"a cat", "000.json": b"{}"}
    ts.write_tar(tmp_path / "set/00000.tar", files)
    pq.write_table(pa.table({"caption": ["a cat"]}), tmp_path / "set/00000.parquet")
    refused(tmp_path, tmp_path / "set", "add `captions:`")


@pytest.mark.parametrize("write", [ts.write_hugging_face, ts.write_clip_benchmark])
def test_the_sources_own_class_names_decide_what_a_number_means(tmp_path, write):
    path = write(tmp_path / "set", SAMPLES, CLASSES)
    assert ts.read_back(index(tmp_path, path, classes=sorted(CLASSES))) == ts.expected(SAMPLES)
    refused(tmp_path, path, "class 0 is 'class l'", classes=["other", *sorted(CLASSES)[1:]])
    refused(tmp_path, path, "own list of 12 classes", classes="imagenet-1k")


def test_hugging_face_numbered_folders_sorted_as_text(tmp_path):
    names = sorted(map(str, range(12)))
    samples = [s._replace(label=names.index(str(s.label))) for s in SAMPLES]
    path = ts.write_hugging_face(tmp_path / "set", samples, names)
    assert ts.read_back(index(tmp_path, path)) == ts.expected(SAMPLES)


def test_parquet_ids_and_gaps(tmp_path):
    path = ts.write_caption_parquet(tmp_path / "set.parquet", SAMPLES[:2])
    assert read_labels(index(tmp_path, path))[0] == ["c0", "c1"]
    rows = pq.read_table(path).to_pylist()
    for change, message in [
        ({"id": "c0"}, "ids .* repeat"),
        ({"label": None}, "no label for c1"),
        ({"image": {"bytes": None}}, "row 1 holds no image"),
    ]:
        pq.write_table(pa.Table.from_pylist([rows[0], rows[1] | change]), path)
        refused(tmp_path, path, message)


def test_a_manifest_as_a_spreadsheet_saves_it(tmp_path):
    path = ts.write_manifest(tmp_path / "set.csv", SAMPLES)
    rows = [f"{s.label}.0; .\\images\\{i}.png\r\n;\r\n" for i, s in enumerate(SAMPLES)]
    path.write_text("My images\r\n\r\nDigit;File\r\n" + "".join(rows), encoding="utf-8-sig")
    refused(tmp_path, path, "needs a header row with the columns `path` and `label`")
    assert ts.read_back(index(tmp_path, path, label_column="digit")) == ts.expected(SAMPLES)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("images/0.png,class a", r"images/0.png twice"),
        ("images/99.png,class a", r"1 of the 16 images.*images/99.png"),
        (",class a", "line 17: the path is empty"),
    ],
)
def test_a_bad_manifest_row_is_named(tmp_path, row, message):
    path = ts.write_manifest(tmp_path / "set/set.csv", SAMPLES)
    path.write_text(path.read_text() + row)
    refused(tmp_path, path, message)
    refused(tmp_path, path.parent, message, labels=path)


def test_a_manifest_labels_an_archive(tmp_path):
    labels = ts.write_manifest(tmp_path / "set/set.csv", SAMPLES)
    files = {f"images/{i}.png": sample.content for i, sample in enumerate([*SAMPLES, SAMPLES[0]])}
    path = ts.write_zip(tmp_path / "set.zip", files)
    refused(tmp_path, path, "no label for 15.png", labels=labels)
    testset = index(tmp_path, path, labels=labels, subset=True)
    assert ts.read_back(testset) == ts.expected(SAMPLES)
    assert "Left out: 1 images that set.csv does not list." in testset.notes


@pytest.mark.parametrize(
    ("arrange", "restore"),
    [
        (lambda x: x[..., 0], lambda x: x[..., 0]),
        (lambda x: x[..., :1], lambda x: x[..., 0]),
        (lambda x: x.transpose(0, 3, 1, 2), lambda x: x),
    ],
)
def test_grey_and_channel_first_arrays(tmp_path, arrange, restore):
    images, labels = ts.arrays(SAMPLES)
    np.savez(tmp_path / "set.npz", images=arrange(images), labels=labels[:, None])
    found = [np.asarray(load()) for _, load in open_images(index(tmp_path, tmp_path / "set.npz"))]
    assert np.array_equal(found, restore(images))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x, y: {"images": x / 255, "labels": y}, "float64.*uint8"),
        (lambda x, y: {"images": x.reshape(15, -1), "labels": y}, r"shape \(15, 3072\)"),
        (lambda x, y: {"images": x, "labels": y[1:]}, r"15 images.*\(14,\)"),
        (lambda x, y: {"images": x, "labels": np.eye(12)[y]}, "one class number or name"),
        (lambda x, y: {"images": x, "labels": y + 1}, "count from 1"),
        (lambda x, y: {"images": x, "labels": y + 0.5}, "Not among"),
        (lambda x, y: {"images": x, "labels": y.astype(object)}, "pickles"),
        (lambda x, y: {"x": x, "y": y}, "no array named 'images', only x, y"),
    ],
)
def test_doubtful_arrays_are_refused(tmp_path, change, message):
    np.savez(tmp_path / "set.npz", **change(*ts.arrays(SAMPLES)))
    refused(tmp_path, tmp_path / "set.npz", message)


def test_label_names_in_an_npz(tmp_path):
    path = ts.write_npz(tmp_path / "set.npz", SAMPLES, label_names=CLASSES)
    assert ts.read_back(index(tmp_path, path, classes=sorted(CLASSES))) == ts.expected(SAMPLES)
    ts.write_npz(path, SAMPLES, label_names=np.array(CLASSES, dtype=object))
    assert ts.read_back(index(tmp_path, path)) == ts.expected(SAMPLES)
    ts.write_npz(path, SAMPLES, label_names=[sample.name for sample in SAMPLES[::-1]])
    refused(tmp_path, path, "own list of 15 classes")


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_cifar_batches_that_python_3_wrote(tmp_path, protocol):
    ts.write_folder(tmp_path, {"test_batch": ts.cifar_pickle(SAMPLES, protocol)})
    assert ts.read_back(index(tmp_path, tmp_path / "test_batch")) == ts.expected(SAMPLES)


def test_a_cifar_pickle_runs_no_code(tmp_path):
    class Touches:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    (tmp_path / "test_batch").write_bytes(pickle.dumps({b"data": Touches()}))
    refused(tmp_path, tmp_path / "test_batch", "asks to run .*open")
    assert not (tmp_path / "ran").exists()


def test_what_is_no_test_set_is_refused(tmp_path):
    (tmp_path / "empty").mkdir()
    refused(tmp_path, tmp_path / "empty", "holds no images")
    refused(tmp_path, tmp_path / "emtpy", "Did you mean 'empty'")
    refused(tmp_path, ts.write_folder(tmp_path, {"set.7z": b""}) / "set.7z", "no known format")
    refused(tmp_path, ts.write_tar(tmp_path / "set.tar", {"README": b""}), "holds no images")
    refused(tmp_path, tmp_path / "empty", "add `preset:`, or `classes:`", classes=None)


def test_a_format_is_a_reader_a_fetcher_and_its_registration(tmp_path):
    """Here, a line of hexadecimal for each image."""

    def read(source):
        if source.root.suffix != ".hex":
            return None
        labels = [line.split()[0] for line in source.root.read_text().splitlines()]
        places = (Place("hex", str(source.root), offset=row) for row in range(len(labels)))
        return Listing([Entry(str(at.offset), labels[at.offset], at) for at in places])

    def fetch(path, places):
        lines = path.read_text().splitlines()
        return (partial(bytes.fromhex, lines[at.offset].split()[1]) for at in places)

    samples = ts.make_samples(["cat", "dog"], [1, 0, 1], size=4)
    (path := tmp_path / "set.hex").write_text(
        "".join(f"{s.name} {s.content.hex()}\n" for s in samples)
    )
    detect.FORMATS.append(Format("hexadecimal lines", read, {"hex": fetch}))
    try:
        indexed = ts.index(tmp_path, path=path, classes=["cat", "dog"])
        assert ts.read_back(indexed) == ts.expected(samples)
    finally:
        detect.FORMATS.pop()
