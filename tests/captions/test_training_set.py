"""Training sets that are labelled from captions."""

from pathlib import Path

import pytest

from effrob.captions import label_step
from effrob.data.examples import image_files, read_examples
from effrob.spec.errors import EffrobError
from effrob.spec.testsets import TestSetSpec
from support.captions import jpeg, url, write_download
from support.testsets import image_sets

pytestmark = pytest.mark.slow

CLASSES = ["cat", "dog"]
SAMPLES = [(url(n), f"{CLASSES[n % 2]} number {n}", jpeg(n)) for n in range(16)]
TESTED = {"path": "web", "classes": CLASSES, "captions": {"per_class": 3, "min_per_class": 3}}


@pytest.fixture(autouse=True)
def _in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def trained(path="web", **captions):
    return {"path": path, "classes": CLASSES, "captions": captions}


def numbers(indexed):
    files = image_files(indexed, range(sum(indexed.counts)), Path("files"))
    by_content = {jpeg(n, size): n for n in range(16) for size in ((40, 32), (20, 16))}
    return [by_content[file.read_bytes()] for file in files]


def labelled(sets):
    label_step.run(TestSetSpec(**TESTED), sets.testset("web"), workers=1)
    return image_sets(testsets={"web": TESTED}).testset("web")


@pytest.mark.parametrize("layout", ["webdataset", "files"])
def test_it_is_every_match_but_those_that_the_test_set_takes(layout):
    write_download(Path("web"), [*SAMPLES, (url(99), "a cat and a dog", jpeg(99))], layout)
    sets = image_sets(trainsets={"web": trained()}, testsets={"web": TESTED})
    train = sets.trainset("web")  # before the test set's own job has run
    assert train.counts == (5, 5)
    assert "Left out: 6 images that test sets took." in train.notes
    assert sorted(numbers(train) + numbers(labelled(sets))) == list(range(16))
    for example, number in zip(read_examples(train), numbers(train), strict=True):
        assert (example.label, example.caption) == (number % 2, SAMPLES[number][1])


def test_another_download_and_a_copy_under_another_url_are_left_out_too():
    write_download(Path("web"), SAMPLES)
    write_download(
        Path("small"), [(u, t, jpeg(n, (20, 16))) for n, (u, t, _) in enumerate(SAMPLES)]
    )
    write_download(Path("mirror"), [(f"{link}?copy", *rest) for link, *rest in SAMPLES])
    test = labelled(image_sets(testsets={"web": TESTED}))
    as_a_file = {"path": test.spec.path, "classes": CLASSES}
    for path, tested in [(p, t) for p in ("small", "mirror") for t in (TESTED, as_a_file)]:
        train = image_sets(trainsets={"a": trained(path)}, testsets={"web": tested}).trainset("a")
        assert sorted(numbers(train) + numbers(test)) == list(range(16))


def test_tags_sizes_and_a_holdout():
    write_download(Path("web"), [(u, f"pet,{text[:3]}", image) for u, text, image in SAMPLES])
    sets = image_sets(trainsets={"a": trained(tags=True, per_class=4) | {"holdout": 0.25}})
    assert (sets.trainset("a").counts, sets.testset("a").counts) == ((3, 3), (1, 1))
    assert not set(numbers(sets.trainset("a"))) & set(numbers(sets.testset("a")))
    with pytest.raises(EffrobError, match="no class with enough images to train on"):
        image_sets(trainsets={"a": trained(tags=True, min_per_class=9)}).trainset("a")


def test_a_plain_set_can_be_without_a_test_set_that_is_not_yet_labelled():
    write_download(Path("web"), SAMPLES)
    for number, (_, text, image) in enumerate(SAMPLES):
        Path(f"plain/{text[:3]}").mkdir(parents=True, exist_ok=True)
        Path(f"plain/{text[:3]}/{number}.jpg").write_bytes(image)
    plain = {"path": "plain", "classes": CLASSES, "without": ["web"]}
    sets = image_sets(trainsets={"plain": plain}, testsets={"web": TESTED})
    assert sorted(numbers(sets.trainset("plain")) + numbers(labelled(sets))) == list(range(16))
