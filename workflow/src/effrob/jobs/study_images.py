"""Which image each of a study's outcomes is."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from effrob.analysis.scored import Scored
from effrob.data.images import read_labels
from effrob.planning.common_classes import DROPPED, CommonClasses
from effrob.spec.plan import PlannedStudy
from effrob.spec.testsets import TestSet

Comparisons = Mapping[str, Mapping[str, Scored]]


@dataclass(frozen=True)
class StudyImages:
    study: PlannedStudy
    testsets: Mapping[str, TestSet]
    common: Mapping[str, CommonClasses]
    comparisons: Comparisons

    def parts(self, ood: str, name: str) -> dict[str, Scored]:
        """A test set's outcomes in one comparison, or those of each member of a suite."""
        scored = self.comparisons[ood][name]
        return dict(zip(self.study.members(name), scored.members or (scored,), strict=True))

    def rows(self, ood: str, name: str) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
        """For each outcome of a set, its row in the index and its class in the comparison."""
        if name not in self._labels:
            self._labels[name] = read_labels(self.testsets[name])[1]
        classes = np.array(self.common[ood].views[name], np.int32)[self._labels[name]]
        return np.flatnonzero(classes != DROPPED), classes[classes != DROPPED]

    @cached_property
    def _labels(self) -> dict[str, NDArray[np.int32]]:
        return {}
