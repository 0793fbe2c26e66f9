"""Per-image outcomes: what the analysis takes from shards."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from effrob.analysis.scales import Floats

BLOCK_CELLS = 2**24
DECIMALS = 10
"""Sums of weights are rounded to this, so that a perfect score is exactly 100%."""


@dataclass(frozen=True)
class Scored:
    """One test set, restricted to one comparison's classes, for every evaluated model."""

    models: tuple[str, ...]
    n: int
    n_classes: int
    hits: NDArray[np.uint8]
    """`np.packbits` of each model's top-1 hits: a row per model, the same images in each."""
    restricted: bool = False
    """Whether the comparison drops or merges any of the classes that this set has images of."""
    classes: tuple[str, ...] = ()
    """The comparison's classes by name, which a saved fit records and checks."""
    labels: NDArray[np.int32] | None = None
    """Each image's class, if every class is to count alike. Otherwise every image does."""
    digest: str = ""
    """Identifies the whole test set's images and labels."""

    @cached_property
    def class_sizes(self) -> NDArray[np.int64]:
        """For each image, the number of images in its class. All of them, without `labels`."""
        if self.labels is None:
            return np.full(self.n, self.n)
        return np.bincount(self.labels)[self.labels]

    @cached_property
    def shares(self) -> Floats:
        """Each image's part in an accuracy."""
        weights = 1 / self.class_sizes
        return np.asarray(weights / weights.sum())

    @cached_property
    def effective_n(self) -> float:
        """As many images of equal weight would measure an accuracy as well (Kish)."""
        return self.n if self.labels is None else float(1 / np.square(self.shares).sum())

    @cached_property
    def correct(self) -> NDArray[np.int64]:
        return np.asarray(np.bitwise_count(self.hits).sum(axis=1), dtype=np.int64)

    @cached_property
    def accuracy(self) -> Floats:
        """Each model's, in percent."""
        if self.labels is None:
            return 100 * self.correct / self.n
        return np.round(self.sums(100 * self.shares[None]).ravel(), DECIMALS)

    @property
    def block(self) -> int:
        """How many rows of this many images to hold at once."""
        return max(1, BLOCK_CELLS // self.n)

    def sums(self, weights: NDArray[np.float32] | Floats) -> Floats:
        """Of shape (rows of `weights`, models): the weight of the images that a model gets."""
        sums = np.empty((len(weights), len(self.models)))
        for start in range(0, len(self.models), self.block):
            hits = np.unpackbits(self.hits[start : start + self.block], axis=1, count=self.n)
            sums[:, start : start + self.block] = np.dot(weights, hits.astype(weights.dtype).T)
        return sums
