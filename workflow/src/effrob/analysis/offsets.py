"""How far one set of models lies above another at equal ID accuracy, and how well that is known.

An offset is the difference of two mean OOD accuracies, less what the slopes make of the
difference in ID accuracies. The plain one takes least-squares slopes. The adjusted one is
bias-corrected matching: it compares each model with those of the nearest predicted accuracy, and
bridges what is left with slopes that allow for noise and for a curve. Both are weighted sums of
the OOD accuracies, so each family's part in the error is its weights times its residuals.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from effrob.analysis.baseline import NEGLIGIBLE, Fit
from effrob.analysis.calibration import Calibration
from effrob.analysis.estimates import Estimate, Spread
from effrob.analysis.scales import Floats

Rows = NDArray[np.intp]
SINGULAR = 1e-12
"""A direction with under this share of the models' scatter fixes no slope."""
FEWEST_MATCHES = 6


@dataclass(frozen=True)
class Sample:
    """Accuracies on the fit's scale, with a column for each ID set and then the OOD set."""

    values: Floats
    """Of shape (models, columns)."""
    noise: Floats
    """Of shape (models, resamples, columns): how far each resample of the images moves them."""
    families: Rows
    """Each model's family, numbered from 0."""
    n_families: int


@dataclass(frozen=True)
class Members:
    rows: Rows
    weights: Floats

    @cached_property
    def shares(self) -> Floats:
        return np.asarray(self.weights / self.weights.sum())

    def centred(self, values: Floats) -> Floats:
        """From these models' values, with a row for each."""
        return np.asarray(values - self.shares @ values)


@dataclass(frozen=True)
class Offset:
    estimate: Estimate
    slope_variance: float
    """The variance that uncertain slopes cause."""
    image_variance: float
    """The variance that the test images cause, whether families share it or not."""
    noise_shift: float
    """How far the correction for noise moved the estimate."""


class NoSlopesError(Exception):
    """The fitted models do not differ along every ID set."""


class Regression:
    """Weighted least squares with common slopes, and an intercept for each stratum."""

    def __init__(self, sample: Sample, strata: Sequence[Members], adjust: Fit | None) -> None:
        """With `adjust`, the offsets are adjusted, and that fit predicts each model's accuracy."""
        self._sample, self._adjust = sample, adjust
        self._fitted = Members(
            np.concatenate([one.rows for one in strata]),
            np.concatenate([one.weights for one in strata]),
        )
        rows, weights = self._fitted.rows, self._fitted.weights
        k = sample.values.shape[1] - 1

        def centred(values: Floats) -> Floats:
            return np.concatenate([one.centred(values[one.rows]) for one in strata])

        measured = centred(sample.values)
        scatter = measured.T @ (weights[:, None] * measured)
        if not _fixes_slopes(scatter[:k, :k]):
            raise NoSlopesError
        self._uncorrected = np.linalg.solve(scatter[:k, :k], scatter[:k, k])
        self._calibration = Calibration.none(k)
        if adjust:
            noise = centred(sample.noise.reshape(len(sample.values), -1))
            noise = (noise * np.sqrt(weights / sample.noise.shape[1])[:, None]).reshape(-1, k + 1)
            dof = max(len(np.unique(sample.families[rows])) - len(strata), 1)
            self._calibration = Calibration.of(scatter, noise.T @ noise, dof)
        corrected = measured - measured[:, :k] @ self._calibration.noise_part
        moments = corrected.T @ (weights[:, None] * corrected)
        self._correction = np.linalg.lstsq(moments[:k, :k], moments[:k, k])[0] - self._uncorrected

        columns = np.concatenate([one.centred(self._columns(one)) for one in strata])
        design, response = columns[:, :-1], columns[:, -1]
        gram = design.T @ (weights[:, None] * design)
        used = len(gram) if _fixes_slopes(gram) else k  # two accuracies show no curve
        inverse = np.zeros_like(gram)
        inverse[:used, :used] = np.linalg.pinv(gram[:used, :used], hermitian=True)
        self._influence = (weights[:, None] * design) @ inverse
        self._slopes = response @ self._influence

        # The first column has each model's residual, and the others its noise in each resample.
        linear = np.append(-self._slopes[:k], 1)
        residuals = self._with_square(sample.values) @ np.append(-self._slopes, 1)
        self._residuals = np.column_stack([residuals, sample.noise @ linear])
        self._fitted_residuals = centred(self._residuals)

        by_family = self._by_family(rows, weights)
        sums, sizes = by_family @ design, np.maximum(self._totals(rows, weights), NEGLIGIBLE)
        shares = self._totals(rows, np.concatenate([one.shares for one in strata]))
        self._leverage = ((sums @ inverse) * sums).sum(axis=1) / sizes + shares
        # A stratum's only family fixes its intercept, and need not fix a slope.
        self._own_leverage = np.where(shares < 1 - NEGLIGIBLE, self._leverage, 0)

    @property
    def hangs_on_one_family(self) -> bool:
        """Whether the slopes are lost if one family is, which leaves their error unknown."""
        return bool((self._own_leverage > 1 - NEGLIGIBLE).any())

    def value(self, group: Members, against: Members) -> float:
        """The plain offset alone, for sides that are too small for its error."""
        values = self._sample.values
        gap = group.shares @ values[group.rows] - against.shares @ values[against.rows]
        return float(gap[-1] - gap[:-1] @ self._uncorrected)

    def offset(self, few: Members, many: Members) -> Offset:
        """Of `few` over `many`, which is the side with more families."""
        k = len(self._uncorrected)
        ours, theirs = self._columns(few), self._columns(many)
        matched = many.shares
        if self._adjust:
            at, among = (self._predicted(columns[:, :k]) for columns in (ours, theirs))
            matched = _nearest(at, among, few.shares, many.weights)
        gap = few.shares @ ours - matched @ theirs
        unmatched = few.shares @ ours - many.shares @ theirs

        pull = self._influence @ gap[:-1]
        our_errors, their_errors = (
            self._by_family(side.rows, shares) @ side.centred(self._residuals[side.rows])
            for side, shares in ((few, few.shares), (many, matched))
        )
        slope_errors = self._by_family(self._fitted.rows, pull) @ self._fitted_residuals
        errors = our_errors - their_errors - slope_errors
        our_weights = self._totals(few.rows, few.shares)
        their_weights = self._totals(many.rows, matched)
        weights = np.abs(our_weights - their_weights - self._totals(self._fitted.rows, pull))

        # A residual is too small by its family's leverage, as in HC2 and CR2.
        sides = our_weights, self._totals(many.rows, many.shares)
        free = 1 - np.maximum.reduce([self._leverage, *sides])
        inflation = 1 / np.sqrt(np.maximum(free, NEGLIGIBLE))
        is_ours, is_theirs = our_weights > 0, their_weights > 0
        is_other = ~is_ours & (weights > 0)
        scatter = their_errors[:, 0] * inflation / np.sqrt(np.where(is_theirs, their_weights, 1))

        noise = (
            few.shares @ self._residuals[few.rows, 1:] - matched @ self._residuals[many.rows, 1:]
        )
        noise -= slope_errors[:, 1:].sum(axis=0)
        image_variance = float(np.square(noise).mean())
        # The families' scatter already holds the noise that is each family's own.
        shared = max(image_variance - np.square(errors[:, 1:]).sum(axis=0).mean(), 0)
        errors = errors[:, 0] * inflation
        estimate = Estimate(
            value=float(gap[-1] - gap[:-1] @ self._slopes),
            own=Spread(errors * is_ours, weights * is_ours, is_ours.sum() - 1),
            expected=Spread(
                scatter * np.linalg.norm(weights[is_ours]),
                np.sqrt(their_weights),
                free[is_theirs].sum(),
            ),
            others=Spread(errors * ~is_ours, weights * ~is_ours, free[is_other].sum()),
            shared_noise=noise * np.sqrt(shared / max(image_variance, NEGLIGIBLE**2)),
            unknown_slopes=float(np.linalg.norm(unmatched[:k] @ self._calibration.hidden)),
        )
        slope_variance = np.square(slope_errors[:, 0] * inflation).sum()
        return Offset(
            estimate,
            float(slope_variance) + estimate.unknown_slopes**2,
            image_variance,
            float(-unmatched[:k] @ self._correction),
        )

    def _columns(self, members: Members) -> Floats:
        values = self._sample.values[members.rows]
        return self._with_square(self._calibration.apply(values, members.weights))

    def _with_square(self, values: Floats) -> Floats:
        """The regressors, then the OOD accuracy."""
        if not self._adjust:
            return values
        x = values[:, :-1]
        return np.column_stack([x, np.square(self._predicted(x)), values[:, -1]])

    def _predicted(self, x: Floats) -> Floats:
        assert self._adjust
        return self._adjust.position(x)

    def _totals(self, rows: Rows, weights: Floats) -> Floats:
        """Each family's sum of these models' weights."""
        families = self._sample.families[rows]
        return np.asarray(np.bincount(families, weights, self._sample.n_families), dtype=float)

    def _by_family(self, rows: Rows, weights: Floats) -> sparse.csc_array:
        """The matrix that takes a weighted sum of these models within each family."""
        return sparse.csc_array(
            (weights, self._sample.families[rows], np.arange(len(rows) + 1)),
            shape=(self._sample.n_families, len(rows)),
        )


def _nearest(ours: Floats, theirs: Floats, our_shares: Floats, their_weights: Floats) -> Floats:
    """Their models' shares, when each of ours takes the √n families that rank around it."""
    order = np.argsort(theirs, kind="stable")
    edges = np.append(0, np.cumsum(their_weights[order]))
    total = edges[-1]
    width = min(max(np.sqrt(total), FEWEST_MATCHES), total)
    starts = np.clip(edges[np.searchsorted(theirs[order], ours)] - width / 2, 0, total - width)
    starts, window = np.unique(starts, return_inverse=True)
    covered = np.clip(edges[:, None] - starts, 0, width) @ np.bincount(window, our_shares)
    shares = np.empty(len(theirs))
    shares[order] = np.maximum(np.diff(covered) / width, 0)
    return np.where(shares > SINGULAR, shares, 0)


def _fixes_slopes(scatter: Floats) -> bool:
    return bool(np.linalg.eigvalsh(scatter)[0] > SINGULAR * max(float(np.trace(scatter)), 1))
