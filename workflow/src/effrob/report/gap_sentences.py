"""One row of `contrasts` as a sentence: the size of the gap, its interval, and the verdict."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from effrob.analysis.results import AVERAGE
from effrob.analysis.verdicts import GAPS
from effrob.report.wording import counted, failure, id_sets_phrases, listed, number
from effrob.spec.groups import BASELINE
from effrob.spec.studies import StudySpec

Row = Mapping[Hashable, Any]
MAX_SETS = 6
FATES = {
    "vanishes": ", but largely an artefact of judging different training data by one ID set",
    "shrinks": ", but perhaps an artefact of judging different training data by one ID set",
}


def gap_sentence(row: Row, spec: StudySpec) -> str:
    basis = id_sets_phrases(spec)[row["id"]]
    where = f"on {row['ood']}"
    if row["ood"] == AVERAGE:
        where = f"on average over the {len(spec.ood)} OOD sets"
    if math.isnan(row["difference"]):
        pair = f"{row['group']} cannot be compared with {against(row)}"
        return f"{pair} {where}: {failure(row['reason'])}."
    than = f"the baseline predicts from {basis}"
    if row["against"] != BASELINE:
        than = f"{_group(row['against'], spec)} at equal accuracy on {basis}"
    facts = ", ".join(filter(None, [interval_phrase(row), _runs(row), _extrapolated(row)]))
    claim = f"{_group(row['group'], spec, 'The')} is {size_phrase(row)} {where} than {than}"
    return f"{claim} ({facts}): {_verdict(row, spec)}."


def line_sentence(lines: Sequence[Row]) -> str:
    """What single ID sets make of a pair, if one shows a gain or a loss. Otherwise empty."""
    gaps = [line for line in lines if line["verdict"] in GAPS]
    if not gaps:
        return ""
    first, *rest = sorted(gaps, key=lambda line: -abs(line["difference"]))
    text = (
        f"Judged by the ID set {first['id']} alone, the group looks {size_phrase(first)} "
        f"({interval_phrase(first)})"
    )
    if opposite := next((line for line in rest if line["verdict"] != first["verdict"]), None):
        text += f", and by {opposite['id']} alone {size_phrase(opposite)}"
    subject = "Both gaps are" if opposite else "That gap is"
    return f"{text}. {subject} significant{FATES.get(first['fate'], '')}."


def sets_sentence(rows: Sequence[Row]) -> str:
    """One pair's gap on each OOD set, or with many sets their range."""
    rows = [row for row in rows if math.isfinite(row["difference"])]
    if not rows:
        return ""
    if len(rows) <= MAX_SETS:
        return f"By OOD set: {listed(map(_brief, rows), MAX_SETS)}."
    ends = (pick(rows, key=lambda row: row["difference"]) for pick in (min, max))
    gains, losses = (sum(row["verdict"] == verdict for row in rows) for verdict in GAPS)
    return (
        f"By OOD set, it ranges from {' to '.join(map(_brief, ends))}, with "
        f"{counted(gains, 'significant gain')} and {counted(losses, 'loss', 'losses')}."
    )


def against(row: Row) -> str:
    return "the baseline" if row["against"] == BASELINE else str(row["against"])


def _group(name: str, spec: StudySpec, article: str = "the") -> str:
    """Groups are often named for their training sets, and so like the ID sets."""
    return f"{article} group {name}" if name.split("+")[0] in spec.id else name


def _verdict(row: Row, spec: StudySpec) -> str:
    if math.isnan(row["p_value"]):
        return f"not tested, because {failure(row['reason'])}"
    if row["verdict"] in GAPS:
        return f"a significant {row['verdict']}"
    if row["reason"]:
        return f"no verdict, because {failure(row['reason'])}"
    if row["verdict"] == "same":
        return f"the same, to within {spec.margin:g} point{'s' * (spec.margin != 1)}"
    if row["low"] > 0 or row["high"] < 0:
        return "not significant once the p-value is adjusted for the other comparisons"
    return "not significant"


def size_phrase(row: Row) -> str:
    if round(row["difference"], 1) == 0:
        return "no more or less accurate"
    side = "less" if row["difference"] < 0 else "more"
    return f"{number(abs(row['difference']), 1)} points {side} accurate"


def interval_phrase(row: Row) -> str:
    """With the signs that the tables have."""
    if math.isnan(row["low"]):
        return ""
    low, high = (number(row[end], 1, signed=row["low"] < 0) for end in ("low", "high"))
    return f"95% CI {low} to {high}"


def _runs(row: Row) -> str:
    runs = counted(row["n_families"], "run")
    return runs if row["against"] == BASELINE else f"{runs} against {row['against_families']:,}"


def _extrapolated(row: Row) -> str:
    beyond, models = row["n_extrapolated"], row["n_held_out"]
    share = f" for {beyond:,} of {models:,} models" * (beyond < models)
    return f"extrapolated{share}" if beyond else ""


def _brief(row: Row) -> str:
    verdict = f" (a significant {row['verdict']})" * (row["verdict"] in GAPS)
    return f"{number(row['difference'], 1, signed=True)} on {row['ood']}{verdict}"
