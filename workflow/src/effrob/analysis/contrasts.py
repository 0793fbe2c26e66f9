"""Whether one group is more robust than another. `StudyResult.contrasts` describes the columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy import special

from effrob.analysis import verdicts
from effrob.analysis.baseline import ALPHA, NEGLIGIBLE, Fit
from effrob.analysis.comparison import Comparison
from effrob.analysis.intervals import Bootstrap
from effrob.analysis.offsets import Design, Offset, Replicated, Rows, family_weights, offset
from effrob.analysis.pairs import Pair, Side, sides_of
from effrob.analysis.scales import Floats
from effrob.analysis.trials import Trial, trials_of
from effrob.spec.groups import BASELINE

FEWEST_FAMILIES = 3
SHRUNK = 0.5
"""A gap can vanish only if it keeps under this share of its size."""

COLUMNS = {
    **dict.fromkeys(["ood", "id", "group", "against"], "str"),
    **dict.fromkeys(["n_models", "n_families"], "int64"),
    **dict.fromkeys(["difference", "low", "high", "offset", "offset_se", "p_value"], "float64"),
    **dict.fromkeys(["verdict", "reason", "fate"], "str"),
    **dict.fromkeys(["extrapolated", "in_baseline"], "bool"),
    "against_families": "int64",
    "limited_by": "str",
    **dict.fromkeys(["n_held_out", "n_extrapolated"], "int64"),
}


@dataclass(frozen=True)
class Test:
    offset: Offset
    families: tuple[int, int]
    """Of the group, and of what it is set against."""
    obstacle: str
    """Why there is no test, or empty."""

    @property
    def se(self) -> float:
        return np.nan if self.obstacle else self.offset.se

    @property
    def dof(self) -> int:
        return max(min(self.families) - 1, 1)

    @property
    def p(self) -> float:
        t = abs(self.offset.value) / np.maximum(self.se, NEGLIGIBLE)
        return float(2 * special.stdtr(self.dof, -t))

    @property
    def limited_by(self) -> str:
        """What widens the interval most: the fit's `tilt`, too few `images`, or too few `runs`."""
        found = self.offset
        if self.obstacle:
            return "runs" if min(self.families) < FEWEST_FAMILIES else "tilt"
        if found.level_variance < found.family_variance / 2:
            return "tilt"
        # The scatter between families holds the images' noise once more.
        return "images" if found.image_variance > found.family_variance / 2 else "runs"


def contrasts_of(
    comparison: Comparison,
    fits: Sequence[Fit],
    pairs: Sequence[Pair],
    bootstrap: Bootstrap,
    margin: float,
) -> pd.DataFrame:
    """`fits` are the lines, then the plane if there is one."""
    if not pairs:
        return pd.DataFrame(columns=list(COLUMNS)).astype(COLUMNS)
    resamples = bootstrap.images_alone()
    *lines, last = (_rows(comparison, fit, pairs, resamples, margin) for fit in fits)
    return pd.concat([*(with_fates(line, last) for line in lines), last], ignore_index=True)


def _rows(
    comparison: Comparison, fit: Fit, pairs: Sequence[Pair], resamples: Floats, margin: float
) -> pd.DataFrame:
    columns = comparison.columns_of(fit.id)
    x, y, fitted = comparison.scaled[:, columns], comparison.scaled[:, -1], comparison.in_baseline

    def run(trial: Trial) -> tuple[list[Test], Floats, verdicts.Verdicts]:
        tests = _tests(comparison, columns, pairs, resamples, trial)
        p = _adjusted(pairs, tests)
        return tests, p, verdicts.verdicts(p, np.array([test.offset.value for test in tests]))

    beyond = verdicts.extrapolated(fit, x, fitted)
    outside = np.array([beyond[pair.held_out].sum() for pair in pairs])
    tests, p_values, plain = run(Trial())
    trials = trials_of(fit, x, y, fitted, comparison.models)
    held, failures = verdicts.surviving(plain, outside > 0, trials, lambda trial: run(trial)[2])

    rows = []
    for index, (pair, test) in enumerate(zip(pairs, tests, strict=True)):
        reach = special.stdtrit(test.dof, 1 - ALPHA / 2) * test.se
        ends = test.offset.value + np.array([0, -reach, reach])
        difference, low, high = _in_points(comparison, pair.group.rows, ends)
        is_same = plain[index] == "none" and -margin <= low and high <= margin
        rows.append(
            (
                *(comparison.ood, fit.name, pair.group.name, pair.against.name),
                *(len(pair.group.rows), test.families[0], difference, low, high),
                *(test.offset.value, test.se, p_values[index]),
                *("same" if is_same else str(held[index]), test.obstacle or failures[index], ""),
                *(outside[index] > 0, pair.group.in_baseline, test.families[1], test.limited_by),
                *(len(pair.held_out), outside[index]),
            )
        )
    return pd.DataFrame(rows, columns=list(COLUMNS))


def with_fates(line: pd.DataFrame, plane: pd.DataFrame) -> pd.DataFrame:
    """A line's rows, with what the plane makes of each of its gains and losses."""
    gap, stays = line["verdict"].isin(verdicts.GAPS), plane["verdict"].isin(verdicts.GAPS)
    small = ~stays & (plane["difference"].abs() < SHRUNK * line["difference"].abs())
    excluded = (line["difference"] < plane["low"]) | (line["difference"] > plane["high"])
    fate = np.select(
        [~gap, plane["verdict"] == line["verdict"], small & excluded, small & plane["low"].notna()],
        ["", "remains", "vanishes", "shrinks"],
        "undecided",
    )
    return line.assign(fate=fate)


def _tests(
    comparison: Comparison,
    columns: list[int],
    pairs: Sequence[Pair],
    resamples: Floats,
    trial: Trial,
) -> list[Test]:
    def regressed(scaled: Floats) -> Floats:
        return np.concatenate([trial.regressors(scaled[..., columns]), scaled[..., -1:]], axis=-1)

    families, kept = comparison.family_numbers, trial.kept(len(comparison.models))
    design = Design(regressed(comparison.scaled), regressed(resamples), families)

    def weighted(side: Side) -> tuple[Rows, Floats]:
        rows = side.rows[kept[side.rows]]
        # The pooled fit is the one in fits.csv, where every model counts alike.
        return rows, np.ones(len(rows)) if side.name == BASELINE else family_weights(families[rows])

    @cache
    def slopes(*, within_groups: bool) -> Replicated:
        pooled = Side(BASELINE, np.flatnonzero(comparison.in_baseline), in_baseline=True)
        sides = sides_of(comparison, fitted=True).values() if within_groups else [pooled]
        return design.slopes([stratum for stratum in map(weighted, sides) if len(stratum[0])])

    @cache
    def level(side: Side) -> tuple[Replicated | None, int]:
        rows, weights = weighted(side)
        return design.mean(rows, weights) if len(rows) else None, len(set(families[rows].tolist()))

    tests = []
    for pair in pairs:
        # Only fitted sides recur often, and there may be thousands of held-out ones.
        (group, n_group), (against, n_against) = (
            (level if side.in_baseline else level.__wrapped__)(side)
            for side in (pair.group, pair.against)
        )
        found = Offset(np.nan)
        if group and against:
            found = offset(group, against, slopes(within_groups=pair.within_baseline))
        tests.append(Test(found, (n_group, n_against), _obstacle(pair, found, n_group, n_against)))
    return tests


def _obstacle(pair: Pair, found: Offset, n_group: int, n_against: int) -> str:
    count, side = (n_group, pair.group) if n_group <= n_against else (n_against, pair.against)
    if count < FEWEST_FAMILIES:
        name = "the baseline" if side.name == BASELINE else side.name
        has = ("no model", "1 family", "2 families")[count]
        return f"no test: {name} has {has}, and a test needs {FEWEST_FAMILIES} families"
    if np.isnan(found.value):
        return "no test: within their groups, the baseline models fix no slopes"
    return "no test: the slopes hang on one family" if np.isnan(found.se) else ""


def _adjusted(pairs: Sequence[Pair], tests: Sequence[Test]) -> Floats:
    raw = {pair.question: t.p for pair, t in zip(pairs, tests, strict=True) if not t.obstacle}
    adjusted = dict(zip(raw, verdicts.holm(np.array(list(raw.values()))), strict=True))
    return np.array([adjusted.get(pair.question, np.nan) for pair in pairs])


def _in_points(comparison: Comparison, rows: Rows, offsets: Floats) -> Floats:
    """What these models would lose, on average, if their scaled accuracy fell by each offset."""
    if not len(rows):
        return np.full(len(offsets), np.nan)
    y, inverse = comparison.scaled[rows, -1], comparison.scale.inverse
    weights = family_weights(comparison.family_numbers[rows])
    return np.asarray((inverse(y) - inverse(y - offsets[:, None])) @ weights / weights.sum())
