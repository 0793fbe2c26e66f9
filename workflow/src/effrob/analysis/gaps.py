"""The gap between two groups under one fit: on one OOD set, and on average over several."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from effrob.analysis import verdicts
from effrob.analysis.baseline import NEGLIGIBLE, Fit
from effrob.analysis.comparison import Comparison
from effrob.analysis.estimates import Estimate, weighted_sum
from effrob.analysis.offsets import Members, NoSlopesError, Offset, Regression, Sample
from effrob.analysis.pairs import Pair, Side, sides_of, whole_baseline
from effrob.analysis.scales import Floats, Scale
from effrob.spec.groups import BASELINE

FEWEST_FAMILIES = 3
ON_EVERY_SET = " with every OOD set"
NO_SLOPES = "no test: within their groups, the baseline models fix no slopes"
ONE_FAMILY = "no test: the slopes hang on one family"


@dataclass(frozen=True)
class Gap:
    pair: Pair
    families: tuple[int, int]
    """Of the group, and of what it is set against."""
    n_extrapolated: int
    in_points: Callable[[Floats], Floats]
    """From offsets to what the group's models would lose if they fell by each."""
    offset: float = np.nan
    offset_se: float = np.nan
    difference: float = np.nan
    estimates: tuple[Estimate, ...] = ()
    """The plain one and the adjusted one, or none if there is no test."""
    obstacle: str = ""
    """Why there is no test."""
    limited_by: str = "runs"
    """What widens the interval most: uncertain slopes (`tilt`), too few `images` or `runs`."""
    noise_dominates: bool = False
    """Whether the two estimates differ more for noise in the ID accuracies than for a curve."""
    for_average: "Gap | None" = None
    """The gap between the models that have every OOD set, if some do not."""


def gaps_of(
    comparison: Comparison,
    fit: Fit,
    pairs: Sequence[Pair],
    image_noise: Floats,
    family_numbers: Mapping[str, int],
    complete: NDArray[np.bool_] | None = None,
) -> list[Gap]:
    """For the average, `family_numbers` covers the study and `complete` models have every set."""
    columns = [*comparison.columns_of(fit.id), -1]
    families = np.array([family_numbers[name] for name in comparison.families])
    sample = Sample(
        comparison.scaled[:, columns],
        image_noise.take(columns, axis=2),
        families,
        len(family_numbers),
    )
    beyond = verdicts.extrapolated(fit, sample.values[:, :-1], comparison.in_baseline)

    @cache
    def members(side: Side, adjusted: bool) -> Members:
        # The plain offset from the whole baseline is from the fit in fits.csv, which is unweighted.
        if side.name == BASELINE and not adjusted:
            return Members(side.rows, np.ones(len(side.rows)))
        _, position, sizes = np.unique(families[side.rows], return_inverse=True, return_counts=True)
        return Members(side.rows, 1 / sizes[position])

    @cache
    def regression(within_groups: bool, adjusted: bool) -> Regression:
        fitted = sides_of(comparison, fitted=True).values()
        sides = fitted if within_groups else [whole_baseline(comparison)]
        strata = [members(side, adjusted) for side in sides]
        return Regression(sample, strata, fit if adjusted else None)

    def measured(pair: Pair) -> Gap:
        group, against = members(pair.group, True), members(pair.against, True)
        counts = round(group.weights.sum()), round(against.weights.sum())
        in_points = partial(_in_points, fit.scale, sample.values[group.rows, -1], group.weights)
        gap = Gap(pair, counts, int(beyond[pair.held_out].sum()), in_points)
        gap = replace(gap, obstacle=_too_few(pair, counts))
        if not min(counts):
            return gap
        try:
            plain = regression(pair.within_baseline, False)
        except NoSlopesError:
            return replace(gap, obstacle=gap.obstacle or NO_SLOPES, limited_by="tilt")
        value = plain.value(members(pair.group, False), members(pair.against, False))
        gap = replace(gap, offset=value, difference=float(in_points(np.array([value]))[0]))
        if gap.obstacle:
            return gap
        if plain.hangs_on_one_family:
            return replace(gap, obstacle=ONE_FAMILY, limited_by="tilt")
        # A pair and its reverse must be one test.
        swap = (counts[0], pair.group.name) > (counts[1], pair.against.name)
        sides = (pair.against, pair.group) if swap else (pair.group, pair.against)
        first, second = (
            regression(pair.within_baseline, adjusted).offset(
                *(members(s, adjusted) for s in sides)
            )
            for adjusted in (False, True)
        )
        sign = np.array([-1.0 if swap else 1.0])
        return replace(
            gap,
            offset_se=first.estimate.se,
            estimates=tuple(weighted_sum([one.estimate], sign) for one in (first, second)),
            limited_by=_limited_by(second),
            noise_dominates=_noise_dominates(first, second),
        )

    def with_complete_models(gap: Gap) -> Gap:
        if complete is None:
            return gap
        pair = Pair(gap.pair.group.among(complete), gap.pair.against.among(complete))
        return gap if pair == gap.pair else replace(gap, for_average=measured(pair))

    return [with_complete_models(measured(pair)) for pair in pairs]


def average(gaps: Sequence[Gap]) -> Gap:
    """The mean of one pair's gaps on several OOD sets. Its estimates are in points."""
    gaps = [gap.for_average or gap for gap in gaps]
    smallest = min(
        gaps, key=lambda gap: (ON_EVERY_SET not in gap.obstacle, not gap.obstacle, gap.families)
    )
    mean = replace(
        smallest,
        n_extrapolated=min(max(gap.n_extrapolated for gap in gaps), len(smallest.pair.held_out)),
        in_points=lambda points: points.clip(-100, 100),
        offset=float(np.mean([gap.offset for gap in gaps])),
        difference=float(np.mean([gap.difference for gap in gaps])),
    )
    if mean.obstacle:
        return mean
    shares = np.full(len(gaps), 1 / len(gaps))
    rates = np.array([_points_per_offset(gap) for gap in gaps])
    plain, adjusted = zip(*(gap.estimates for gap in gaps), strict=True)
    widest = gaps[int(np.argmax(rates * [estimate.se for estimate in adjusted]))]
    return replace(
        mean,
        offset_se=weighted_sum(plain, shares).se,
        estimates=(weighted_sum(plain, shares * rates), weighted_sum(adjusted, shares * rates)),
        limited_by=widest.limited_by,
        noise_dominates=widest.noise_dominates,
    )


def _points_per_offset(gap: Gap) -> float:
    step = gap.offset if abs(gap.offset) > NEGLIGIBLE else NEGLIGIBLE
    return float(gap.in_points(np.array([step]))[0] / step)


def _in_points(scale: Scale, scaled: Floats, weights: Floats, offsets: Floats) -> Floats:
    lost = scale.inverse(scaled) - scale.inverse(scaled - offsets[:, None])
    return np.asarray(lost @ weights / weights.sum())


def _too_few(pair: Pair, counts: tuple[int, int]) -> str:
    if min(counts) >= FEWEST_FAMILIES:
        return ""
    side = pair.group if counts[0] <= counts[1] else pair.against
    name = "the baseline" if side.name == BASELINE else side.name
    has = ("no model", "1 family", "2 families")[min(counts)] + ON_EVERY_SET * side.is_reduced
    return f"no test: {name} has {has}, and a test needs {FEWEST_FAMILIES} families"


def _limited_by(offset: Offset) -> str:
    half = offset.estimate.se**2 / 2
    if offset.slope_variance > half:
        return "tilt"
    return "images" if offset.image_variance > half else "runs"


def _noise_dominates(plain: Offset, adjusted: Offset) -> bool:
    curve_shift = adjusted.estimate.value - plain.estimate.value - adjusted.noise_shift
    return abs(adjusted.noise_shift) + adjusted.estimate.unknown_slopes > abs(curve_shift)
