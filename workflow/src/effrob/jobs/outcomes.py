"""From a study's scores to what the analysis takes: each set's hits, with labels and photos."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from effrob.analysis.scored import Photos, Scored, pooled
from effrob.data.images import photo_ids, read_labels
from effrob.data.slices import read_slices
from effrob.jobs.scores import View
from effrob.jobs.shard_warnings import Scores
from effrob.jobs.suite_tables import digest_of_suite
from effrob.planning.common_classes import DROPPED, CommonClasses
from effrob.spec.collecting import grouped
from effrob.spec.files import digest
from effrob.spec.studies import Metric
from effrob.spec.testsets import TestSet


class Outcomes:
    """`views` has each set's views in the order of its scores' `hits`."""

    def __init__(
        self,
        models: Sequence[str],
        testsets: Mapping[str, TestSet],
        suites: Mapping[str, Sequence[str]],
        views: Mapping[str, Sequence[View]],
        scores: Scores,
        metric: Metric,
    ) -> None:
        self._models, self._testsets, self._suites = tuple(models), testsets, suites
        self._views, self._scores, self._metric = views, scores, metric
        self._labels: dict[str, NDArray[np.int32]] = {}

    def scored(self, name: str, common: CommonClasses) -> Scored:
        """A set or a suite, on one comparison's classes."""
        if members := self._suites.get(name):
            each = {member: self.scored(member, common) for member in members}
            whole = digest_of_suite({member: one.digest for member, one in each.items()})
            return pooled(list(each.values()), whole)
        testset, view = self._testsets[name], common.views[name]
        position = self._views[name].index(view)
        hits = b"".join(self._scores[model, name].hits[position] for model in self._models)
        photos, labels, identity = self._photos[name], None, testset.digest
        is_worst = self._metric == "worst_slice" and testset.slices is not None
        if is_worst:
            labels = read_slices(testset)[1]
            identity = digest([identity, labels.tolist()])
        elif self._metric == "mean_per_class":
            labels = self._classes(name, view)
        if DROPPED in view:
            kept = self._classes(name, view) != DROPPED
            photos = replace(photos, rows=photos.rows[kept])
            labels = None if labels is None else labels[kept]
        return Scored(
            models=self._models,
            n=len(photos.rows),
            n_classes=len(common.names),
            hits=np.frombuffer(hits, np.uint8).reshape(len(self._models), -1),
            restricted=len(common.names) != len(view),
            classes=common.names,
            labels=labels,
            digest=identity,
            worst=is_worst,
            photos=photos,
        )

    def _classes(self, name: str, view: View) -> NDArray[np.int32]:
        """Each image's class in the comparison, or DROPPED."""
        if name not in self._labels:
            self._labels[name] = read_labels(self._testsets[name])[1]
        return np.array(view, np.int32)[self._labels[name]]

    @cached_property
    def _photos(self) -> dict[str, Photos]:
        """Sets share photos through `from`, and a suite's members through their ids."""
        suite_of = {name: suite for suite, members in self._suites.items() for name in members}
        roots = {name: testset.photos_of or name for name, testset in self._testsets.items()}
        roots = {name: suite_of.get(root, root) for name, root in roots.items()}
        members = grouped((suite_of[name], name) for name in roots if name in suite_of)
        roots |= {name: roots[own[0]] for own in members.values() for name in own}
        sizes = Counter(roots.values())
        shared = {name: root for name, root in roots.items() if sizes[root] > 1}
        places: dict[str, dict[str, int]] = defaultdict(dict)
        by_file: dict[tuple[str, Path], NDArray[np.int32]] = {}
        rows = {}
        for name, root in shared.items():
            testset, known = self._testsets[name], places[root]
            if (key := (root, testset.photos or testset.index)) not in by_file:
                numbers = [known.setdefault(photo, len(known)) for photo in photo_ids(testset)]
                by_file[key] = np.array(numbers, np.int32)
            rows[name] = by_file[key]
        sizes_alone = {n: sum(t.counts) for n, t in self._testsets.items() if n not in shared}
        found = {name: Photos(roots[name], n, np.arange(n)) for name, n in sizes_alone.items()}
        return found | {n: Photos(root, len(places[root]), rows[n]) for n, root in shared.items()}
