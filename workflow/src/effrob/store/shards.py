"""The shard: one Parquet file per (model, test set) pair, with a row per image.

Rankings are written and read a part at a time, so memory does not grow with the file.
"""

import errno
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from effrob.spec import paths
from effrob.spec.base import Frozen
from effrob.spec.errors import EffrobError
from effrob.spec.files import atomic
from effrob.spec.provenance import PairProvenance
from effrob.store.rankings import Integers, Rankings

FORMAT_VERSION = 1
METADATA_KEY = b"effrob"
SCHEMA = pa.schema([("id", pa.string()), ("label", pa.int32()), ("ranking", pa.list_(pa.int32()))])
_CHECKSUM_KEY = b"effrob_crc32"
"""Of the metadata, which Parquet's page checksums leave out. The first release wrote none."""
_RANKS_PER_PART = 1 << 22


class DamagedShardError(EffrobError):
    pass


class ShardInfo(Frozen):
    format_version: int = FORMAT_VERSION
    fingerprint: str
    model: str
    testset: str
    n: int
    correct: int
    classes: tuple[str, ...]
    """The names behind the numbers in `label` and `ranking`."""
    provenance: PairProvenance


@dataclass(frozen=True)
class Part:
    """Consecutive rows of a shard."""

    info: ShardInfo
    ids: pa.Array
    labels: Integers
    ranked: Integers
    """Every row's ranking, end to end."""
    offsets: Integers
    """Row i's ranking is `ranked[offsets[i]:offsets[i + 1]]`."""


@dataclass(frozen=True)
class Shard:
    """Each image's outcome, without the rest of its ranking."""

    info: ShardInfo
    ids: pa.ChunkedArray
    labels: Integers
    top1: Integers
    lengths: Integers
    """The label's place in the ranking, from 1."""


def write_shard(
    path: Path,
    rankings: Rankings,
    *,
    model: str,
    testset: str,
    classes: tuple[str, ...],
    provenance: PairProvenance,
) -> ShardInfo:
    labels, lengths = rankings.labels, rankings.lengths
    if not lengths.all():
        raise ValueError(f"Image '{rankings.ids[int(lengths.argmin())]}' was never ranked.")
    info = ShardInfo(
        fingerprint=str(paths.shard_fingerprint(path.name)),
        model=model,
        testset=testset,
        n=len(labels),
        correct=_correct(labels, lengths, provenance),
        classes=classes,
        provenance=provenance,
    )
    step = max(1, _RANKS_PER_PART // int(lengths.max()))
    with _writing(path, info) as writer:
        for start in range(0, info.n, step):
            rows = slice(start, start + step)
            offsets = pa.array(np.append(0, lengths[rows].cumsum()), pa.int32())
            ranking = pa.ListArray.from_arrays(offsets, rankings.read(rows))
            writer.write_table(pa.table([rankings.ids[rows], labels[rows], ranking], schema=SCHEMA))
    return info


def copy_shard(source: Path, path: Path, info: ShardInfo, ids: Sequence[str]) -> None:
    """The same rankings, under another description and other ids."""
    with _writing(path, info) as writer:
        start = 0
        for part in read_parts(source):
            own, start = ids[start : start + len(part.labels)], start + len(part.labels)
            ranking = pa.ListArray.from_arrays(pa.array(part.offsets, pa.int32()), part.ranked)
            writer.write_table(pa.table([own, part.labels, ranking], schema=SCHEMA))


@contextmanager
def _writing(path: Path, info: ShardInfo) -> Iterator[pq.ParquetWriter]:
    metadata = info.model_dump_json().encode()
    with (
        atomic(path) as scratch,
        pq.ParquetWriter(
            scratch,
            SCHEMA.with_metadata({METADATA_KEY: metadata, _CHECKSUM_KEY: _checksum(metadata)}),
            compression="zstd",
            use_dictionary=["label", "ranking.list.element"],
            write_page_checksum=True,
        ) as writer,
    ):
        yield writer


def read_shard(path: Path) -> Shard:
    """Read a whole shard, refusing one that is cut, corrupted or filed under another name."""
    ids, columns = [], []
    for part in read_parts(path):
        ids.append(part.ids)
        columns.append([part.labels, part.ranked[part.offsets[:-1]], np.diff(part.offsets)])
    return Shard(part.info, pa.chunked_array(ids), *np.concatenate(columns, axis=1))


def read_info(path: Path) -> ShardInfo:
    """What a shard says of itself, without a check of its rows."""
    with _refusing_damage(path):
        return _info(pq.read_metadata(path).metadata, path)


def read_parts(path: Path) -> Iterator[Part]:
    """A shard's rows in order. Only a shard that was read to its end has passed every check."""
    with pa.OSFile(str(path)) as source, _refusing_damage(path):
        file = pq.ParquetFile(
            source, page_checksum_verification=True, buffer_size=1 << 20, pre_buffer=False
        )
        info = _info(file.metadata.metadata, path)
        n = correct = 0
        step = max(1, min(info.n, _RANKS_PER_PART // max(1, len(info.classes))))
        for batch in file.iter_batches(step, use_threads=False):
            part = _part(info, batch)
            n += len(part.labels)
            correct += _correct(part.labels, np.diff(part.offsets), info.provenance)
            yield part
        if n != info.n or not n:
            raise ValueError(f"{n} rows instead of {info.n}")
        if correct != info.correct:
            raise ValueError("its rows disagree with its recorded number of correct images")


def _info(metadata: dict[bytes, bytes], path: Path) -> ShardInfo:
    text = metadata[METADATA_KEY]
    if metadata.get(_CHECKSUM_KEY) not in (None, _checksum(text)):
        raise ValueError("its metadata fails its checksum")
    fields = json.loads(text)
    if fields["format_version"] > FORMAT_VERSION:
        raise EffrobError(
            f"{path} has shard format {fields['format_version']}, and this effrob reads "
            f"up to {FORMAT_VERSION}. Upgrade effrob."
        )
    info = ShardInfo.model_validate(fields)
    if info.fingerprint != paths.shard_fingerprint(path.name):
        raise ValueError("it was written for another pair")
    return info


def _part(info: ShardInfo, batch: pa.RecordBatch) -> Part:
    ranking = batch["ranking"]
    offsets = ranking.offsets.to_numpy()
    labels, ranked = batch["label"].to_numpy(), ranking.flatten().to_numpy()
    offsets = offsets - offsets[0]
    if not np.diff(offsets).all() or not np.array_equal(ranked[offsets[1:] - 1], labels):
        raise ValueError("a ranking does not end with its label")
    if ranked.min() < 0 or ranked.max() >= len(info.classes):
        raise ValueError("a ranking has an unknown class")
    return Part(info, batch["id"], labels, ranked, offsets)


@contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, LookupError, TypeError) as error:
        # A failing disk or mount is not damage. Arrow's own complaints have no errno.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        reason = str(error).partition("\n")[0]
        raise DamagedShardError(
            f"{path} is damaged ({reason}). Run the workflow again to recompute it."
        ) from None


def _checksum(metadata: bytes) -> bytes:
    return b"%08x" % crc32(metadata)


def _correct(labels: Integers, lengths: NDArray[np.integer], provenance: PairProvenance) -> int:
    return int(((lengths == 1) & ~np.isin(labels, provenance.missing_classes)).sum())
