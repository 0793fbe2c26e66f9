"""How far one set of models lies above another at equal ID accuracy, and how well that is known.

An offset is the difference of two mean OOD accuracies, less what the slopes make of the
difference in ID accuracies. Means and slopes are found as measured, with each family deleted in
turn, and in each resample of the images. Arrays of values have the OOD set in their last column.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from effrob.analysis.scales import Floats

Rows = NDArray[np.intp]
SINGULAR = 1e-12
"""A direction with under this share of the models' scatter fixes no slope."""


@dataclass(frozen=True)
class Replicated:
    measured: Floats
    deleted: Floats
    """A row per family. NaN where nothing can be estimated without that family."""
    resampled: Floats
    """A row per resample of the images."""


@dataclass(frozen=True)
class Offset:
    value: float
    family_variance: float = np.nan
    image_variance: float = np.nan
    level_variance: float = np.nan
    """What `family_variance` would be if the slopes were known."""

    @property
    def se(self) -> float:
        return float(np.sqrt(self.family_variance + self.image_variance))


@dataclass(frozen=True)
class Design:
    values: Floats
    """Of shape (models, columns), on the fit's scale."""
    resamples: Floats
    """Of shape (resamples, models, columns)."""
    families: Rows
    """Each model's family, numbered from 0."""

    @cached_property
    def n_families(self) -> int:
        return int(self.families.max()) + 1

    def mean(self, rows: Rows, weights: Floats) -> Replicated:
        total, families = weights.sum(), self.families[rows]
        mean = weights @ self.values[rows] / total
        pull = self._by_family(families, weights[:, None] * (self.values[rows] - mean))
        rest = total - self._by_family(families, weights)
        rest[rest < SINGULAR * total] = np.nan
        return Replicated(
            mean, mean - pull / rest[:, None], weights @ self.resamples[:, rows] / total
        )

    def slopes(self, strata: list[tuple[Rows, Floats]]) -> Replicated:
        """Weighted least squares with common slopes, and an intercept for each (rows, weights)."""
        width = self.values.shape[1]
        scatter, lost = np.zeros((width, width)), np.zeros((self.n_families, width, width))
        resampled = np.zeros((len(self.resamples), width, width))
        for rows, weights in strata:
            mean, families = self.mean(rows, weights), self.families[rows]
            centred = self.values[rows] - mean.measured
            squares = weights[:, None, None] * _outer(centred)
            scatter += squares.sum(axis=0)
            # A deleted family takes its own squares along, and moves the mean of the others.
            rest = weights.sum() - self._by_family(families, weights)
            moved = np.nan_to_num(mean.deleted - mean.measured)
            lost += self._by_family(families, squares) + rest[:, None, None] * _outer(moved)
            drawn = self.resamples[:, rows] - mean.resampled[:, None]
            resampled += drawn.swapaxes(1, 2) @ (weights[:, None] * drawn)
        floor = SINGULAR * max(float(np.trace(scatter[:-1, :-1])), 1)
        return Replicated(*(_solve(one, floor) for one in (scatter, scatter - lost, resampled)))

    def _by_family(self, families: Rows, terms: Floats) -> Floats:
        sums = np.zeros((self.n_families, *terms.shape[1:]))
        np.add.at(sums, families, terms)
        return sums


def family_weights(families: Rows) -> Floats:
    """Each family has weight 1, shared among its models."""
    _, position, sizes = np.unique(families, return_inverse=True, return_counts=True)
    return 1 / sizes[position]


def offset(group: Replicated, against: Replicated, slopes: Replicated) -> Offset:
    value = float(_rise(group.measured - against.measured, slopes.measured))
    deleted = group.deleted - against.deleted
    resampled = _rise(group.resampled - against.resampled, slopes.resampled)
    usable = resampled[np.isfinite(resampled)]
    return Offset(
        value,
        family_variance=float(np.square(_rise(deleted, slopes.deleted) - value).sum()),
        image_variance=float(usable.var(ddof=1)) if len(usable) > 1 else 0,
        level_variance=float(np.square(_rise(deleted, slopes.measured) - value).sum()),
    )


def _rise(gap: Floats, slopes: Floats) -> Floats:
    return np.asarray(gap[..., -1] - (gap[..., :-1] * slopes).sum(axis=-1))


def _outer(rows: Floats) -> Floats:
    return rows[:, :, None] * rows[:, None, :]


def _solve(scatter: Floats, floor: float) -> Floats:
    """Slopes from scatter matrices of shape (..., columns, columns). NaN where none are fixed."""
    inner = scatter[..., :-1, :-1]
    fixed = np.asarray(np.linalg.eigvalsh(inner)[..., 0] > floor)
    safe = np.where(fixed[..., None, None], inner, np.eye(inner.shape[-1]))
    return np.where(fixed[..., None], np.linalg.solve(safe, scatter[..., :-1, -1:])[..., 0], np.nan)
