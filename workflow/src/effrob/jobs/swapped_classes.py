"""The trace of a wrong class order: classes that a model takes for one another."""

import math

import numpy as np

from effrob.store.rankings import Integers

FEWEST_MISTAKES = 3
"""The fewest mistakes that count. Among classes of an image or two, cycles form by chance."""


def swapped_classes(labels: Integers, top1: Integers, n_classes: int) -> list[int]:
    """The classes in a cycle, where most images of each class are predicted as the next.

    A weak model, or a foreign domain, sends many classes to a few, which makes no cycle.
    """
    sizes = np.bincount(labels, minlength=n_classes)
    wrong = labels != top1
    cells, counts = np.unique(
        labels[wrong].astype(np.int64) * n_classes + top1[wrong], return_counts=True
    )
    truth, answer = np.divmod(cells, n_classes)
    usual = (2 * counts > sizes[truth]) & (counts >= FEWEST_MISTAKES)
    truth, answer, counts = truth[usual], answer[usual], counts[usual]
    while not (is_answered := np.isin(truth, answer)).all():
        truth, answer, counts = truth[is_answered], answer[is_answered], counts[is_answered]
    taken, total = int(counts.sum()), int(sizes[truth].sum())
    return truth.tolist() if 2 * taken - total > 3 * math.sqrt(total) else []
