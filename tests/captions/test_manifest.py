from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

from effrob.captions.manifest import read_manifest
from effrob.spec.errors import EffrobError
from support import testsets as ts
from support.captions import jpeg, rows_of, url, write_download, write_laion

pytestmark = pytest.mark.slow

TENCH, TIGER = "n01440764", "n02129604"


@pytest.fixture
def manifest(label, tmp_path):
    source = write_laion(tmp_path / "laion.parquet", rows_of(["a tench"] * 20 + ["a tiger"] * 20))
    return label(source, per_class=3)


def download(folder, rows, dead=(), layout="webdataset", images=None):
    """With no --caption_col and no --save_additional_columns, only the URL survives."""
    samples = [
        (row["url"], None, None if i in dead else (images or {}).get(i, jpeg(int(row["id"]))))
        for i, row in enumerate(rows)
    ]
    return write_download(folder, samples[::-1], layout, per_shard=5)


def ids_at(manifest, *places):
    return [manifest.rows[place]["id"] for place in places]


@pytest.mark.parametrize("layout", ["webdataset", "files"])
def test_spares_replace_dead_links(label, manifest, tmp_path, layout):
    assert [row["spare"] for row in manifest.rows] == ([False] * 3 + [True] * 3) * 2
    folder = download(tmp_path / "images", manifest.rows, {1, 3}, layout)
    result = label(folder, manifest=manifest.out, min_per_class=None)
    assert list(result.labels) == ids_at(manifest, 0, 2, 4, 6, 7, 8)
    for row in result.rows:
        assert row["label"] == manifest.labels[row["id"]]
        assert row["text"] == {TENCH: "a tench", TIGER: "a tiger"}[row["label"]]
        assert row["image"]["bytes"] == jpeg(int(row["id"]))


def test_a_hosts_placeholder_is_a_dead_link(label, manifest, tmp_path):
    folder = download(tmp_path / "images", manifest.rows, images={0: jpeg(99), 6: jpeg(99)})
    result = label(folder, manifest=manifest.out, min_per_class=None)
    assert list(result.labels) == ids_at(manifest, 1, 2, 3, 7, 8, 9)


def test_a_class_that_runs_out_of_spares_is_left_out_by_name(label, manifest, tmp_path):
    folder = download(tmp_path / "images", manifest.rows, dead={0, 1, 2, 3})
    result = label(folder, manifest=manifest.out, min_per_class=None)
    assert Counter(result.labels.values()) == {TIGER: 3}
    assert "too many dead links: tench" in result.said
    smaller = label(folder, manifest=manifest.out, per_class=2, min_per_class=None)
    assert Counter(smaller.labels.values()) == {TENCH: 2, TIGER: 2}


def test_a_row_that_the_user_removed_is_replaced(label, manifest, tmp_path):
    folder = download(tmp_path / "images", manifest.rows)
    pd.read_parquet(manifest.out).drop(index=0).to_parquet(edited := tmp_path / "edited.parquet")
    result = label(folder, manifest=edited, min_per_class=None)
    assert list(result.labels) == ids_at(manifest, 1, 2, 3, 6, 7, 8)
    assert result.reasons["not in the manifest"] == 1
    folder = download(tmp_path / "fewer", manifest.rows, dead={6, 7, 8, 9})
    assert Counter(label(folder, manifest=edited, min_per_class=None).labels.values()) == {TENCH: 3}


def test_a_manifest_of_format_1_still_joins(label, tmp_path):
    stored = Path(__file__).with_name("manifest-v1.parquet")
    rows = pq.read_table(stored).to_pylist()
    result = label(download(tmp_path / "images", rows, dead={0}), manifest=stored)
    assert list(result.labels) == [rows[place]["id"] for place in (1, 2, 3, 6, 7, 8)]


def test_refusals(label, manifest, tmp_path):
    other = write_download(tmp_path / "other", [(url(77), "tench", jpeg(77))])
    with pytest.raises(EffrobError, match="No image has a label in the manifest"):
        label(other, manifest=manifest.out)
    with pytest.raises(EffrobError, match="holds no images"):
        label(tmp_path / "laion.parquet", manifest=manifest.out)
    with pytest.raises(EffrobError, match="Columns found: SAMPLE_ID, URL, TEXT"):
        label(other, manifest=tmp_path / "laion.parquet")
    with pytest.raises(EffrobError, match="already has its labels"):
        label(other, manifest=manifest.out, seed=3)
    table = pq.read_table(manifest.out).replace_schema_metadata({"effrob.labels.format": "2"})
    pq.write_table(table, newer := tmp_path / "newer.parquet")
    with pytest.raises(EffrobError, match="newer effrob"):
        label(other, manifest=newer)


def test_a_damaged_manifest_is_refused_or_joins_as_it_did(manifest):
    true = read_manifest(manifest.out)
    for content in ts.damaged(manifest.out.read_bytes(), flips=600):
        ts.replace(manifest.out, content)
        with suppress(EffrobError):
            assert read_manifest(manifest.out) in (true, replace(true, recipe=""))


def test_a_manifest_that_pyarrow_saved_again_is_not_taken_for_damaged(manifest):
    table = pq.read_table(manifest.out)
    pq.write_table(table.set_column(3, "label", table["label"][::-1]), manifest.out)
    edited = read_manifest(manifest.out)
    assert edited.classes[edited.entries[manifest.rows[0]["url"]].label] == TIGER
