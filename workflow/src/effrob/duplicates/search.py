"""Searching one set's images for copies of another's: candidates by hash, then a closer look."""

from collections.abc import Iterator
from typing import NamedTuple

import faiss
import numpy as np
from numpy.typing import NDArray

from effrob.duplicates.alignment import scores, symmetries
from effrob.duplicates.hashes import Miniatures, framings, hashes

THRESHOLD = 0.98
"""The lowest score of a near-duplicate. benchmarks/near_duplicates.py shows how it was chosen."""
_SYMMETRIES, _THEIR_THRESHOLDS = (0.9, 0.98), (0.98, 0.998)
"""Many objects share a symmetric outline, such as a disc, so such an image must match closely."""
_LOWEST_SIMILARITY = 0.8
_CANDIDATES = 3
_MOST_SCANNED = 2000
"""Up to this many images, every hash is compared. More are clustered first."""
_BATCH = 256

Rows = NDArray[np.int64]


class Match(NamedTuple):
    row: int
    other_row: int
    score: float


class Searcher:
    def __init__(self, others: Miniatures, threads: int = 1) -> None:
        faiss.omp_set_num_threads(threads)
        self._others, rows = others, _compared(others)
        parts = np.array_split(rows, len(rows) // 10_000 + 1)
        vectors = np.concatenate([hashes(others[part])[:, 0] for part in parts])
        is_large = len(rows) > _MOST_SCANNED
        kind = f"IVF{int(len(rows) ** 0.5)},Flat" if is_large else "IDMap,Flat"
        self._index = faiss.index_factory(vectors.shape[1], kind, faiss.METRIC_INNER_PRODUCT)
        self._index.train(vectors)
        self._index.add_with_ids(vectors, rows)

    def best(self, images: Miniatures, threshold: float = THRESHOLD) -> list[Match]:
        """The closest copy of each image that has one."""
        found = sorted(self._matches(images, threshold), key=lambda match: match.score)
        return sorted({match.row: match for match in found}.values())

    def take_copies(self, images: Miniatures) -> list[int]:
        """The rows of all the copies of these images, however many one has. It forgets them."""
        taken: set[int] = set()
        while found := list(self._matches(images, THRESHOLD)):
            taken.update(match.other_row for match in found)
            self._index.remove_ids(faiss.IDSelectorBatch(np.array(list(taken))))
            images = images[sorted({match.row for match in found})]
        return sorted(taken)

    def _matches(self, images: Miniatures, threshold: float) -> Iterator[Match]:
        compared = _compared(images)
        for start in range(0, len(compared), _BATCH):
            batch = compared[start : start + _BATCH]
            places, others, guesses = self._candidates(images[batch])
            if not len(rows := batch[places]):
                continue
            found = scores(images[rows], self._others[others], framings()[guesses])
            if (kept := found >= threshold).any():
                own = symmetries(images[rows[kept]])
                kept[kept] = found[kept] >= np.interp(own, _SYMMETRIES, _THEIR_THRESHOLDS, left=0)
                yield from map(Match, *(each[kept].tolist() for each in (rows, others, found)))

    def _candidates(self, images: Miniatures) -> tuple[Rows, Rows, Rows]:
        """For each image, the few others with the nearest hashes, each with its best framing."""
        queries = hashes(images, len(framings()))
        nearest = self._index.search(queries.reshape(-1, queries.shape[2]), 1)
        similarity, others = (each.reshape(len(images), -1) for each in nearest)
        rows, found = np.arange(len(images)), []
        for _ in range(_CANDIDATES):
            guesses = similarity.argmax(axis=1)
            chosen, is_near = others[rows, guesses], similarity[rows, guesses] > _LOWEST_SIMILARITY
            found.append(np.stack([rows, chosen, guesses])[:, is_near])
            similarity[others == chosen[:, None]] = -1
        places, chosen, guesses = np.concatenate(found, axis=1)
        return places, chosen, guesses


def _compared(images: Miniatures) -> Rows:
    return np.flatnonzero(images.any(axis=(1, 2)))
