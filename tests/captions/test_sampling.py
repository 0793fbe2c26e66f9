import hashlib
import json
import random
from collections import Counter

import pyarrow.parquet as pq
import pytest

from effrob.captions import sampling
from effrob.data.index import ensure_index
from effrob.spec.errors import EffrobError
from effrob.spec.testsets import TestSetSpec
from support.captions import jpeg, rows_of, url, write_download, write_laion

TENCH, GOLDFISH, TIGER = "n01440764", "n01443537", "n02129604"
ROWS = rows_of(["a tench"] * 300 + ["a goldfish"] * 100 + ["a tiger"] * 99 + ["tench, tiger"] * 5)


def sizes(rows, spare=False):
    return Counter(row["label"] for row in rows if row.get("spare", False) == spare)


def test_the_papers_defaults(label, tmp_path):
    result = label(write_laion(tmp_path / "laion.parquet", ROWS), min_per_class=None)
    assert sizes(result.rows) == sizes(result.rows, spare=True) == {TENCH: 50, GOLDFISH: 50}
    assert result.reasons == {
        "several classes match": 5,
        "class too small": 99,
        "not sampled": 200,
        "spare": 100,
        "kept": 100,
    }
    assert result.excluded == sorted(result.labels)
    counts = {row["label"]: (row["matches"], row["kept"]) for row in result.table("classes")}
    assert (len(counts), counts[TENCH], counts[TIGER]) == (1000, ("300", "50"), ("99", "0"))


@pytest.mark.slow
def test_the_sample_depends_on_the_seed_alone(label, tmp_path, monkeypatch):
    rows = [*ROWS, *((number + 1000, link, f"{text} again") for number, link, text in ROWS[::3])]
    source = write_laion(tmp_path / "laion.parquet", rows)
    first = label(source, per_class=10)
    assert label(source, per_class=10, seed=1).labels != first.labels

    random.Random(0).shuffle(rows)
    parts = [write_laion(tmp_path / f"parts/{i}.parquet", rows[i::7]) for i in range(7)]
    monkeypatch.setattr(sampling, "BUFFERED_ROWS", 3)
    for again in (
        label(*parts[::-1], per_class=10),
        label(parts[0].parent, per_class=10, workers=2),
    ):
        assert (again.rows, again.reasons) == (first.rows, first.reasons)
        assert again.excluded == first.excluded


def test_a_seed_keeps_its_sample_from_release_to_release(label, tmp_path):
    result = label(write_laion(tmp_path / "laion.parquet", ROWS[:300]), per_class=4, spares=0)
    ranks = {i: hashlib.blake2b(f"0 {url(i)}".encode(), digest_size=8).digest() for i in range(300)}
    assert list(result.labels) == [str(i) for i in sorted(ranks, key=ranks.get)[:4]]


def test_every_row_is_as_likely_to_be_sampled(label, tmp_path):
    source = write_laion(tmp_path / "laion.parquet", rows_of(["tench"] * 4000))
    tenths = Counter(int(i) // 400 for i in label(source, per_class=1000, spares=0).labels)
    assert sum((tenths[tenth] - 100) ** 2 / 100 for tenth in range(10)) < 27.9  # chi², p = 0.001


def test_duplicates_count_once_and_are_all_excluded(label, tmp_path):
    rows = [
        (1, url(1), "tench"),
        (2, url(1), "the same tench"),
        (3, url(3), "tench"),
        (4, url(3), "tiger"),
        (5, url(5), "tiger"),
        (5, url(6), "another tiger with the same id"),
    ]
    source = write_laion(tmp_path / "laion.parquet", rows)
    result = label(source)
    assert sorted(row["url"] for row in result.rows) == [url(1), url(5), url(6)]
    assert len(result.labels) == 3
    assert result.reasons == {"duplicate": 2, "copies match different classes": 1, "kept": 3}
    assert result.excluded == ["1", "2", "5"]
    assert sizes(label(source, min_per_class=2).rows) == {TIGER: 2}


def test_images_are_duplicates_by_content_or_by_url(label, tmp_path):
    samples = [
        *[(url(1), "tench", jpeg(1)), (url(2), "tench", jpeg(1))],
        *[(url(3), "tench", jpeg(3)), (url(3), "tench", jpeg(4))],
        *[(url(5), "tench", jpeg(5)), (url(6), "tiger", jpeg(5))],
    ]
    result = label(write_download(tmp_path / "images", samples))
    assert result.reasons == {"duplicate": 3, "copies match different classes": 1, "kept": 2}
    assert result.excluded == [f"00000000{i}" for i in range(4)]
    backwards = label(write_download(tmp_path / "backwards", samples[::-1]))
    assert [row["image"] for row in backwards.rows] == [row["image"] for row in result.rows]


def test_no_class_is_large_enough(label, tmp_path):
    with pytest.raises(EffrobError, match=r"largest, tench, has 300\. Lower --min-per-class"):
        label(write_laion(tmp_path / "laion.parquet", ROWS), min_per_class=301)


def test_shared_names_are_reported(label, tmp_path):
    source = write_laion(tmp_path / "laion.parquet", rows_of(["missile", "tench", "crane"]))
    result = label(source)
    assert list(result.labels.values()) == [TENCH]
    assert {tuple(row.values()) for row in result.table("shared-names")} == {
        ("missile", "n03773504", "True"),
        ("missile", "n04008634", "True"),
        ("sunglasses", "n04355933", "True"),
        ("sunglasses", "n04356056", "True"),
    }
    assert "missile, sunglasses" in result.said
    shared = {tuple(row.values()) for row in label(source, names="wordnet").table("shared-names")}
    assert {("missile", "n04008634", "False"), ("crane", "n02012849", "True")} <= shared


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("names.json", json.dumps({TENCH: ["Schleie", "tanche"]}), {"0": TENCH, "1": TENCH}),
        ("names.yaml", "fish: [Schleie]\ncat: tiger", {"0": "fish", "2": "cat"}),
        ("names.csv", "Label;Name\nfish;Schleie\nfish;tanche", {"0": "fish", "1": "fish"}),
        ("names.txt", "tanche\n\ntiger\n", {"1": "tanche", "2": "tiger"}),
    ],
)
def test_the_users_names(label, tmp_path, name, content, expected):
    source = write_laion(tmp_path / "laion.parquet", rows_of(["schleie", "tanche", "tiger"]))
    (names := tmp_path / name).write_text(content)
    assert label(source, names=names).labels == expected


def test_a_merged_class_goes_by_its_own_and_its_members_names(label, tmp_path):
    source = write_laion(tmp_path / "laion.parquet", rows_of(["fish", "tench, goldfish", "tiger"]))
    (classes := tmp_path / "classes.json").write_text(json.dumps({"fish": [TENCH, GOLDFISH]}))
    assert label(source, classes=classes).labels == {"0": "fish", "1": "fish"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("n0144076: tench", "Not wnids"),
        ("fish: '?!'", "no letter or digit"),
        (f"fish: [{TENCH}]", "wnids where names belong"),
        ("fish: {a: b}", "Expected a name, but found"),
    ],
)
def test_bad_names_are_refused(label, tmp_path, content, message):
    (names := tmp_path / "names.yaml").write_text(content)
    with pytest.raises(EffrobError, match=message):
        label(write_laion(tmp_path / "laion.parquet", ROWS), names=names)


def test_a_label_in_two_spellings_is_refused(label, tmp_path):
    (names := tmp_path / "names.csv").write_text("label,name\ncat,kitten\nCat,tomcat\n")
    with pytest.raises(EffrobError, match="spells the label 'cat' as 'Cat' too"):
        label(write_laion(tmp_path / "laion.parquet", rows_of(["kitten"])), names=names)


def test_the_contact_sheet_shows_captions_as_text(label, tmp_path):
    samples = [(url(1), '"><script>x</script> tench', jpeg(1)), (url(2), "tiger", jpeg(2))]
    result = label(write_download(tmp_path / "images", samples))
    page = result.out.with_suffix(".contact-sheet.html").read_text()
    assert page.count("data:image/jpeg;base64,") == 2
    assert "<script>" not in page
    assert "&lt;script&gt;x&lt;/script&gt; tench" in page
    notes = json.loads(pq.read_schema(result.out).metadata[b"effrob.notes"])
    assert "automatic" in notes[0]
    assert "may have trained on these very images" in notes[1]
    assert all(note in page and note in result.said for note in notes)
    as_a_testset = ensure_index(TestSetSpec(path=result.out, classes="imagenet-1k"), tmp_path)
    assert list(as_a_testset.notes) == notes
