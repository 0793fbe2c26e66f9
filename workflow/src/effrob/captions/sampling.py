"""A seeded sample of distinct images per class, in memory that does not grow with the input.

Each candidate has a `rank`, a seeded hash of its URL. A class's sample is its lowest ranks, so
neither file order nor worker count can change it. Candidates wait on disk, in buckets by hash.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

CANDIDATE = pa.schema(
    [
        ("rank", pa.uint64()),
        ("content", pa.uint64()),  # a hash of the image; null without images, as are the last three
        ("label", pa.int32()),
        ("id", pa.string()),
        ("url", pa.string()),
        ("text", pa.string()),
        ("file", pa.string()),
        ("offset", pa.int64()),
        ("size", pa.int64()),
    ]
)
BUCKET_BITS = 8
BUFFERED_ROWS = 250_000

_KEY = np.dtype([("rank", np.uint64), ("content", np.uint64), ("label", np.int32)])
_DISPUTED = -1
_Keys = NDArray[Any]


@dataclass(frozen=True)
class Lowest:
    """The lowest ranks of each class, and what was counted on the way."""

    keys: _Keys
    places: NDArray[np.int64]
    """Each key's place in its class, from 0."""
    matches: NDArray[np.int64]
    """Distinct images per class."""
    duplicates: int
    disputed: int
    """Images whose copies match different classes."""


class _Buckets:
    """Keys on disk, which come back in the order of one field, one key for each of its values."""

    def __init__(self, folder: Path, by: str, then: str) -> None:
        self._paths = [folder / f"{by}-{number}" for number in range(1 << BUCKET_BITS)]
        self._by, self._then = by, then
        self._buffer = [np.empty(0, _KEY)]
        self._buffered = 0

    def add(self, keys: _Keys) -> None:
        self._buffer.append(keys)
        self._buffered += len(keys)
        if self._buffered >= BUFFERED_ROWS:
            self._flush()

    def __iter__(self) -> Iterator[_Keys]:
        self._flush()
        for path in self._paths:
            if path.exists():
                yield self._distinct(np.fromfile(path, _KEY))

    def _flush(self) -> None:
        keys = self._distinct(np.concatenate(self._buffer))
        self._buffer, self._buffered = [np.empty(0, _KEY)], 0
        numbers, starts = np.unique(keys[self._by] >> (64 - BUCKET_BITS), return_index=True)
        for number, part in zip(numbers, np.split(keys, starts)[1:], strict=True):
            with self._paths[number].open("ab") as file:
                file.write(part.tobytes())

    def _distinct(self, keys: _Keys) -> _Keys:
        keys = keys[np.lexsort((keys[self._then], keys[self._by]))]
        starts = _run_starts(keys[self._by])
        low, high = (edge.reduceat(keys["label"], starts) for edge in (np.minimum, np.maximum))
        first = keys[starts]
        first["label"][low != high] = _DISPUTED
        return first


class Candidates:
    """Every row that matched one class. Add them all, ask for `lowest`, then `gather`."""

    def __init__(self, scratch: Path, has_images: bool) -> None:
        self._by_rank = _Buckets(scratch, by="rank", then="content")
        self._by_content = _Buckets(scratch, by="content", then="rank") if has_images else None
        self._rows_path = scratch / "rows.arrows"
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        self._rows = pa.ipc.new_stream(str(self._rows_path), CANDIDATE, options=options)
        self._count = 0

    def add(self, batch: pa.RecordBatch) -> None:
        keys = np.empty(batch.num_rows, _KEY)
        for name in ("rank", "content", "label"):
            keys[name] = batch[name].fill_null(0).to_numpy()
        (self._by_content or self._by_rank).add(keys)
        self._rows.write_batch(batch)
        self._count += batch.num_rows

    def lowest(self, n_classes: int, per_class: int) -> Lowest:
        self._rows.close()
        for keys in self._by_content or ():
            self._by_rank.add(keys)
        matches = np.zeros(n_classes, np.int64)
        disputed = 0
        taken, taken_places = [np.empty(0, _KEY)], [np.empty(0, np.int64)]
        for keys in self._by_rank:
            agreed = keys[keys["label"] != _DISPUTED]
            disputed += len(keys) - len(agreed)
            agreed = agreed[np.argsort(agreed["label"], kind="stable")]
            labels = agreed["label"]
            places = matches[labels] + np.arange(len(labels)) - np.searchsorted(labels, labels)
            taken.append(agreed[places < per_class])
            taken_places.append(places[places < per_class])
            matches += np.bincount(labels, minlength=n_classes)
        duplicates = self._count - disputed - int(matches.sum())
        keys, places = np.concatenate(taken), np.concatenate(taken_places)
        return Lowest(keys, places, matches, duplicates, disputed)

    def gather(self, keys: _Keys) -> tuple[pa.Table, pa.Array]:
        """A row for each key, in their order, and the sorted ids of all their copies."""
        by_rank = keys[np.argsort(keys["rank"])]
        ranks, contents = by_rank["rank"].copy(), np.sort(keys["content"])
        rows = CANDIDATE.empty_table()
        ids = []
        with pa.OSFile(str(self._rows_path)) as file:
            for batch in pa.ipc.open_stream(file):
                content = batch["content"].fill_null(0).to_numpy()
                at, same_url = _look_up(batch["rank"].to_numpy(), ranks)
                same_image = _look_up(content, contents)[1] & (content != 0)
                ids.append(batch["id"].filter(same_url | same_image).unique())
                chosen = batch.filter(same_url & (by_rank["content"][at] == content))
                rows = pa.concat_tables([rows, pa.table(chosen)])
                if rows.num_rows > len(keys) + BUFFERED_ROWS:
                    rows = _first_copies(rows)
        in_order = _first_copies(rows).take(np.searchsorted(ranks, keys["rank"]))
        return in_order, pc.unique(pa.chunked_array(ids)).sort()


def _first_copies(rows: pa.Table) -> pa.Table:
    """One row for each rank, whatever order its copies came in."""
    rows = rows.sort_by([(name, "ascending") for name in ("rank", "id", "text")])
    return rows.take(_run_starts(rows["rank"].to_numpy()))


def _run_starts(values: NDArray[np.uint64]) -> NDArray[np.intp]:
    is_start = np.ones(len(values), bool)
    is_start[1:] = values[1:] != values[:-1]
    return np.flatnonzero(is_start)


def _look_up(
    values: NDArray[np.uint64], ordered: NDArray[np.uint64]
) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    at = np.searchsorted(ordered, values).clip(max=len(ordered) - 1)
    return at, ordered[at] == values
