"""From a model's outputs to each image's ranking of a test set's classes. Needs no torch."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int32]
Reals = NDArray[np.floating[Any]]


class ClassScores:
    """A class scores the maximum of its outputs, and -inf where it has none."""

    def __init__(self, outputs_of_class: Sequence[Sequence[int]]) -> None:
        self._n_classes = len(outputs_of_class)
        # Classes that merge equally many outputs are gathered in one step.
        by_count = defaultdict(list)
        for index, outputs in enumerate(outputs_of_class):
            if outputs:
                by_count[len(outputs)].append(index)
        self._gathers = [
            (np.array(classes), np.array([outputs_of_class[index] for index in classes]).T)
            for classes in by_count.values()
        ]

    def __call__(self, outputs: Reals) -> Reals:
        scores = np.full((len(outputs), self._n_classes), -np.inf, outputs.dtype)
        for classes, members in self._gathers:
            scores[:, classes] = outputs.take(members, axis=1).max(axis=1)
        return scores


def rank(scores: Reals, labels: Integers) -> tuple[Integers, Integers]:
    """Each row's classes by falling score, cut after its label. Ties go to the lower index.

    Returns the rankings end to end, and their lengths.
    """
    own = np.take_along_axis(scores, labels[:, None], axis=1)
    kept = (scores > own) | ((scores == own) & (np.arange(scores.shape[1]) <= labels[:, None]))
    lengths = kept.sum(axis=1, dtype=np.int32)
    classes = (np.flatnonzero(kept) % scores.shape[1]).astype(np.int32)
    ends = lengths.cumsum()
    for row in np.flatnonzero(lengths > 1):
        ranking = classes[ends[row] - lengths[row] : ends[row]]
        ranking[:] = ranking[np.argsort(-scores[row, ranking], kind="stable")]
    return classes, lengths
