import shutil

import numpy as np
import pytest

from effrob.captions.label_step import planned, run
from effrob.data.images import open_images, read_labels
from effrob.data.index import ensure_index
from effrob.spec.errors import EffrobError
from effrob.spec.files import FileMemo
from effrob.spec.testsets import TestSetSpec
from support import testsets as ts
from support.captions import jpeg, rows_of, url, write_download, write_laion

pytestmark = pytest.mark.slow

TENCH, TIGER = 0, 292
TEXTS = ["a tench"] * 6 + ["a tiger"] * 5 + ["a goldfish", "nothing"]
SETTINGS = {"per_class": 4, "min_per_class": 5}


def download(folder, texts=TEXTS, layout="webdataset"):
    """A picture's width tells what it shows."""
    samples = [
        (url(i), text, jpeg(i, (30 + ("tiger" in text), 30))) for i, text in enumerate(texts)
    ]
    return write_download(folder, samples, layout)


@pytest.fixture
def plan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def plan(path, captions=SETTINGS, **keys):
        spec = TestSetSpec(path=path, captions=captions, **keys)
        return spec, planned(spec, tmp_path / "labels", FileMemo(tmp_path / "memo.json"))

    return plan


@pytest.mark.parametrize("layout", ["webdataset", "files"])
def test_the_planned_test_set_is_the_one_that_the_job_makes(plan, tmp_path, layout):
    source = download(tmp_path / "images", layout=layout)
    spec, before = plan(source)
    assert before.counts == ()
    assert not before.index.parent.exists()
    assert "automatic" in before.notes[0]

    run(spec, before, workers=1)
    after = plan(source)[1]
    assert after.model_copy(update={"counts": (), "decode_ms": 0}) == before
    assert {i: n for i, n in enumerate(after.counts) if n} == {TENCH: 4, TIGER: 4}
    labels = read_labels(before)[1]
    widths = {row: load().width for row, load in open_images(before)}
    assert [widths[row] for row in range(8)] == np.where(labels == TIGER, 31, 30).tolist()

    after.spec.path.unlink()
    assert plan(source)[1].counts == ()


@pytest.mark.parametrize("layout", ["webdataset", "files"])
def test_the_digest_follows_the_recipe_and_not_the_paths(plan, tmp_path, layout):
    source = download(tmp_path / "images", layout=layout)
    first = plan(source)[1].digest
    assert plan(shutil.copytree(source, tmp_path / "moved"))[1].digest == first
    assert plan(source, classes="imagenet-1k", prompts=["a {}"])[1].digest == first
    changes = [{"per_class": 3}, {"min_per_class": 4}, {"seed": 1}, {"tags": True}]
    others = [plan(source, SETTINGS | change) for change in [*changes, {"names": "wordnet"}]]
    others += [plan(source, classes="imagenet-r"), plan(source, limit=2)]
    others.append(plan(download(tmp_path / "other", [*TEXTS[:-1], "else"], layout)))
    assert len({first, *(testset.digest for _, testset in others)}) == len(others) + 1


def test_a_damaged_product_is_labelled_again_or_reads_as_it_did(plan, tmp_path):
    source, settings = download(tmp_path / "images"), {"classes": ["tench", "tiger"]}
    spec, testset = plan(source, **settings)
    run(spec, testset, workers=1)
    true = ts.read_back(testset)
    for file in (testset.spec.path, testset.index):
        whole, outcomes = file.read_bytes(), []
        for content in ts.damaged(whole, flips=60):
            ts.replace(file, content)
            outcomes.append(plan(source, **settings)[1].counts)
            assert not outcomes[-1] or ts.read_back(testset) == true
        assert outcomes[:3] == [()] * 3
        assert set(outcomes) == {(), (4, 4)}
        ts.replace(file, whole)


def test_the_job_refuses_what_changed_after_planning(plan, tmp_path):
    source = download(tmp_path / "images")
    (names := tmp_path / "names.txt").write_text("tench\n")
    jobs = [plan(source, SETTINGS | {"names": str(names)})]
    names.write_text("tiger\n")
    jobs.append(plan(shutil.copytree(source, tmp_path / "copy")))
    (tmp_path / "copy" / "00001.tar").unlink()
    for spec, testset in jobs:
        with pytest.raises(EffrobError, match="changed after the run was planned"):
            run(spec, testset, workers=1)
        assert not testset.index.exists()


def test_a_manifests_download(plan, label, tmp_path):
    metadata = write_laion(tmp_path / "laion.parquet", rows_of(TEXTS))
    manifest = label(metadata, per_class=2, min_per_class=5)
    samples = [(row["url"], None, jpeg(i) if i else None) for i, row in enumerate(manifest.rows)]
    source = write_download(tmp_path / "images", samples)
    spec, testset = plan(source, {"manifest": manifest.out})
    run(spec, testset, workers=1)
    assert set(read_labels(testset)[0]) == {manifest.rows[i]["id"] for i in (1, 2, 4, 5)}
    with pytest.raises(EffrobError, match="Give the `classes` that it was made with"):
        plan(source, {"manifest": manifest.out}, classes="cifar-10")


def test_refusals_at_planning(plan, tmp_path):
    with pytest.raises(EffrobError, match="download it with img2dataset"):
        plan(write_laion(tmp_path / "laion.parquet", rows_of(TEXTS)))
    with pytest.raises(EffrobError, match="remove preset"):
        plan(download(tmp_path / "images"), preset="imagenet-val")


def test_the_commands_output_is_a_test_set_at_once(label, tmp_path):
    result = label(download(tmp_path / "images"), **SETTINGS)
    testset = ensure_index(TestSetSpec(path=result.out, classes="imagenet-1k"), tmp_path / "index")
    assert {i: n for i, n in enumerate(testset.counts) if n} == {TENCH: 4, TIGER: 4}
    assert read_labels(testset)[0] == sorted(result.labels)
