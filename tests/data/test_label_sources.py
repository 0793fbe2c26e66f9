"""Labels and splits that come from a table or a list, named in the config or lying nearby."""

import json
import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from effrob.data.examples import read_examples
from effrob.data.images import open_images, read_labels
from effrob.data.index import source_ids
from effrob.spec.errors import EffrobError
from support import testsets as ts

CLASSES = ["tiger", "tiger shark", "ant"]
SAMPLES = ts.make_samples(CLASSES, [0, 1, 2, 2, 1, 0], size=4)
FLAT = {f"{i}.png": sample.content for i, sample in enumerate(SAMPLES)}
TREE = ts.class_tree(SAMPLES)
PARTS = {f"{i // 2:03}/{i}.png": sample.content for i, sample in enumerate(SAMPLES)}
SPLITS = ["test"] * 3 + ["train"] * 3


@pytest.fixture(autouse=True)
def _in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def index(path, **settings):
    return ts.index(path.parent, path=path, **{"classes": CLASSES, **settings})


def reads(path, samples=SAMPLES, **settings):
    testset = index(path, **settings)
    assert ts.read_back(testset) == ts.expected(samples)
    return testset


def refused(path, message, **settings):
    with pytest.raises(EffrobError, match=message):
        index(path, **settings)


def table(suffix, **columns):
    rows = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    if suffix == "parquet":
        pq.write_table(pa.Table.from_pylist(rows), sink := pa.BufferOutputStream())
        return sink.getvalue().to_pybytes()
    lines = [",".join(map(str, row)) for row in (columns, *(row.values() for row in rows))]
    return "\n".join(map(json.dumps, rows) if suffix == "jsonl" else lines).encode()


def lines(form):
    return "".join(form.format(i=i, **s._asdict()) + "\n" for i, s in enumerate(SAMPLES))


@pytest.mark.parametrize(
    ("name", "text", "settings"),
    [
        ("val.txt", lines("{i}.png {label}"), {}),
        ("val.txt", "# image label\r\n\r\n" + lines("  ./{i}.png   {label} \r"), {}),
        ("val.txt", lines("/{i}.png {name}"), {}),
        ("val.txt", lines("{i}.png {name} 0 32 44 62"), {}),
        ("val.txt", lines("{i} {name}"), {}),
        ("val.txt", lines("set/{i}.png\t{name}\t0\t32\t44\t62"), {}),
        ("val.txt", "path label\n" + lines("{i}.png {label}"), {}),
        ("val.txt", lines("{label} {i}.png"), {}),
        ("val.txt", lines("{i}.png 2 {label}"), {"label_column": 3}),
        ("val.lst", lines("{i}\t{label}.000000\t{i}.png"), {}),
        ("val.txt", lines("{i}.png {label:.18e}"), {}),
        ("val.txt", lines("{i}.png\t1{label}\t{name}"), {}),
        ("val.csv", lines("{i}.png, {name}"), {}),
        ("val.csv", "path,label,class_name\n" + lines("{i}.png,1{label},{name}"), {}),
        ("val.csv", "path,label,class_name\n" + lines("{i}.png,{label},ant"), {}),
        ("val.csv", lines('"{i}.png";{label}'), {}),
        ("val.csv", "id,label\n" + lines("{i},{label}"), {}),
    ],
)
def test_a_list_as_datasets_ship_them(tmp_path, name, text, settings):
    (tmp_path / name).write_text(text)
    reads(ts.write_folder(tmp_path / "set", FLAT), labels=name, **settings)


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        (lines("{i}.png {label}") + "6.png 0 2\n", {}, "line 7 has 3 columns, but line 1 has 2"),
        (lines("{i}.png 0 1 0"), {}, "several columns of 0 and 1"),
        (lines("{i}.png {label}"), {"label_column": "y"}, "`label_column` is a number"),
        (lines("{i}.png"), {}, "no label for 0.png"),
        (lines("{i}.png {label}")[:-8], {}, "no label for 5.png.*`subset: true`"),
        ("", {}, "needs a header row"),
        (lines("{i}.png 1 {label}"), {}, "has 1 beside every image"),
        (lines("{label}"), {}, "has numbers and no images"),
    ],
)
def test_a_doubtful_list_is_refused(tmp_path, text, settings, message):
    (tmp_path / "val.txt").write_text(text)
    refused(ts.write_folder(tmp_path / "set", FLAT), message, labels="val.txt", **settings)


@pytest.mark.parametrize("number", ["", " {}"])
def test_a_lists_class_folders_outrank_its_own_numbering(tmp_path, number):
    path = ts.write_folder(tmp_path / "set", TREE)
    listed = (n + number.format(3 - s.label) for n, s in zip(TREE, SAMPLES[:4], strict=False))
    (path / "test.txt").write_text("\n".join(listed))
    reads(path / "test.txt", SAMPLES[:4])
    reads(path, SAMPLES[:4], labels=path / "test.txt", subset=True)
    assert reads(path).notes == ("Every image in the folders is used, whatever test.txt may list.",)


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
@pytest.mark.parametrize("write", [ts.write_folder, ts.write_zip])
def test_hugging_faces_metadata_outranks_folders(tmp_path, write, suffix):
    metadata = table(suffix, file_name=PARTS, label=[s.label for s in SAMPLES])
    files = {f"test/{name}": c for name, c in (PARTS | {f"metadata.{suffix}": metadata}).items()}
    path = write(tmp_path / ("set.zip" if write is ts.write_zip else "set"), files)
    assert reads(path).notes == (f"The labels are those of metadata.{suffix}.",)
    assert index(path, exclude=["metadata.*"]).counts == (2, 2, 2)
    assert read_labels(index(path, exclude=["metadata.*"]))[1].tolist() == [0, 0, 1, 1, 2, 2]


def test_metadata_above_a_split_or_in_each_is_found_and_splits_are_not_mixed(tmp_path):
    names = [f"{split}/{name}" for split, name in zip(SPLITS, PARTS, strict=True)]
    path = ts.write_folder(tmp_path / "set", dict(zip(names, PARTS.values(), strict=True)))
    assert index(path, split="test").counts == (2, 1, 0)
    (path / "metadata.csv").write_bytes(
        table("csv", file_name=names, label=[s.name for s in SAMPLES])
    )
    refused(path, "holds the splits test, train")
    reads(path, SAMPLES[:3], split="test")
    reads(path / "train", SAMPLES[3:])


@pytest.mark.parametrize("name", ["metadata.csv", "labels.csv"])
@pytest.mark.parametrize(
    "columns",
    [
        {"label": [s.name for s in SAMPLES]},
        {"label": [3 - s.label for s in SAMPLES]},
        {"label": [2 - s.label for s in SAMPLES]},
        {"label": list("abcdef")},
        {"text": list("abcdef"), "split": ["test"] * 6},
    ],
)
def test_a_table_that_does_not_contradict_class_folders_changes_nothing(tmp_path, name, columns):
    plain = index(ts.write_folder(tmp_path / "plain", TREE))
    path = ts.write_folder(tmp_path / "set", TREE | {name: table("csv", path=TREE, **columns)})
    assert (index(path).digest, index(path).notes) == (plain.digest, ())


def test_another_table_that_contradicts_the_folders_is_neither_used_nor_ignored(tmp_path):
    path = ts.write_folder(tmp_path / "set", TREE)
    reads(path)
    (path / "fixed.csv").write_bytes(table("csv", file=TREE, label=[0, 1, 2, 2, 1, 1]))
    refused(path, r"fixed\.csv gives .* other labels.*`labels:`.*`exclude: \[fixed\.csv\]`")
    reads(path, exclude=["fixed.csv"])
    assert index(path, labels=path / "fixed.csv").counts == (1, 3, 2)


def test_an_image_that_a_table_of_splits_lacks_is_not_taken_for_the_chosen_one(tmp_path):
    listed = table("csv", path=list(TREE)[:3], split=SPLITS[:3])
    path = ts.write_folder(tmp_path / "set", TREE | {"splits.csv": listed})
    refused(path, r"splits\.csv gives no split for ant/3\.png", split="test")


def test_damaged_metadata_is_refused_by_line(tmp_path):
    path = ts.write_folder(tmp_path / "set", TREE | {"metadata.jsonl": b'{"file_name": "a"}\n{'})
    refused(path, r"metadata\.jsonl, line 2 is not a JSON object")


def _with_splits(kind, folder):
    labels = [sample.label for sample in SAMPLES]
    rows = table("csv", filename=FLAT, label=labels, Split=SPLITS)
    if kind == "Arrow":
        return ts.write_arrow(folder, SAMPLES, CLASSES, split=SPLITS), {}
    if kind == "Parquet":
        images = table("parquet", image=FLAT.values(), label=labels, split=SPLITS)
        return ts.write_folder(folder, {"all.parquet": images}), {}
    if kind == "npz":
        return ts.write_npz(folder.with_suffix(".npz"), SAMPLES, split=SPLITS), {}
    if kind == "beside class folders":
        flags = table("csv", path=TREE, is_train=[split == "train" for split in SPLITS])
        return ts.write_folder(folder, TREE | {"info.csv": flags}), {}
    ts.write_folder(folder, FLAT | {"all.csv": rows})
    return (
        (folder / "all.csv", {}) if kind == "manifest" else (folder, {"labels": folder / "all.csv"})
    )


@pytest.mark.parametrize(
    "kind", ["labels", "manifest", "beside class folders", "Parquet", "Arrow", "npz"]
)
def test_a_column_of_splits_is_never_ignored(tmp_path, kind):
    path, settings = _with_splits(kind, tmp_path / "set")
    refused(path, r"holds the splits test \(3\), train \(3\)\. Choose one", **settings)
    refused(path, "has no split 'val', only test", split="val", **settings)
    reads(path, SAMPLES[:3], split="test", **settings)
    reads(path, split="all", **settings)


def test_other_splits_images_need_not_be_there_and_a_slip_is_named(tmp_path):
    path, settings = _with_splits("labels", tmp_path / "set")
    for number in (3, 4, 5):
        (path / f"{number}.png").unlink()
    reads(path, SAMPLES[:3], split="test", **settings)
    reads(path, SAMPLES[:3], **settings)
    refused(path, "lacks 3 of the 3 images", split="train", **settings)
    settings["labels"].write_text(settings["labels"].read_text().replace("test", "Test.", 1))
    refused(path, r"spells the split 'test' as 'test\.' too", split="test", **settings)


def test_accents_match_however_they_are_stored(tmp_path):
    path = ts.write_folder(tmp_path / "set", {"cafe\u0301/e\u0301.png": SAMPLES[0].content})
    assert index(path, classes=["café"]).counts == (1,)
    (path / "all.csv").write_text("path,label\ncafé/é.png,café\n")
    for settings in ({"path": path, "labels": path / "all.csv"}, {"path": path / "all.csv"}):
        assert index(**settings, classes=["café"]).counts == (1,)


def test_a_saved_dataset_dict(tmp_path):
    ts.write_arrow(tmp_path / "set/train", SAMPLES[3:], CLASSES)
    test = ts.write_arrow(tmp_path / "set/test", SAMPLES[:3], CLASSES, shards=1)
    (test / "cache-0a1b.arrow").write_bytes(b"")
    refused(test.parent, "Choose one with `split:`")
    reads(test.parent, SAMPLES[:3], split="test", classes=sorted(CLASSES))
    shard = test / "data-00000-of-00001.arrow"
    whole = shard.read_bytes()
    for kept in (0, len(whole) // 2, len(whole) - 8):
        shard.write_bytes(whole[:kept])
        refused(test, f"{shard.name} is .*cut short")
    (tmp_path / "set/train/data-00001-of-00002.arrow").unlink()
    refused(tmp_path / "set/train", r"lacks data-00001-of-00002\.arrow")


def test_captions_are_a_training_sets_alone(tmp_path):
    path = ts.write_folder(tmp_path / "set", TREE)
    entries = {"a": {"path": path, "classes": CLASSES}}
    plain = ts.image_sets(testsets=entries).testset("a")
    (path / "metadata.csv").write_bytes(table("csv", file_name=TREE, text=TREE))
    sets = ts.image_sets(trainsets=entries, testsets=entries)
    assert all(example.caption == example.id for example in read_examples(sets.trainset("a")))
    assert sets.testset("a").digest == plain.digest != sets.trainset("a").digest


IDS, LABELS = ["007", "b", "a/../c", "d"], [2, 0, 1, 0]


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl", "npz", "txt"])
def test_labels_alone(tmp_path, suffix):
    file = tmp_path / f"labels.{suffix}"
    if suffix == "npz":
        np.savez(file, ids=IDS, labels=LABELS, top1=np.zeros((5, 4)))
    elif suffix == "txt":
        file.write_text("".join(f"{i} {label}\n" for i, label in zip(IDS, LABELS, strict=True)))
    else:
        file.write_bytes(table(suffix, id=IDS, label=LABELS))
    testset = ts.index(tmp_path, labels=file, classes=CLASSES)
    ids, labels = read_labels(testset)
    assert (ids, labels.tolist()) == (["007", "a/../c", "b", "d"], [2, 1, 0, 0])
    assert source_ids(ts.index(tmp_path, labels=file, classes=CLASSES, limit=1).spec) == list(IDS)
    with pytest.raises(EffrobError, match="holds labels alone"):
        next(open_images(testset))


@pytest.mark.parametrize(
    ("text", "section", "settings", "message"),
    [
        ("id,label\na,0\na,1", "testsets", {}, "lists a twice"),
        ("id,label\n,0", "testsets", {}, "line 2: the id is empty"),
        ("id,label\na,", "testsets", {}, "no label for a"),
        ("id,label\na,0", "testsets", {"border": 2}, "labels alone cannot have `border`"),
        ("id,label\na,0", "trainsets", {}, "a training set needs images"),
    ],
)
def test_bad_labels_alone(tmp_path, text, section, settings, message):
    (tmp_path / "labels.csv").write_text(text)
    entry = {"labels": "labels.csv", "classes": CLASSES, **settings}
    with pytest.raises(EffrobError, match=message):
        ts.image_sets(**{section: {"a": entry}}).testset("a")


@pytest.mark.parametrize("witness", ["the images' folders", "classes.txt"])
def test_numbers_in_another_order_than_the_classes_are_not_passed_in_silence(tmp_path, witness):
    images = FLAT if witness == "classes.txt" else TREE
    rows = table("csv", path=images, label=[sample.label for sample in SAMPLES])
    path = ts.write_folder(tmp_path / "set", images | {"all.csv": rows}) / "all.csv"
    if witness == "classes.txt":
        assert index(path, classes=sorted(CLASSES)).notes == ()
        path.with_name(witness).write_text("\n".join(CLASSES))
    assert reads(path).notes == ()
    (note,) = index(path, classes=sorted(CLASSES)).notes
    assert note.startswith(f"Label 0 is read as 'ant', but by {witness} it is 'tiger'.")


@pytest.mark.parametrize("stray", ["n/a", "1.5", "1.5e+00"])
def test_the_one_label_that_is_no_number_is_the_one_named(tmp_path, stray):
    labels = table("csv", path=FLAT, label=[0, 1, 2, 2, 1, stray])
    path = ts.write_folder(tmp_path / "set", FLAT | {"all.csv": labels}) / "all.csv"
    refused(path, f"declared classes: {re.escape(stray)}\\. ")


def test_lists_of_splits_that_are_not_followed_are_noted(tmp_path):
    files = ts.class_tree(SAMPLES, "images/") | {"meta/test.txt": b"tiger/0", "meta/ids.txt": b""}
    path = ts.write_folder(tmp_path / "food", files)
    assert reads(path).notes == ("Every image in the folders is used, whatever test.txt may list.",)
    listed = reads(path, SAMPLES[:1], labels=path / "meta/test.txt", subset=True)
    assert listed.notes[0] == "Left out: 5 images that test.txt does not list."


def test_a_pattern_that_leaves_nothing_out_is_noted(tmp_path):
    path = ts.write_folder(tmp_path / "set", TREE)
    assert reads(path, exclude=["ants", "old.csv"]).notes == (
        "`exclude` has 'ants', which matches no image. An id looks like ant/2.png.",
    )
    assert index(path, exclude=["tiger"]).counts == (0, 2, 2)


def test_labels_count_from_1_only_where_their_class_file_does(tmp_path):
    numbered = {f"{s.label + 1}/{i}.png": s.content for i, s in enumerate(SAMPLES)}
    path = ts.write_folder(tmp_path / "flowers", numbered)
    refused(path, "count from 1. Give `classes` as a file")
    (note,) = index(path, classes=[*CLASSES, "bee"]).notes
    assert note == "No image is of the first class, 'tiger'. Check that the labels count from 0."
    (file := tmp_path / "names.json").write_text(json.dumps(dict(enumerate(CLASSES, start=1))))
    assert reads(path, classes=str(file)).notes == ()
    reads(ts.write_npz(tmp_path / "from-0.npz", SAMPLES), classes=str(file))


def test_folders_of_splits_within_the_classes_are_noted(tmp_path):
    names = zip(SPLITS, TREE.items(), strict=True)
    within = {n.replace("/", f"/{s}/"): image for s, (n, image) in names}
    path = ts.write_folder(tmp_path / "within", within)
    assert reads(path).notes == (
        "The folders test, train within the classes are all used, as one set.",
    )
    assert len(reads(path, SAMPLES[:3], exclude=["*/train/*"]).notes) == 1


def test_a_tar_for_each_class_reads_as_its_unpacked_folders(tmp_path):
    (tmp_path / "tars").mkdir()
    for name in CLASSES:
        own = {n.partition("/")[2]: image for n, image in TREE.items() if n.startswith(f"{name}/")}
        ts.write_tar(tmp_path / "tars" / f"{name}.tar", own)
    unpacked = ts.write_folder(tmp_path / "folders", TREE)
    assert reads(tmp_path / "tars").digest == index(unpacked).digest
    nested = {file.name: file.read_bytes() for file in (tmp_path / "tars").iterdir()}
    refused(ts.write_tar(tmp_path / "all.tar", nested), "holds no images, .* Unpack it")


def test_classes_can_be_the_folders_in_image_folders_order(tmp_path):
    files = ts.class_tree(SAMPLES, "test/") | {"test/old/0.png": b"", "test/.cache/0.png": b""}
    path = ts.write_folder(tmp_path / "set", files | {"train/ant/0.png": b""})
    refused(path, "a folder for each class in .*, which has test, train", classes="folders")
    testset = reads(path, classes="folders", split="test", exclude=["old"])
    assert [c.name for c in testset.classes] == sorted(CLASSES)
    digits = ts.make_samples(["2", "10", "1"], [0, 1, 2], size=4)
    path = ts.write_folder(tmp_path / "digits", ts.class_tree(digits))
    assert [c.name for c in reads(path, digits, classes="folders").classes] == ["1", "10", "2"]


@pytest.mark.parametrize("odd", ["", "tigre", "ant"])
def test_one_odd_name_does_not_hide_what_the_numbers_stand_for(tmp_path, odd):
    names = [odd, *(sample.name for sample in SAMPLES[1:])]
    rows = table("csv", path=FLAT, label=[2 - s.label for s in SAMPLES], class_name=names)
    reads(ts.write_folder(tmp_path / "set", FLAT | {"all.csv": rows}) / "all.csv")


@pytest.mark.parametrize(("last", "message"), [(-1, "other labels"), ("0,0", "line 7: 3 cells")])
def test_one_odd_row_does_not_hide_a_table_that_contradicts_the_folders(tmp_path, last, message):
    rows = table("csv", file=TREE, label=[0, 1, 2, 1, 1, last])
    refused(ts.write_folder(tmp_path / "set", TREE | {"fixed.csv": rows}), message)


def test_a_flag_for_the_split_that_one_gap_turned_into_floats(tmp_path):
    flags = ["", 0.0, 0.0, 1.0, 1.0, 1.0]
    path = ts.write_folder(tmp_path / "set", TREE)
    (path / "info.csv").write_bytes(table("csv", path=TREE, is_train=flags))
    reads(path, SAMPLES[:3], split="test")
    (path / "info.csv").write_bytes(table("csv", path=TREE, is_train=["?", *flags[1:]]))
    refused(path, r"`is_train` holds '\?'", split="test")


@pytest.mark.parametrize("keys", [("{}_images", "{}_labels"), ("x_{}", "y_{}")])
def test_one_npz_with_arrays_for_each_split(tmp_path, keys):
    whole, arrays = np.load(ts.write_npz(tmp_path / "plain.npz", SAMPLES)), {}
    for split, rows in (("train", slice(0, 2)), ("test", slice(2, 6))):
        arrays[keys[0].format(split)] = whole["images"][rows]
        arrays[keys[1].format(split)] = whole["labels"][rows, None]
    np.savez(path := tmp_path / "set.npz", **arrays)
    refused(path, r"holds the splits train \(2\), test \(4\)\. Choose one")
    assert read_labels(reads(path, SAMPLES[2:], split="test"))[0][0] == "00000000"
    reads(path, split="all")


def test_a_list_of_wnids_picks_its_classes_from_imagenets_folders(tmp_path):
    wnids = ["n01440764", "n01443537", "n01484850"]
    path = ts.write_folder(tmp_path / "set", ts.class_tree(ts.make_samples(wnids, [0, 1, 2, 2])))
    testset = index(path, classes=[wnids[2], wnids[0]])
    assert testset.counts == (2, 1)
    assert testset.notes == ("Left out: 1 images outside the 2 classes.",)
    (path / wnids[1]).rename(path / "fish")
    refused(path, "declared classes: fish", classes=wnids)


@pytest.mark.parametrize(("factor", "bits"), [(4, 10), (16, 12), (257, None)])
def test_16_bit_files_that_use_fewer_bits_are_noted(tmp_path, factor, bits):
    scan = np.arange(256, dtype=np.uint16).reshape(16, 16) * factor
    scan[0, 0] = 65535  # a hot pixel
    files = {f"ant/{i}.png": ts.encode(Image.fromarray(np.roll(scan, i))) for i in range(3)}
    files["ant/full.png"] = ts.encode(Image.fromarray(scan | 0xFF00))
    notes = index(ts.write_folder(tmp_path / "set", files)).notes
    assert re.findall(r"4 images have 16 bits, .* about (\d+)", str(notes)) == [str(bits)] * bool(
        bits
    )
