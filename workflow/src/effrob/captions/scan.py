"""Turning batches of rows into candidates, on several cores."""

import multiprocessing
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from hashlib import blake2b
from itertools import chain, islice
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from effrob.captions.matching import NO_CLASS, SEVERAL_CLASSES, Names, match
from effrob.captions.rows import Batch, Location, Reason, Rows, Tally
from effrob.captions.samples import decoded_small, read_bytes
from effrob.captions.sampling import CANDIDATE
from effrob.spec.errors import EffrobError

BATCHES_BEFORE_WORKERS = 2  # a small input is done before they would have started
MOST_WAITING = 12


class Found(NamedTuple):
    candidates: pa.RecordBatch
    tally: Tally


class Labeller(Protocol):
    def labels(self, rows: Rows) -> NDArray[np.int64]:
        """Each row's class. A negative one rejects the row, and is counted in its tally."""

    def ranks(self, keys: list[str]) -> NDArray[np.uint64]:
        """Each image's rank within its class. The lowest ranks are sampled."""


@dataclass(frozen=True)
class ByName:
    names: Names
    tags: bool
    seed: int

    def labels(self, rows: Rows) -> NDArray[np.int64]:
        labels = match(rows.texts, self.names, self.tags or rows.are_tags)
        counts = rows.tally.counts
        counts[Reason.NO_TEXT] += (empty := pc.equal(rows.texts, "").true_count)
        counts[Reason.NO_CLASS] += int((labels == NO_CLASS).sum()) - empty
        counts[Reason.SEVERAL_CLASSES] += int((labels == SEVERAL_CLASSES).sum())
        return labels

    def ranks(self, keys: list[str]) -> NDArray[np.uint64]:
        seed = f"{self.seed} "
        hashes = [blake2b((seed + key).encode(), digest_size=8).digest() for key in keys]
        return np.frombuffer(b"".join(hashes), ">u8").astype(np.uint64)


def scan(batches: Iterator[Batch], labeller: Labeller, workers: int) -> Iterator[Found]:
    """Each batch's candidates, in order. This process works too, whenever the others are busy."""
    for batch in batches if workers == 1 else islice(batches, BATCHES_BEFORE_WORKERS):
        yield _candidates(batch, labeller)
    if workers == 1 or (first := next(batches, None)) is None:
        return
    # Forking a process that has pyarrow's threads can deadlock.
    pool = ProcessPoolExecutor(workers - 1, multiprocessing.get_context("spawn"))
    try:
        queue: deque[Future[Found]] = deque()
        for batch in chain([first], batches):
            if sum(not future.done() for future in queue) < 2 * (workers - 1):
                queue.append(pool.submit(_candidates, batch, labeller))
            else:
                queue.append(done := Future[Found]())
                done.set_result(_candidates(batch, labeller))
            while queue and (queue[0].done() or len(queue) > MOST_WAITING + 2 * workers):
                yield queue.popleft().result()
        while queue:
            yield queue.popleft().result()
    except BrokenProcessPool:
        raise EffrobError("A worker was killed. Give more memory, or fewer workers.") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _candidates(batch: Batch, labeller: Labeller) -> Found:
    rows = batch()
    labels = labeller.labels(rows)
    chosen = np.flatnonzero(labels >= 0)
    columns: dict[str, Any] = {}
    if rows.images:
        contents = _image_hashes(rows, chosen.tolist())
        chosen = np.array(list(contents), np.intp)
        places = [rows.images[i] for i in contents]
        columns = {name: [getattr(at, name) for at in places] for name in Location._fields}
        columns["content"] = list(contents.values())
    ids, urls = rows.ids.take(chosen), rows.urls.take(chosen)
    keys = urls.to_pylist()
    if rows.images:
        keys = [url or str(content) for url, content in zip(keys, columns["content"], strict=True)]
    columns |= {
        "rank": labeller.ranks(keys),
        "label": labels[chosen],
        "id": pc.if_else(pc.equal(ids, ""), urls, ids),
        "url": urls,
        "text": rows.texts.take(chosen),
    }
    arrays = [columns.get(field.name, pa.nulls(len(chosen), field.type)) for field in CANDIDATE]
    return Found(pa.record_batch(arrays, schema=CANDIDATE), rows.tally)


def image_hash(image: bytes) -> int:
    return int.from_bytes(blake2b(image, digest_size=8).digest())


def _image_hashes(rows: Rows, chosen: list[int]) -> dict[int, int]:
    """By row, for the images that can be decoded."""
    hashes = {}
    for i in chosen:
        image = read_bytes(rows.images[i])
        if decoded_small(image, side=1) is None:
            position = f"sample {rows.ids[i].as_py()!r}"
            rows.tally.add_malformed(rows.images[i].file, position, "unusable image")
        else:
            hashes[i] = image_hash(image)
    return hashes
