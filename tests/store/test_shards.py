import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

from effrob.spec.errors import EffrobError
from effrob.spec.files import atomic
from effrob.store.shards import DamagedShardError, read_parts, read_shard
from support.shards import FINGERPRINT, shard_from_scores

SCORES = [[3, 2, 1], [1, 2, 3], [1, 1, 0]]
LABELS = [0, 0, 1]
RELEASED = Path(__file__).with_name(f"format-1.{FINGERPRINT}.parquet")


def test_a_shard_is_plain_parquet_with_its_version_and_provenance(tmp_path):
    table = pq.read_table(shard_from_scores(tmp_path, SCORES, LABELS))
    assert table["ranking"].to_pylist() == [[0], [2, 1, 0], [0, 1]]
    metadata = json.loads(table.schema.metadata[b"effrob"])
    assert (metadata["format_version"], metadata["n"], metadata["correct"]) == (1, 3, 1)
    assert metadata["provenance"]["precision"] == "fp32"


def test_format_1_opens_whole():
    shard = read_shard(RELEASED)
    assert shard.labels.tolist() == LABELS
    assert shard.ids.to_pylist() == ["image0", "image1", "image2"]
    assert (shard.top1.tolist(), shard.lengths.tolist()) == ([0, 2, 0], [1, 3, 2])
    assert [part.ranked.tolist() for part in read_parts(RELEASED)] == [[0, 2, 1, 0, 0, 1]]
    assert shard.info.classes == ("class0", "class1", "class2")
    assert shard.info.provenance.weights.source == "made up"


@pytest.mark.slow
def test_no_cut_or_flipped_bit_gives_other_content(tmp_path):
    def whole(path):
        return [
            (part.info, part.ids.to_pylist(), part.ranked.tolist(), part.offsets.tolist())
            for part in read_parts(path)
        ]

    rng = np.random.default_rng(0)
    path = shard_from_scores(tmp_path, rng.random((40, 6)), rng.integers(0, 6, 40).tolist())
    content, original = path.read_bytes(), whole(path)
    for length in range(0, len(content), 97):
        path.write_bytes(content[:length])
        with pytest.raises(DamagedShardError):
            read_shard(path)
    for position in range(0, len(content), 5):
        flipped = bytearray(content)
        flipped[position] ^= 1 << position % 8
        path.write_bytes(flipped)
        with suppress(DamagedShardError):
            assert whole(path) == original


def test_a_shard_under_another_pairs_name_is_refused(tmp_path):
    moved = shard_from_scores(tmp_path, SCORES, LABELS).rename(tmp_path / f"a.{'f' * 20}.parquet")
    with pytest.raises(DamagedShardError, match="another pair"):
        read_shard(moved)


def test_a_newer_format_is_not_taken_for_damage(tmp_path):
    path = shard_from_scores(tmp_path, SCORES, LABELS)
    table = pq.read_table(path)
    pq.write_table(table.replace_schema_metadata({"effrob": '{"format_version": 99}'}), path)
    with pytest.raises(EffrobError, match="Upgrade effrob") as refusal:
        read_shard(path)
    assert not isinstance(refusal.value, DamagedShardError)


def test_a_failed_write_keeps_the_old_file_and_leaves_nothing_else(tmp_path):
    def write_half(file):
        with atomic(file) as scratch:
            scratch.write_text("ne")
            raise OSError("No space left on device")

    file = tmp_path / "file"
    file.write_text("old")
    with pytest.raises(OSError, match="No space"):
        write_half(file)
    assert [(f.name, f.read_text()) for f in tmp_path.iterdir()] == [("file", "old")]
