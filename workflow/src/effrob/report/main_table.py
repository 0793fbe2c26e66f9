"""A paper's first table: accuracies and effective robustness, by group or by model."""

import math
from collections import Counter

import pandas as pd

from effrob.analysis.results import AVERAGE, StudyResult, leaked_sets
from effrob.report.group_findings import MAX_NAMED
from effrob.report.table import Column, Table
from effrob.report.verdict_words import EXTRAPOLATED, SIGNIFICANT, Row, marks, primary_pair
from effrob.report.views import group_label
from effrob.report.wording import MISSING, interval, listed, metric_name, number
from effrob.spec.groups import BASELINE, UNGROUPED, UNMATCHED

MAX_MODEL_ROWS = 12
"""A study with more models gets a row for each group."""


def main_table(result: StudyResult) -> Table:
    spec, full = result.spec, "+".join(result.spec.id)
    several = len(spec.ood) > 1
    scores = result.robustness[result.robustness["id"] == full]
    models = scores.groupby("model").agg(group=("group", "first"), fitted=("in_baseline", "any"))
    values, classes_note = _values(result, scores)
    single = _single_models(result, scores)
    by_model = len(models) <= MAX_MODEL_ROWS
    contrasts, ood = result.contrasts, AVERAGE if several else spec.ood[0]
    contrasts = contrasts[(contrasts["ood"] == ood) & (contrasts["id"] == full)]
    gaps = {} if by_model else _gaps(contrasts, spec.baseline[0])

    def cells(names: "pd.Index[str]") -> list[str]:
        *accuracies, rho = values.loc[names].mean(skipna=False)
        alone = single.get(names[0]) if len(names) == 1 else None
        rho_cell = _estimate(alone, "rho", "rho_low", "rho_high") if alone else None
        return [*(number(value, 1) for value in accuracies), rho_cell or number(rho, signed=True)]

    blocks: dict[bool, list[list[str]]] = {True: [], False: []}
    place = {group: index for index, group in enumerate(spec.baseline)}
    groups = sorted(
        models.groupby(["group", "fitted"]), key=lambda g: place.get(str(g[0][0]), math.inf)
    )
    n_shown = 0
    for (group, fitted), members in groups:
        names, label = members.index, group_label(str(group), bool(fitted))
        most_named = MAX_NAMED if group in (UNGROUPED, UNMATCHED) else 1
        if by_model:
            rows = [[name, label, *cells(pd.Index([name]))] for name in names]
        elif not fitted and len(names) <= most_named:
            no_gap = ["no test"] * bool(gaps)
            rows = [
                [f"{name} (held out)", "1", *cells(pd.Index([name])), *no_gap] for name in names
            ]
        else:
            names = _comparable(values.loc[names])
            gap = [gaps.get((str(group), bool(fitted)), MISSING)] if gaps else []
            rows = [[label, f"{len(names):,}", *cells(names), *gap]]
        blocks[bool(fitted)] += rows
        n_shown += len(names)

    first = [Column("Model", "name"), Column("Group", "text")]
    robustness = (
        ["ρ [95% interval]"] if by_model else ["Mean ρ", *["Gap [95% interval]"] * bool(gaps)]
    )
    columns = [
        *(first if by_model else [Column("Group", "text"), Column("Models")]),
        *(Column(name, band="ID") for name in spec.id),
        *(Column(name, band="OOD") for name in [*spec.ood, *["Average"] * several]),
        *(Column(title, band="Effective robustness") for title in robustness),
    ]
    leaked = leaked_sets(result)
    notes = [
        _caption(result, by_model=by_model),
        f"The accuracies on {listed(result.unsliced)} are top-1, for lack of slices."
        * bool(result.unsliced),
        _gap_caption(result, gaps),
        *(
            f"The planned contrast, {primary_pair(contrasts)}: {_gap(row)}."
            for row in contrasts[contrasts["primary"]].head(1).to_dict("records")
        ),
        f"{SIGNIFICANT} marks a significant gain or loss, and {EXTRAPOLATED} an extrapolated fit.",
        "A single model's ρ is tested on each OOD set, and not on their average."
        * (several and (by_model or any(row[1] == "1" for row in blocks[False]))),
        f"The numbers include images of {listed(leaked)} that have near-duplicates in the training "
        "data." * bool(leaked),
        classes_note,
        f"{len(models) - n_shown:,} of the models are left out for lack of a test set that the "
        "rest of their group has." * (n_shown < len(models)),
    ]
    return Table("main", " ".join(filter(None, notes)), columns, [*filter(None, blocks.values())])


def _values(result: StudyResult, scores: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """A row of numbers for each model, ending with rho, and what to say of the ID accuracies.

    Each OOD set has ID accuracies of its own, on the classes that it shares with the ID sets.
    """
    spec = result.spec
    ood, rho = (
        scores.pivot_table(column, "model", "ood").reindex(columns=spec.ood)
        for column in ("accuracy", "rho")
    )
    in_id = result.accuracy[result.accuracy["testset"].isin(spec.id)]
    classes = in_id.groupby("ood")["n_classes"].max().fillna(0)
    widest = max(spec.ood, key=lambda name: (name not in spec.id_columns, classes[name]))
    differ = (in_id.groupby(["model", "testset"])["top1"].nunique() > 1).any()
    shown = in_id[in_id["ood"] == widest] if differ else in_id
    ids = shown.pivot_table("top1", "model", "testset")[spec.id]
    average = [ood.mean(axis=1, skipna=False)] * (len(spec.ood) > 1)
    values = pd.concat([ids, ood, *average, rho.mean(axis=1, skipna=False)], axis=1)
    is_restricted = widest in spec.id_columns or {*spec.id} & {*result.restricted.get(widest, ())}
    note = f"The ID accuracies are on the classes that the ID sets share with {widest}."
    note += " For each other OOD set, ρ uses those on the classes shared with it." * bool(differ)
    return values, note if differ or is_restricted else ""


def _comparable(values: pd.DataFrame) -> "pd.Index[str]":
    """The models that have the most test sets, and all the same ones."""
    known = values.notna()
    counts = Counter(known.itertuples(index=False, name=None))
    best = max(counts, key=lambda pattern: (sum(pattern), counts[pattern]))
    return values.index[known.eq(list(best)).all(axis=1)]


def _single_models(result: StudyResult, scores: pd.DataFrame) -> dict[str, Row]:
    """By model, its rho over all the OOD sets, with the interval."""
    if len(result.spec.ood) > 1:
        averages = result.tables.get("rho_average", scores[:0])
        scores = averages[averages["id"] == "+".join(result.spec.id)]
    return {row["model"]: row for row in scores.to_dict("records")}


def _gaps(contrasts: pd.DataFrame, first_group: str) -> dict[tuple[str, bool], str]:
    """By group and whether it is fitted: its gap to the first group if so, else to the baseline."""
    return {
        (row["group"], row["in_baseline"]): _gap(row)
        for row in contrasts.to_dict("records")
        if row["against"] == (first_group if row["in_baseline"] else BASELINE)
    }


def _gap(row: Row) -> str:
    if math.isnan(row["p_value"]):
        return "no test"
    return _estimate(row, "difference", "low", "high") + " (no verdict)" * bool(row["reason"])


def _estimate(row: Row, value: str, low: str, high: str) -> str:
    return f"{number(row[value], signed=True)}{marks(row)} {interval(row[low], row[high])}".strip()


def _caption(result: StudyResult, *, by_model: bool) -> str:
    spec = result.spec
    means = "" if by_model else ", as means over each group's models"
    average = ", averaged over the OOD sets" * (len(spec.ood) > 1)
    return (
        f"{metric_name(result.metric).capitalize()} in percent on the in-distribution (ID) and "
        f"shifted (OOD) test sets{means}. Effective robustness ρ is OOD accuracy minus what the "
        f"baseline predicts from {listed(spec.id)}, in points{average}."
    )


def _gap_caption(result: StudyResult, gaps: dict[tuple[str, bool], str]) -> str:
    sides = {
        False: "a held-out group with the baseline",
        True: f"a baseline group with {result.spec.baseline[0]}",
    }
    compared = ", and ".join(sides[fitted] for fitted in sorted({fitted for _, fitted in gaps}))
    return (
        f"The gap compares {compared}, at equal ID accuracy. It counts each run once and is what "
        "the verdict tests, so it is the number to cite where it differs from the mean ρ."
    ) * bool(gaps)
