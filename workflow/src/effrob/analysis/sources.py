"""What a study reads besides shards: its tables and its saved fit, checked against each other."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from unicodedata import normalize

import pandas as pd

from effrob.analysis.readings import Reading, Remarks
from effrob.analysis.saved import SavedFit, read_fit
from effrob.analysis.scales import SCALES, Scale
from effrob.analysis.tables.accuracies import Table, read_table
from effrob.analysis.tables.layouts import ROLES
from effrob.spec.errors import EffrobError, Problems, nearest, some
from effrob.spec.studies import StudySpec

UNGROUPED = "other"


@dataclass(frozen=True)
class Sources:
    spec: StudySpec
    """With the saved fit's settings filled in."""
    groups: dict[str, str]
    """Every model that takes part, but for the saved fit's members."""
    tables: list[Table]
    saved: SavedFit | None

    @property
    def scale(self) -> Scale:
        return SCALES[self.spec.scale or "logit"]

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
) -> Sources:
    """`frame` stands in for the file of the spec's only table."""
    saved = read_fit(spec.fit) if spec.fit else None
    if saved:
        spec = saved.complete(spec)
    wanted = spec.table_columns()
    problems, tables = Problems(), []
    for table in spec.tables:
        with problems.collect():
            tables.append(read_table(table, wanted, remarks, frame))
    problems.raise_any()
    if not tables:
        return Sources(spec, dict(evaluated), tables, saved)

    _check_columns(spec, tables, problems)
    problems.raise_any()
    published = _assign_groups(spec, tables, remarks)
    groups = published | dict(evaluated)
    _check_groups(spec, set(groups.values()), problems)
    if clashes := sorted(published.keys() & evaluated.keys()):
        problems.add(f"{some(clashes)}: named both in a table and under `models`. Rename one.")
    problems.raise_any()
    if spec.groups is not None:
        groups = {model: group for model, group in groups.items() if group in spec.groups}
    return Sources(spec, groups, tables, saved)


def _assign_groups(spec: StudySpec, tables: list[Table], remarks: Remarks) -> dict[str, str]:
    stated: dict[str, set[str]] = {}
    for table in tables:
        for model, group in table.groups.items():
            stated.setdefault(model, set()).update([] if group is None else [group])
    rules = [(pattern, rule.group) for rule in spec.group_rules for pattern in rule.match]
    groups, blank, used = {}, [], set()
    for model, named in sorted(stated.items()):
        matched = [rule for rule in rules if fnmatchcase(model.casefold(), rule[0].casefold())]
        used.update(matched)
        if matched:
            groups[model] = matched[0][1]
        elif len(named - {""}) > 1:
            raise EffrobError(f"'{model}' is in the groups {some(sorted(named))}. Give it one.")
        elif named == {""}:
            blank.append(model)
        else:
            groups[model] = max(named, default=UNGROUPED)
    if blank:
        remarks.warn(f"Left out for an empty group: {some(blank, 25)}.")
        remarks.left_out += [(ood, m, "for an empty group") for ood in spec.ood for m in blank]
    if unused := [rule[0] for rule in rules if rule not in used]:
        remarks.warn(
            f"No model's name matches {some(unused)}. A pattern must cover the whole name, "
            f"such as '{min(stated)}': put * around a part."
        )
    return groups


def _check_columns(spec: StudySpec, tables: list[Table], problems: Problems) -> None:
    wanted = spec.table_columns()
    titles = [title for table in tables for title in table.titles]
    for column in wanted:
        if not any(column in table.by_testset for table in tables):
            title = next((t.columns[column] for t in spec.tables if column in t.columns), column)
            # The nearest name to a class-restricted column is the one on the wrong classes.
            is_restricted = column not in (*spec.id, *spec.ood)
            hint = "It holds ID accuracy on one OOD set's classes."
            problems.add(
                f"No test set '{title}' in {some(table.path for table in spec.tables)}. "
                f"{hint if is_restricted else nearest(title, titles)} If it has another name "
                f"there, say so with --column '{column}=NAME' (`columns` in a study)."
                + (" To score only some of the fit's OOD sets, name them." if spec.fit else "")
            )
    known = [*wanted, *spec.id]
    for table in spec.tables:
        for key, names, valid in [
            ("sizes", set(table.sizes), known),
            ("columns", set(table.columns), [*known, *ROLES]),
        ]:
            for name in sorted(names - set(valid)):
                problems.add(f"`{key}` names '{name}', which is not used. {nearest(name, valid)}")


def _check_groups(spec: StudySpec, groups: set[str], problems: Problems) -> None:
    by_folded: dict[str, str] = {}
    for group in sorted(groups):
        # A respelt group would quietly take its models out of the baseline.
        folded = re.sub(r"[\s_-]+", " ", normalize("NFKC", group).casefold()).rstrip(".")
        if (first := by_folded.setdefault(folded, group)) != group:
            problems.add(f"The groups '{first}' and '{group}' are spelt almost alike. Use one.")
    hint = ""
    if UNGROUPED in groups:
        hint = (
            " Groups come from a `group` column, or from names by --group 'GROUP=PATTERN' "
            "(`group_rules` in a study)."
        )
    saved_groups = spec.baseline if spec.fit else []
    for group in [*spec.baseline, *(spec.groups or [])]:
        if group not in groups and group not in saved_groups:
            problems.add(
                f"No model is in the group '{group}'. {nearest(group, sorted(groups))}{hint}"
            )
