"""Per-image outcomes: what the analysis takes from shards."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from effrob.analysis.scales import Floats

BLOCK_CELLS = 2**24
DECIMALS = 10
"""Sums of weights are rounded to this, so that a perfect score is exactly 100%."""


@dataclass(frozen=True)
class Photos:
    """Which photo each image shows. Sets that share photos are resampled together."""

    of: str
    """The test set that has the original photos."""
    count: int
    """How many photos that set has."""
    rows: NDArray[np.integer]
    """For each image, its photo's place in that set."""


@dataclass(frozen=True)
class Scored:
    """One test set, restricted to one comparison's classes, for every evaluated model."""

    models: tuple[str, ...]
    n: int
    n_classes: int
    hits: NDArray[np.uint8]
    """`np.packbits` of each model's hits: a row per model, the same images in each."""
    restricted: bool = False
    """Whether the comparison drops or merges any of the classes that this set has images of."""
    classes: tuple[str, ...] = ()
    """The comparison's classes by name, which a saved fit records and checks."""
    labels: NDArray[np.int32] | None = None
    """Each image's class or slice, for a metric that is made from their accuracies."""
    digest: str = ""
    """Identifies the whole test set's images and labels."""
    worst: bool = False
    """Whether the metric is the lowest of those accuracies, and not their mean."""
    photos: Photos | None = None
    """Without it, each image is a photo that no other set has."""
    members: tuple["Scored", ...] = ()
    """A suite's sets. Its accuracy is their mean, and it has no hits of its own."""

    @cached_property
    def class_sizes(self) -> NDArray[np.int64]:
        """For each image, the number of images with its label. All of them, without `labels`."""
        if self.labels is None:
            return np.full(self.n, self.n)
        return np.bincount(self.labels)[self.labels]

    @cached_property
    def n_photos(self) -> int:
        """The size that outputs give. A table that counted every copy would be too sure."""
        if self.members:
            return self.members[0].n_photos
        return len(np.unique(self.photos.rows)) if self.photos else self.n

    @cached_property
    def effective_n(self) -> float:
        """As many independent images of equal weight would measure an accuracy as well (Kish)."""
        if self.members:
            return min(member.effective_n for member in self.members)
        weights = 1 / self.class_sizes
        if self.worst and self.labels is not None:
            weights *= self.labels == self.labels[self.class_sizes.argmin()]
        if self.photos:
            weights = np.bincount(self.photos.rows, weights).astype(float)
        return round(float(weights.sum() ** 2 / np.square(weights).sum()), 6)

    @cached_property
    def correct(self) -> NDArray[np.int64]:
        if self.members:
            return np.asarray(np.sum([member.correct for member in self.members], axis=0))
        return np.asarray(np.bitwise_count(self.hits).sum(axis=1), dtype=np.int64)

    @cached_property
    def accuracy(self) -> Floats:
        """Each model's, in percent."""
        if self.members:
            return np.asarray(np.mean([member.accuracy for member in self.members], axis=0))
        if self.labels is None:
            return 100 * self.correct / self.n
        return self._from_labels(np.ones((1, self.n))).ravel()

    def resample(self, resamples: int, rng: np.random.Generator) -> Floats:
        """Accuracies of shape (resamples, models). A row is one draw of photos, for every model."""
        first = (self.members or (self,))[0]
        count = first.photos.count if first.photos else first.n
        block = max(1, BLOCK_CELLS // max(count, first.n))
        found: list[Floats] = []
        for start in range(0, resamples, block):
            # float32 adds whole numbers exactly up to 2**24, in any order and on any thread.
            kind = np.float32 if max(count, first.n) <= 2**24 else np.float64
            times = np.empty((min(block, resamples - start), count), dtype=kind)
            for row in times:
                row[:] = np.bincount(rng.integers(count, size=count), minlength=count)
            found.append(np.mean([one._drawn(times) for one in self.members or (self,)], axis=0))
        return np.concatenate(found)

    def _drawn(self, times: NDArray[np.floating]) -> Floats:
        """The accuracies when each photo is drawn so many times."""
        if self.photos:
            times = times.take(self.photos.rows, axis=1)
        if self.labels is None:
            total = times.sum(axis=1, keepdims=True, dtype=float)
            return np.where(
                total > 0, 100 * self._sums(times) / np.maximum(total, 1), self.accuracy
            )
        # Every class keeps its weight, so none is ever empty, and a small one its full variance.
        sizes = self.class_sizes
        class_means = (
            np.array([np.bincount(self.labels, row)[self.labels] for row in times]) / sizes
        )
        return self._from_labels(
            1 + (times - class_means) * np.sqrt(sizes / np.maximum(sizes - 1, 1))
        )

    def _from_labels(self, weights: Floats) -> Floats:
        assert self.labels is not None
        shares, labels = 100 * weights / self.class_sizes, np.unique(self.labels)
        if self.worst:
            parts = (self.labels == label for label in labels)
            found = np.min([self._sums(shares[:, part], part) for part in parts], axis=0)
        else:
            found = self._sums(shares) / len(labels)
        return np.asarray(np.round(found, DECIMALS).clip(0, 100))

    def _sums(
        self, weights: NDArray[np.floating], part: NDArray[np.bool_] | slice = slice(None)
    ) -> Floats:
        """Of shape (rows of `weights`, models): the weight of the images that a model hits."""
        sums, block = np.empty((len(weights), len(self.models))), max(1, BLOCK_CELLS // self.n)
        for start in range(0, len(self.models), block):
            hits = np.unpackbits(self.hits[start : start + block], axis=1, count=self.n)[:, part]
            sums[:, start : start + block] = np.dot(weights, hits.astype(weights.dtype).T)
        return sums


def pooled(members: Sequence[Scored], digest: str) -> Scored:
    """A suite, from members that have the same models and show photos of the same set."""
    first = members[0]
    return replace(
        first,
        n=sum(member.n for member in members),
        hits=first.hits[:, :0],
        labels=None,
        digest=digest,
        members=tuple(members),
    )
