"""What a study reads besides shards: its tables and its saved fit, checked against each other."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from types import MappingProxyType

import pandas as pd

from effrob.analysis.membership import assign_lineages, refuse_respellings, table_groups
from effrob.analysis.readings import Lineage, Reading, Remarks
from effrob.analysis.results import CORRUPTIONS
from effrob.analysis.saved import SavedFit, read_fit
from effrob.analysis.scales import SCALES, Scale
from effrob.analysis.tables.accuracies import AccuracyTable, read_accuracies
from effrob.analysis.tables.error_rates import GIVE_ACCURACIES, sign_of_errors
from effrob.analysis.tables.layouts import ROLES
from effrob.spec.errors import EffrobError, Problems, nearest, some
from effrob.spec.groups import lookalikes
from effrob.spec.studies import Metric, StudySpec


@dataclass(frozen=True)
class Sources:
    spec: StudySpec
    """With the saved fit's settings filled in."""
    groups: dict[str, str]
    """Every model that takes part, but for the saved fit's members."""
    known_groups: list[str]
    """Also those that take no part, and the saved fit's."""
    lineages: dict[str, Lineage]
    """Of the models that take part, and the members."""
    tables: list[AccuracyTable]
    saved: SavedFit | None

    @property
    def scale(self) -> Scale:
        return SCALES[self.spec.scale or "logit"]

    @property
    def metric(self) -> Metric:
        return self.spec.metric or "top1"

    @property
    def corruptions(self) -> pd.DataFrame:
        """The cells behind the tables' suites, for the models that take part."""
        cells = (cell for table in self.tables for cell in table.corruptions)
        return pd.DataFrame([cell for cell in cells if cell[0] in self.groups], columns=CORRUPTIONS)

    def readings(self, ood: str, testset: str) -> dict[str, Reading]:
        """The tables' accuracies on a test set, for the comparison with `ood`."""
        column = self.spec.column_for(ood, testset)
        declared = testset in self.spec.id_columns.get(ood, {}) or column.endswith(f"_on_{ood}")
        found: dict[str, Reading] = {}
        for table in self.tables:
            passed_over = testset != ood and table.has(f"{testset}_on_{ood}")
            for model, reading in table.readings(column, ood).items():
                if model in found:
                    raise EffrobError(
                        f"Duplicate model: '{model}' has an accuracy on {column} in both "
                        f"{found[model].source} and {reading.source}. Keep one, or rename one."
                    )
                if declared:
                    reading = replace(reading, classes="common")
                elif passed_over:
                    reading = replace(reading, classes="other")
                found[model] = reading
        return found


def load_sources(
    spec: StudySpec,
    evaluated: Mapping[str, str],
    remarks: Remarks,
    frame: pd.DataFrame | None = None,
    lineages: Mapping[str, Lineage] = MappingProxyType({}),
) -> Sources:
    """`evaluated` and `lineages` have the evaluated models' groups and families.

    `frame` stands in for the file of the spec's only table.
    """
    saved = read_fit(spec.fit) if spec.fit else None
    if saved:
        spec = saved.complete(spec)
    wanted = spec.table_columns()
    problems, tables = Problems(), []
    for table in spec.tables:
        with problems.collect():
            tables.append(read_accuracies(table, wanted, remarks, frame))
    problems.raise_any()
    if tables:
        _check_columns(spec, tables, problems)
        _check_metric(spec, tables, problems, remarks)
        problems.raise_any()

    published = table_groups(spec, tables, evaluated.values(), remarks) if tables else {}
    groups = published | dict(evaluated)
    known = sorted({*groups.values(), *(saved.baseline if saved else [])})
    refuse_respellings("groups", known, known, problems)
    if clashes := sorted(published.keys() & evaluated.keys()):
        problems.add(f"{some(clashes)}: named both in a table and under `models`. Rename one.")
    problems.raise_any()
    if spec.groups is not None:
        groups = {model: group for model, group in groups.items() if group in spec.groups}
    for warning in lookalikes((published[m] for m in published if m in groups), spec.baseline):
        remarks.warn(warning)
    members = saved.lineages() if saved else {}
    assigned = assign_lineages(spec, {*groups, *members}, lineages, members, tables, remarks)
    sources = Sources(spec, groups, known, assigned, tables, saved)
    if tables:
        _warn_of_error_rates(sources, remarks)
    return sources


def _warn_of_error_rates(sources: Sources, remarks: Remarks) -> None:
    spec = sources.spec
    titles = {name: title for table in spec.tables for name, title in table.columns.items()}
    found = (
        sign_of_errors(
            sources.readings(ood, name),
            sources.readings(ood, ood),
            sources.groups,
            (titles.get(name, name), titles.get(ood, ood)),
        )
        for ood in spec.ood
        for name in spec.id
    )
    if signs := list(filter(None, found)):
        remarks.warn(
            f"A column may hold error rates, where lower is better: {some(signs, 4)}. That would "
            f"reverse the verdicts. {GIVE_ACCURACIES}"
        )


def _check_metric(
    spec: StudySpec, tables: list[AccuracyTable], problems: Problems, remarks: Remarks
) -> None:
    metric = spec.metric or "top1"
    for source, table in zip(spec.tables, tables, strict=True):
        if others := sorted(table.metrics - {metric}):
            problems.add(
                f"{source.path} holds the metric {some(others)}, and the study's is {metric}. "
                "Use a table of that metric, or change --metric (`metric` in a study)."
                + " If it has a column top5, say --column top1=top5."
                * (metric == "top5")
            )
        elif metric != "top1" and not table.metrics:
            remarks.note(f"The accuracies in {source.path.name} are taken to be {metric}.")


def _check_columns(spec: StudySpec, tables: list[AccuracyTable], problems: Problems) -> None:
    wanted = spec.table_columns()
    titles = [title for table in tables for title in table.titles]
    suites = {name: suite for table in spec.tables for name, suite in table.suites.items()}
    for column in wanted:
        if any(column in table.by_testset for table in tables):
            continue
        if column in suites:
            pattern = suites[column].columns
            problems.add(
                f"The suite {column}: no column is like '{pattern}'. {nearest(pattern, titles)}"
            )
        else:
            title = next((t.columns[column] for t in spec.tables if column in t.columns), column)
            # The nearest name to a class-restricted column is the one on the wrong classes.
            is_restricted = column not in (*spec.id, *spec.ood)
            hint = "It holds ID accuracy on one OOD set's classes."
            problems.add(
                f"No test set '{title}' in {some(table.path for table in spec.tables)}. "
                f"{hint if is_restricted else nearest(title, titles)} If it has another name "
                f"there, say so with --column '{column}=NAME' (`columns` in a study)."
                + (
                    " To score only some of the saved fit's OOD sets, name them with --ood (`ood` "
                    "in a study)."
                    if spec.fit
                    else ""
                )
            )
    known = [*wanted, *spec.id]
    for table in spec.tables:
        for key, names, valid in [
            ("sizes", set(table.sizes), known),
            ("suites", set(table.suites), known),
            ("columns", set(table.columns), [*known, *ROLES]),
        ]:
            for name in sorted(names - set(valid)):
                problems.add(f"`{key}` names '{name}', which is not used. {nearest(name, valid)}")
