"""Training sets: the holdout, what is left out of them, and what a trainer is given."""

import shutil
import tempfile
from collections import Counter
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, reject
from hypothesis import strategies as st
from PIL import Image

from effrob.data.examples import image_files, read_examples
from effrob.data.holdout import split
from effrob.data.indexfile import Index
from effrob.spec import paths
from effrob.spec.errors import EffrobError
from effrob.spec.files import read_record, write_record
from support import testsets as ts
from support.testsets import image_sets

CLASSES = ["cat", "dog"]
SAMPLES = ts.make_samples(CLASSES, [0] * 10 + [1] * 4)
TINY = [sample.content for sample in ts.make_samples(CLASSES, [0] * 12, size=2)]


@pytest.fixture(autouse=True)
def _in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def folder(name, samples=SAMPLES, **more):
    ts.write_folder(Path(name), ts.class_tree(samples))
    return {"path": name, "classes": CLASSES, **more}


def numbered(labels):
    return Index([], labels, [b"%d" % row for row in range(len(labels))], [], 0)


def contents(indexed):
    return [Path(example.path).read_bytes() for example in read_examples(indexed)]


@pytest.mark.parametrize("kind", ts.FORMATS)
def test_a_holdout_divides_every_format_by_class(tmp_path, kind):
    path = ts.write_format(kind, tmp_path / "set", SAMPLES, CLASSES)
    sets = image_sets(trainsets={"a": {"path": path, "classes": CLASSES, "holdout": 0.3}})
    train, test = sets.trainset("a"), sets.testset("a")
    assert (train.counts, test.counts) == ((7, 3), (3, 1))
    assert sorted(ts.read_back(train) + ts.read_back(test)) == ts.expected(SAMPLES)
    assert test.holdout == "Held out from training: 4 of 14 images (holdout: 0.3, seed: 0)."

    examples = read_examples(train)
    files = image_files(train, range(10), tmp_path / "files")
    written = [
        (CLASSES[example.label], Image.open(file).tobytes())
        for example, file in zip(examples, files, strict=True)
    ]
    assert sorted(written) == ts.read_back(train)


def test_the_split_follows_the_seed_and_not_the_names():
    def held_out(entry):
        return sorted(contents(image_sets(trainsets={"a": entry}).testset("a")))

    first = held_out(folder("one", holdout=0.5))
    assert held_out(folder("two", SAMPLES[::-1], holdout=0.5)) == first
    assert held_out(folder("one", holdout=0.5, seed=1)) != first


@given(st.lists(st.integers(0, 4), max_size=80), st.floats(0.01, 0.99), st.integers(-9, 9))
def test_each_class_gives_its_share_when_images_are_distinct(labels, share, seed):
    sides = split(numbered(labels), share, seed, {})
    taken = Counter(label for row, label in enumerate(labels) if sides[b"%d" % row])
    assert all(abs(taken[label] - share * n) <= 0.5 for label, n in Counter(labels).items())


@given(st.lists(st.integers(0, 4), max_size=80), st.integers(0, 80), st.floats(0.01, 0.99))
def test_added_images_move_no_other_and_keep_each_class_at_its_share(labels, first, share):
    before = split(numbered(labels[:first]), share, 0, {})
    sides = split(numbered(labels), share, 0, before)
    assert before.items() <= sides.items()
    taken = Counter(label for row, label in enumerate(labels) if sides[b"%d" % row])
    assert all(abs(taken[label] - share * n) <= 0.5 for label, n in Counter(labels).items())


def sides_of(samples, name="a", **more):
    shutil.rmtree("a", ignore_errors=True)
    sets = image_sets(trainsets={name: folder("a", samples, holdout=0.3, **more)})
    return sets.trainset(name), sets.testset(name)


def corrected(samples, images):
    """Those images of cats, moved to the dogs' folder."""
    return [ts.Sample(1, "dog", s.content) if s.content in images else s for s in samples]


def test_corrected_labels_of_held_out_images_leave_the_training_side_as_it_was():
    train, test = sides_of(SAMPLES)
    held_out = contents(test)
    new_train, new_test = sides_of(corrected(SAMPLES, held_out[:2]))
    assert new_train.digest == train.digest
    assert (new_test.images, new_test.counts) == (test.images, (1, 3))
    assert "where they were first put. A new split would move" in new_test.holdout
    assert not new_test.notes

    emptied = sides_of(corrected(SAMPLES, held_out))[1]
    assert "No image is left to test on in cat (of 7)." in emptied.holdout
    assert emptied.images == test.images


def test_sides_outlast_a_new_name_a_lost_index_and_an_images_absence():
    held_out = set(contents(sides_of(SAMPLES)[1]))
    edited = corrected(SAMPLES, sorted(held_out & {s.content for s in SAMPLES[:10]})[:2])
    sides_of([sample for sample in edited if sample.content != min(held_out)])
    shutil.rmtree("results/index")
    assert set(contents(sides_of(edited, name="b")[1])) == held_out
    assert set(contents(sides_of(edited, name="b", seed=1)[1])) != held_out

    shutil.rmtree(paths.HOLDOUTS)
    anew = sides_of(edited, name="b")[1]
    assert anew.counts == (2, 2)
    assert "A new split would move" not in anew.holdout


def test_labels_corrected_along_with_an_upgrade_keep_the_earlier_releases_split():
    held_out = contents(sides_of(SAMPLES)[1])
    shutil.rmtree(paths.HOLDOUTS)
    for memo in Path("results/index").glob("*.json"):
        write_record(memo, {k: value for k, value in read_record(memo).items() if k != "images"})
    assert set(contents(sides_of(corrected(SAMPLES, held_out[:2]))[1])) == set(held_out)


def test_a_damaged_record_of_sides_is_refused():
    sides_of(SAMPLES)
    (record,) = paths.HOLDOUTS.rglob("*.json")
    record.write_text(record.read_text().replace('"trained_on": [', '"trained_on": ["00",'))
    with pytest.raises(EffrobError, match=r"a\.json is damaged.*Delete it to split the set anew"):
        sides_of(SAMPLES)


_PICKS = st.lists(st.tuples(st.integers(0, 1), st.sampled_from(TINY)), min_size=8, max_size=20)


@pytest.mark.slow
@given(_PICKS, _PICKS, _PICKS, st.sampled_from([0.2, 0.35, 0.5]), st.integers(0, 99))
def test_no_held_out_image_nor_a_copy_is_in_any_training_set(a, b, c, share, seed):
    """Twelve pictures, repeated within and across the sets, and under both labels."""
    with tempfile.TemporaryDirectory() as project, chdir(project):
        entries = {
            name: folder(name, [ts.Sample(n, CLASSES[n], image) for n, image in picks], seed=seed)
            for name, picks in (("a", a), ("b", b), ("c", c))
        }
        entries["a"]["holdout"] = entries["b"]["holdout"] = share
        sets = image_sets(trainsets=entries)
        try:
            held_out = {*contents(sets.testset("a")), *contents(sets.testset("b"))}
            trained = {name: contents(sets.trainset(name)) for name in entries}
        except EffrobError as error:
            assert "leaves no image" in str(error) or "none is left" in str(error)  # noqa: PT017
            reject()
    for name, picks in (("a", a), ("b", b), ("c", c)):
        assert sorted(trained[name]) == sorted(image for _, image in picks if image not in held_out)


@pytest.mark.parametrize(
    ("holdout", "message"),
    [
        (0.1, r"holdout: 0.1 leaves no image to test on in dog \(of 4\)\. Raise"),
        (0.9, r"leaves no image to train on in dog \(of 4\)\. Lower"),
        (0, "trainsets.a.holdout: Input should be greater than 0"),
        (30, "trainsets.a.holdout: Input should be less than 1"),
    ],
)
def test_a_bad_holdout_is_refused_by_name(holdout, message):
    with pytest.raises(EffrobError, match=message):
        image_sets(trainsets={"a": folder("a", holdout=holdout)}).trainset("a")


def test_a_name_is_shared_only_without_a_holdout():
    with pytest.raises(EffrobError, match="`holdout` makes a test set 'a', but `testsets` has one"):
        image_sets(trainsets={"a": folder("a", holdout=0.3)}, testsets={"a": folder("a")})
    sets = image_sets(
        trainsets={"a": folder("a", without=["a"])}, testsets={"a": folder("b", SAMPLES[8:11])}
    )
    assert (sets.trainset("a").counts, sets.testset("a").counts) == ((8, 3), (2, 1))


def test_without_leaves_out_identical_images_and_nothing_else():
    other = ts.make_samples(CLASSES, [0, 1], seed=1)
    entries = {"t": folder("t", [*SAMPLES[:2], *other]), "u": folder("u", other)}
    plain = image_sets(trainsets={"a": folder("a")}, testsets=entries)
    entries["t"]["without"] = entries["u"]["without"] = ["a"]
    sets = image_sets(trainsets={"a": folder("a")}, testsets=entries)
    assert ts.read_back(sets.testset("t")) == ts.expected(other)
    assert sets.testset("t").notes == ("Left out: 2 images that are also in trainsets.a.",)
    assert sets.testset("u").digest == plain.testset("u").digest
    assert sets.trainset("a").digest == plain.trainset("a").digest


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ("amazn", "no other valid set is 'amazn'. Did you mean 'amazon'"),
        ("t", "no other valid set is 't'"),
        ("amazon", "Every image is also in trainsets.amazon"),
        ("gone", "Cannot leave out the images of testsets.gone. .*does not exist"),
    ],
)
def test_a_bad_without_is_refused_by_name(other, message):
    testsets = {"t": folder("a", without=[other]), "gone": {"path": "gone", "classes": CLASSES}}
    with pytest.raises(EffrobError, match=message):
        image_sets(trainsets={"amazon": folder("a")}, testsets=testsets).testset("t")


def test_files_for_a_trainer_lose_the_border_and_are_mended(tmp_path):
    train = image_sets(trainsets={"a": folder("a", SAMPLES[:1], border=2)}).trainset("a")
    (file,) = image_files(train, [0], tmp_path / "files")
    file.write_bytes(b"")
    assert image_files(train, [0, 0], tmp_path / "files") == [file, file]
    assert np.array_equal(Image.open(file), SAMPLES[0].pixels[2:-2, 2:-2])


def test_a_sets_own_fault_comes_before_anothers():
    entries = {name: folder(name, holdout=0.3) | {"classes": None} for name in "ab"}
    with pytest.raises(EffrobError, match=r"^Say what the labels stand for"):
        image_sets(trainsets=entries).trainset("a")
