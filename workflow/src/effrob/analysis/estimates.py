"""An estimated offset with the sources of its error, and the interval and p-value that follow."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from effrob.analysis.baseline import ALPHA, NEGLIGIBLE
from effrob.analysis.scales import Floats


@dataclass(frozen=True)
class Spread:
    """Each family's part in an estimate's error. Their squares add up to a variance."""

    errors: Floats
    weights: Floats
    """How much each family counts, which gives the degrees of freedom."""
    most_dof: float

    @property
    def variance(self) -> float:
        return float(self.errors @ self.errors)

    @property
    def dof(self) -> float:
        squares = np.square(self.weights)
        families = squares.sum() ** 2 / max(float(squares @ squares), np.finfo(float).tiny)
        return max(min(float(families), self.most_dof), 1)


@dataclass(frozen=True)
class Estimate:
    value: float
    own: Spread
    """Of the families on the side that has fewer of them."""
    expected: Spread
    """What `own` would be if those families scattered as the other side's do."""
    others: Spread
    """Of all other families: the other side's, and those that fix the slopes."""
    shared_noise: Floats
    """By resample of the images, the noise that families share, which their scatter cannot show."""
    unknown_slopes: float
    """The standard error that comes from slopes which the images' noise hides."""

    @cached_property
    def errors(self) -> list[tuple[float, float]]:
        """A standard error with its degrees of freedom, by `own` and then by `expected`."""
        known = float(np.square(self.shared_noise).mean()) + self.unknown_slopes**2
        found = []
        for parts in ((self.own, self.others), (self.expected, self.others)):
            variance = max(known + sum(part.variance for part in parts), NEGLIGIBLE**2)
            uncertainty = sum((part.variance / variance) ** 2 / part.dof for part in parts)
            found.append((variance**0.5, 1 / max(uncertainty, NEGLIGIBLE)))  # Satterthwaite
        return found

    @property
    def se(self) -> float:
        return max(se for se, _ in self.errors)


def interval(estimates: Sequence[Estimate]) -> tuple[float, float]:
    """The shortest interval that holds each estimate's 95% confidence interval."""
    ends = [
        one.value + sign * se * float(special.stdtrit(dof, 1 - ALPHA / 2))
        for one in estimates
        for se, dof in one.errors
        for sign in (-1, 1)
    ]
    return min(ends), max(ends)


def p_value(estimates: Sequence[Estimate]) -> float:
    """Two-sided. It is under 0.05 exactly when `interval` excludes zero."""
    if len({np.sign(one.value) for one in estimates}) > 1:
        return 1
    return max(
        float(2 * special.stdtr(dof, -abs(one.value) / se))
        for one in estimates
        for se, dof in one.errors
    )


def weighted_sum(estimates: Sequence[Estimate], weights: Floats) -> Estimate:
    """Errors add by family and by resample, so whatever the estimates share counts in full."""

    def total(parts: Sequence[object], name: str) -> Floats:
        return np.asarray(weights @ np.array([getattr(part, name) for part in parts]))

    def spread(name: str) -> Spread:
        parts = [getattr(one, name) for one in estimates]
        most_dof = min(part.most_dof for part in parts)
        return Spread(total(parts, "errors"), total(parts, "weights"), most_dof)

    return Estimate(
        float(total(estimates, "value")),
        spread("own"),
        spread("expected"),
        spread("others"),
        total(estimates, "shared_noise"),
        float(total(estimates, "unknown_slopes")),
    )
