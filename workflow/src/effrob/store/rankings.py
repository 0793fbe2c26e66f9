"""From a model's scores to each image's ranking of a test set's classes, a batch at a time."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from effrob.spec.collecting import grouped

Integers = NDArray[np.int32]
Reals = NDArray[np.floating[Any]]

_SCORES_AT_ONCE = 1 << 20
_SPILL_BYTES = 1 << 22


class Rankings:
    """Collects the rows of one shard, in any order.

    They wait in an unnamed file in `folder`, since 50,000 images of 21,841 classes can make 4 GB.
    `outputs_of_class` lists, for each class, the outputs whose maximum is its score. A class with
    none comes last. Without it, output i is class i.
    """

    def __init__(
        self,
        ids: Sequence[str],
        labels: ArrayLike,
        folder: Path,
        outputs_of_class: Sequence[Sequence[int]] | None = None,
    ) -> None:
        self.ids = ids
        self.labels = np.asarray(labels, np.int32)
        self.lengths = np.zeros(len(ids), np.int64)
        self._starts = np.zeros(len(ids), np.int64)
        self._merge = None if outputs_of_class is None else ClassScores(outputs_of_class)
        self.missing_classes = tuple(c for c, own in enumerate(outputs_of_class or ()) if not own)
        folder.mkdir(parents=True, exist_ok=True)
        self._file = tempfile.SpooledTemporaryFile(_SPILL_BYTES, dir=str(folder))  # noqa: SIM115
        self._size = 0

    def add(self, rows: ArrayLike, outputs: Reals) -> None:
        """Rank the images at `rows`, from a row of outputs each. The caller refuses NaN."""
        rows = np.asarray(rows)
        step = max(1, _SCORES_AT_ONCE // outputs.shape[1])
        for start in range(0, len(rows), step):
            some, scores = rows[start : start + step], outputs[start : start + step]
            if self._merge:
                scores = self._merge(scores)
            self.add_ranked(some, *rank(scores, self.labels[some]))

    def add_ranked(self, rows: ArrayLike, ranked: ArrayLike, lengths: ArrayLike) -> None:
        """Take rankings that are already cut after their labels, end to end."""
        rows, lengths = np.asarray(rows), np.asarray(lengths, np.int64)
        self._starts[rows] = self._size + 4 * (lengths.cumsum() - lengths)
        self.lengths[rows] = lengths
        self._file.seek(self._size)
        self._size += self._file.write(np.ascontiguousarray(ranked, np.int32).data)

    def read(self, rows: slice) -> Integers:
        """The rankings of these rows, end to end."""
        starts, sizes = self._starts[rows], 4 * self.lengths[rows]
        runs = np.flatnonzero(np.append(True, starts[1:] != (starts + sizes)[:-1]))
        content = bytearray()
        for start, size in zip(starts[runs], np.add.reduceat(sizes, runs), strict=True):
            self._file.seek(start)
            content += self._file.read(size)
        return np.frombuffer(content, np.int32)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()


def rank(scores: Reals, labels: Integers) -> tuple[Integers, Integers]:
    """Each row's classes by falling score, cut after its label. Ties go to the lower index.

    Returns the rankings end to end, and their lengths.
    """
    wrong = scores.argmax(axis=1) != labels
    order = np.empty(scores.shape, np.int32)
    order[:, 0] = labels
    order[wrong] = _falling(scores[wrong])
    lengths = (order == labels[:, None]).argmax(axis=1) + 1
    return order[np.arange(scores.shape[1]) < lengths[:, None]], lengths.astype(np.int32)


def _falling(scores: Reals) -> NDArray[np.int64]:
    if scores.dtype != np.float32:
        return np.argsort(-scores, axis=1, kind="stable")
    # The same order, ten times as fast: sort integers that hold the score above the class.
    bits = (np.float32(0) - scores).view(np.int32)  # the subtraction leaves no negative zero
    keys = (bits ^ ((bits >> 31) & 0x7FFFFFFF)).astype(np.int64) << 32
    keys |= np.arange(scores.shape[1])
    keys.sort(axis=1)
    return keys & 0xFFFFFFFF


class ClassScores:
    """From outputs to class scores. Classes of equally many outputs are gathered in one step."""

    def __init__(self, outputs_of_class: Sequence[Sequence[int]]) -> None:
        self._n_classes = len(outputs_of_class)
        by_count = grouped((len(own), index) for index, own in enumerate(outputs_of_class) if own)
        self._gathers = [
            (np.array(classes), np.array([outputs_of_class[index] for index in classes]).T)
            for classes in by_count.values()
        ]

    def __call__(self, outputs: Reals) -> Reals:
        scores = np.full((len(outputs), self._n_classes), -np.inf, outputs.dtype)
        lowest = np.finfo(outputs.dtype).min  # even an output of -inf beats a missing class
        for classes, members in self._gathers:
            scores[:, classes] = outputs.take(members, axis=1).max(axis=1, initial=lowest)
        return scores
