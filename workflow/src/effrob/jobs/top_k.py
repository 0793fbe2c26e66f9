"""Whether a right class is among a stored ranking's first few, also under other labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from effrob.data.indexfile import read_index
from effrob.planning.common_classes import DROPPED
from effrob.spec.testsets import TestSet
from effrob.store.rankings import Integers
from effrob.store.shards import Part

Flags = NDArray[np.bool_]


def among_first(
    part: Part, view: Integers, k: int, right_rows: Integers, right_classes: Integers
) -> tuple[Flags, Flags]:
    """For each row: whether its first k kept classes have a right one, and whether that is unknown.

    Each right answer is a row of the part and a class. A merged class ranks as its best member.
    """
    n, width = len(part.labels), len(view) + 1
    competing = view.copy()
    competing[list(part.info.provenance.missing_classes)] = DROPPED
    rows, ranked = np.repeat(np.arange(n), np.diff(part.offsets)), competing[part.ranked]
    is_ranked = ranked != DROPPED
    if part.info.provenance.top1_only:
        is_ranked &= np.arange(len(rows)) == part.offsets[rows]
    keys = (rows * width + ranked)[is_ranked]
    keys = keys[np.sort(np.unique(keys, return_index=True)[1])]
    rows = keys // width
    first = keys[np.arange(len(rows)) - np.searchsorted(rows, rows) < k]
    answers = right_rows.astype(np.int64) * width + view[right_classes]
    hits = np.bincount(first[np.isin(first, answers)] // width, minlength=n) > 0
    wanted = min(k, len(set(competing.tolist()) - {DROPPED}))
    return hits, ~hits & (np.bincount(rows, minlength=n) < wanted)


@dataclass(frozen=True)
class RightClasses:
    """Other labels for the rows of the original set's shards.

    A ranking stops at its old label, so it settles top-1 accuracy, but not everything.
    """

    testset: TestSet
    original: TestSet

    @cached_property
    def _rows(self) -> tuple[Integers, Integers, Integers]:
        """Each row's own class or DROPPED; and the row and the class of each right answer."""

        assert self.testset.answers
        row_of = {name: row for row, name in enumerate(read_index(self.original.index).ids)}
        own, answers = read_index(self.testset.index), read_index(self.testset.answers)
        classes = np.full(len(row_of), DROPPED, np.int32)
        classes[[row_of[name] for name in own.ids]] = own.labels
        rows = np.array([row_of[name] for name in answers.ids], np.int32)
        return classes, rows, np.array(answers.labels, np.int32)

    @property
    def labels(self) -> Integers:
        """The class that each image counts under, less the images that have none."""
        return np.asarray(self._rows[0][self._rows[0] != DROPPED])

    def hits(self, part: Part, start: int, view: Integers, k: int) -> tuple[Flags, int]:
        """The kept images' hits, and how many are unknown. `start` is the part's first row."""
        labels, rows, classes = self._rows
        labels = labels[start : start + len(part.labels)]
        kept = (labels != DROPPED) & (view[labels] != DROPPED)
        hits, unknown = among_first(part, view, k, rows - start, classes)
        return hits[kept], int(unknown[kept].sum())
