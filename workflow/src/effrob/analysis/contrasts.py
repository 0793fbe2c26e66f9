"""Whether one group is more robust than another. `StudyResult.contrasts` describes the columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from effrob.analysis import verdicts
from effrob.analysis.estimates import interval, p_value
from effrob.analysis.gaps import Gap, average
from effrob.analysis.results import AVERAGE
from effrob.analysis.scales import Floats
from effrob.analysis.verdicts import FAILS_BEND
from effrob.spec.collecting import grouped
from effrob.spec.studies import StudySpec

SHRUNK = 0.5
"""A gap can vanish only if it keeps under this share of its size."""
FAILS_NOISE = "fails the correction for noise"

COLUMNS = {
    **dict.fromkeys(["ood", "id", "group", "against"], "str"),
    **dict.fromkeys(["n_models", "n_families"], "int64"),
    **dict.fromkeys(["difference", "low", "high", "offset", "offset_se", "p_value"], "float64"),
    **dict.fromkeys(["verdict", "reason", "fate"], "str"),
    **dict.fromkeys(["extrapolated", "in_baseline"], "bool"),
    "against_families": "int64",
    "limited_by": "str",
    **dict.fromkeys(["n_held_out", "n_extrapolated"], "int64"),
    "adjusted_difference": "float64",
    "primary": "bool",
}

Row = dict[str, Any]
GapsByFit = Mapping[str, Sequence[Gap]]
"""By a fit's name: the lines, then the plane if there is one."""


def contrast_rows(by_ood: Mapping[str, GapsByFit], spec: StudySpec) -> list[Row]:
    """Each OOD set's rows, then those of the average over several sets."""
    if len(by_ood) > 1:
        by_ood = {**by_ood, AVERAGE: _averages(list(by_ood.values()))}
    rows = []
    for ood, by_fit in by_ood.items():
        *lines, last = (_rows(ood, fit, gaps, spec) for fit, gaps in by_fit.items())
        for line in lines:
            rows += [
                own | {"fate": fate(own, plane)} for own, plane in zip(line, last, strict=True)
            ]
        rows += last
    return rows


def contrast_frame(rows: Sequence[Row]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS)


def fate(line: Row, plane: Row) -> str:
    """What happens under the plane to a gap that is significant under a line."""
    if line["verdict"] not in verdicts.GAPS:
        return ""
    if plane["verdict"] == line["verdict"]:
        return "remains"
    is_small = abs(plane["difference"]) < SHRUNK * abs(line["difference"])
    if plane["verdict"] in verdicts.GAPS or not is_small or np.isnan(plane["low"]):
        return "undecided"
    return "shrinks" if plane["low"] <= line["difference"] <= plane["high"] else "vanishes"


def _averages(sets: Sequence[GapsByFit]) -> GapsByFit:
    """Each pair's mean gap over the OOD sets. Pairs that lack a set are left out."""
    averages = {}
    for fit in sets[0]:
        by_pair = grouped((gap.pair.names, gap) for by_fit in sets for gap in by_fit[fit])
        averages[fit] = [average(gaps) for gaps in by_pair.values() if len(gaps) == len(sets)]
    return averages


def _rows(ood: str, fit: str, gaps: Sequence[Gap], spec: StudySpec) -> list[Row]:
    p = _p_values(gaps, spec, slice(None))
    differences = np.array([gap.difference for gap in gaps])
    found = verdicts.verdicts(p, differences).tolist()
    plain = verdicts.verdicts(_p_values(gaps, spec, slice(1)), differences)
    rows = []
    for index, gap in enumerate(gaps):
        pair, verdict, reason = gap.pair, found[index], gap.obstacle
        low = high = adjusted = np.nan
        if gap.estimates:
            ends = np.array([*interval(gap.estimates), gap.estimates[-1].value])
            low, high, adjusted = gap.in_points(ends)
        if verdict == "none" and -spec.margin <= low and high <= spec.margin:
            verdict = "same"
        elif verdict != plain[index]:
            reason = FAILS_NOISE if gap.noise_dominates else FAILS_BEND
        values = (
            *(ood, fit, *pair.names, len(pair.group.rows), gap.families[0]),
            *(gap.difference, low, high, gap.offset, gap.offset_se, p[index]),
            *(verdict, reason, "", gap.n_extrapolated > 0, pair.group.in_baseline),
            *(gap.families[1], gap.limited_by, len(pair.held_out), gap.n_extrapolated),
            *(adjusted, pair.names == spec.primary),
        )
        rows.append(dict(zip(COLUMNS, values, strict=True)))
    return rows


def _p_values(gaps: Sequence[Gap], spec: StudySpec, estimates: slice) -> Floats:
    """Each gap's p-value from the chosen `estimates`. Holm-adjusted, except the primary one's."""
    raw: dict[object, float] = {}
    for gap in (gap for gap in gaps if gap.estimates):
        question = gap.pair.question
        raw[question] = max(p_value(gap.estimates[estimates]), raw.get(question, 0))
    adjusted = dict(zip(raw, verdicts.holm(np.array(list(raw.values()))), strict=True))
    planned = [gap.pair.question for gap in gaps if gap.pair.names == spec.primary]
    adjusted |= {question: raw[question] for question in planned if question in raw}
    return np.array([adjusted.get(gap.pair.question, np.nan) for gap in gaps])
