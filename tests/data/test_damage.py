"""An index or its memo that is empty, cut or has a flipped bit is never trusted."""

import os
import shutil
from pathlib import Path

import pytest

from effrob.data.images import read_labels
from effrob.data.indexfile import read_index
from effrob.spec.errors import EffrobError
from support import testsets as ts

CLASSES = ["cat", "dog"]
SAMPLES = ts.make_samples(CLASSES, [0, 1, 1, 0, 1, 0], size=4)


@pytest.fixture(autouse=True)
def _in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ts.write_folder(Path("set"), ts.class_tree(SAMPLES))


def index(path="set", **settings):
    return ts.index(Path(), path=path, classes=CLASSES, **settings)


@pytest.mark.slow
def test_a_job_reads_the_true_index_or_refuses_it():
    testset = index(border=1)
    true, refused = read_index(testset.index), 0
    for content in ts.damaged(testset.index.read_bytes(), flips=1500):
        ts.replace(testset.index, content)
        try:
            assert read_index(testset.index) == true
        except EffrobError as error:
            assert str(testset.index) in str(error)  # noqa: PT017
            refused += 1
    assert refused > 300


def test_an_index_that_the_release_wrote_is_checked_against_its_name():
    released = Path(__file__).with_name("index-v1.parquet")
    name = read_index(released).name
    assert read_index(shutil.copy(released, Path(f"{name}.parquet"))).labels == [1, 0, 1]
    with pytest.raises(EffrobError, match="fails its checksum"):
        read_index(shutil.copy(released, Path(f"{'0' * 24}.parquet")))


@pytest.mark.slow
def test_planning_mends_every_file_of_a_set_and_its_parts():
    def plan():
        sets = ts.image_sets(trainsets={"a": {"path": "set", "classes": CLASSES, "holdout": 0.4}})
        return [
            (part, read_labels(part)[1].tolist())
            for part in (sets.trainset("a"), sets.testset("a"))
        ]

    true = plan()
    files = sorted(Path("results/index").iterdir())
    assert len(files) == 6
    for file in files:
        for content in ts.damaged(file.read_bytes(), flips=8):
            ts.replace(file, content)
            assert plan() == true


def test_a_sound_index_is_not_written_again():
    first = index()
    before = first.index.stat().st_ino
    Path("set/cat/0.png").touch()
    assert index().index.stat().st_ino == before


@pytest.mark.parametrize("kind", ["folders", "tar"])
def test_a_link_to_a_twin_of_the_same_sizes_and_times_is_another_set(kind, monkeypatch):
    """Even where a file system's signatures cannot tell the two apart."""
    monkeypatch.setattr("effrob.data.formats.walk.signature", lambda file: str(file.stat().st_size))
    others = ts.make_samples(CLASSES, [s.label for s in SAMPLES], size=4, seed=1)
    link = Path("link.tar" if kind == "tar" else "link")
    for name, samples in (("one", SAMPLES), ("two", others)):
        link.unlink(missing_ok=True)
        link.symlink_to(ts.write_format(kind, Path(name), samples, CLASSES))
        assert ts.read_back(index(link)) == ts.expected(samples)


def test_a_copied_project_reads_its_own_labels(tmp_path):
    def counts(project, labels):
        rows = (
            f"{name},{label}\n" for name, label in zip(ts.class_tree(SAMPLES), labels, strict=True)
        )
        os.chdir(project)
        Path("labels.csv").write_text("path,label\n" + "".join(rows))
        return index(tmp_path / "set", labels="labels.csv").counts

    Path("first").mkdir()
    assert counts(tmp_path / "first", [0] * 6) == (6, 0)
    assert counts(shutil.copytree(tmp_path / "first", tmp_path / "second"), [1] * 6) == (0, 6)
