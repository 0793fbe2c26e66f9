"""Reads the accuracies that a study wants from one table."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import get_args

import pandas as pd

from effrob.analysis.readings import Lineage, Reading, Remarks
from effrob.analysis.tables.cells import Cell, to_count, to_order, to_percent
from effrob.analysis.tables.layouts import Column, Layout, find_layout, title_of
from effrob.analysis.tables.published import published_set
from effrob.analysis.tables.suites import mean_readings, suite_columns
from effrob.spec.corruptions import member_name
from effrob.spec.errors import EffrobError, some
from effrob.spec.groups import composed
from effrob.spec.studies import Metric, TableSpec
from effrob.spec.tables import EMPTY

ANY_OOD = ""
_NO_GROUP = {"", "n/a", "#n/a"}
"""The cells that mean "no group". NA is not one, since it may name a region."""
_NO_FAMILY = EMPTY | {"none", "null", "-", "–", "—"}
"""The cells that mean "no family". Read as a name, one would join all such models."""
_STATISTICS = {"mean", "average", "avg", "median", "std", "stdev", "sd", "min", "max", "total"}


@dataclass(frozen=True)
class AccuracyTable:
    titles: tuple[str, ...]
    """Its own names for what may be test sets."""
    groups: dict[str, str | None]
    """By model. None if the table has no groups, and empty for an empty cell."""
    by_testset: dict[str, dict[tuple[str, str], Reading]]
    """By the study's name for a test set, then by model and the OOD set that it is for."""
    lineages: dict[str, Lineage] = field(default_factory=dict)
    """By model, what its `family` and `order` columns say."""
    networks: dict[str, str] = field(default_factory=dict)
    """By model, its name without the image size."""
    metrics: frozenset[str] = frozenset()
    """The metrics that it is known to hold."""
    corruptions: tuple[tuple[str, str, str, int, float], ...] = ()
    """The model, suite, corruption, severity and accuracy of each cell that a suite takes."""

    def has(self, testset: str) -> bool:
        return testset.casefold() in map(str.casefold, self.titles)

    def readings(self, testset: str, ood: str) -> dict[str, Reading]:
        return {
            model: reading
            for (model, meant_for), reading in self.by_testset.get(testset, {}).items()
            if meant_for in (ANY_OOD, ood.casefold())
        }


def read_accuracies(
    spec: TableSpec, wanted: Sequence[str], remarks: Remarks, frame: pd.DataFrame | None = None
) -> AccuracyTable:
    layout = find_layout(spec, frame)
    if not (rows := layout.table.rows.values()):
        raise EffrobError(f"{spec.path} has no models. Add a row for each.")
    titles = tuple(column.testset for column in layout.columns)
    columns = {name: found for name in wanted if (found := _find(layout, spec, name))}
    suites = {
        name: members
        for name, suite in spec.suites.items()
        if name in wanted and (members := suite_columns(name, suite, titles))
    }
    if both := sorted(suites.keys() & columns.keys()):
        raise EffrobError(f"{spec.path} has a column {both[0]}. Give the suite another name.")
    # A suite may hold a column that the study also names alone.
    named, by_title = dict(columns), {column.testset: column for column in layout.columns}
    for name, members in suites.items():
        columns |= {member_name(name, *key): by_title[title] for key, title in members.items()}
    if not columns:
        remarks.warn(f"{spec.path.name} has none of the test sets {some(wanted)}, and is not used.")
        return AccuracyTable(titles, {}, {})
    _require_distinct(spec, named)

    # A study's own accuracy.csv has a row per comparison.
    facts = {
        role: title
        for role in ("ood", "n", "n_classes", "testset_digest")
        if layout.is_long and (title := title_of(layout.table, spec, role, optional=True))
    }
    places, cells = [], []
    for name, column in columns.items():
        first_row: dict[tuple[str, str], int] = {}
        for number, row in column.rows.items():
            model, said = layout.model_of(row), {role: row[at] for role, at in facts.items()}
            key = (model, said.get("ood", ANY_OOD).casefold())
            if not model:
                raise EffrobError(f"{spec.path}, row {number}: the model has no name. Give it one.")
            if first_row.setdefault(key, number) != number:
                raise EffrobError(
                    f"{spec.path}, row {number}: duplicate model '{model}', first in row "
                    f"{first_row[key]}. Remove one row, or rename it."
                )
            if row[column.title].casefold() not in EMPTY:
                places.append((name, key, said))
                cells.append(Cell(number, model, column.testset, row[column.title]))

    values = to_percent(spec.path, cells, layout.published_unit or spec.unit, remarks)
    known = {name: published_set(column.testset) for name, column in columns.items()}
    by_testset: dict[str, dict[tuple[str, str], Reading]] = {name: {} for name in columns}
    for (name, key, said), cell, top1 in zip(places, cells, values, strict=True):
        where = f"{spec.path}, row {cell.row}"
        size, classes = (to_count(where, said.get(role, "")) for role in ("n", "n_classes"))
        if layout.published_unit and (published := known[name]):
            size, classes = published.n, published.n_classes
        images = "" if (digest := said.get("testset_digest", "").lower()) in EMPTY else digest
        size = spec.sizes.get(name, size)
        by_testset[name][key] = Reading(top1, spec.path.name, size, classes, digest=images)
    corruptions = []
    for name, members in suites.items():
        own = {key: by_testset[member_name(name, *key)] for key in members}
        by_testset[name] = mean_readings(own, spec.sizes.get(name))
        corruptions += [
            (model, name, *key, reading.top1)
            for key, readings in own.items()
            for (model, _), reading in readings.items()
        ]
    if summaries := sorted({cell.model for cell in cells if cell.model.casefold() in _STATISTICS}):
        remarks.warn(
            f"{spec.path.name}: {some(summaries)} is read as a model. If that row summarises the "
            "others, delete it."
        )
    network_of = layout.network_of
    return AccuracyTable(
        titles,
        _by_model(layout, spec, "group", _NO_GROUP),
        by_testset,
        _lineages(layout, spec),
        {layout.model_of(row): network_of(row) for row in rows} if network_of else {},
        _metrics(layout),
        tuple(corruptions),
    )


def _find(layout: Layout, spec: TableSpec, name: str) -> Column | None:
    title = spec.columns.get(name, name)
    found = [one for one in layout.columns if one.testset.casefold() == title.casefold()]
    if not found and layout.published_unit and (known := published_set(title)):
        found = [one for one in layout.columns if published_set(one.testset) == known]
    if len(found) > 1:
        raise EffrobError(f"{spec.path} has {len(found)} columns named '{title}'. Keep one.")
    return found[0] if found else None


def _require_distinct(spec: TableSpec, columns: dict[str, Column]) -> None:
    first: dict[str, str] = {}
    for name, (title, *_) in columns.items():
        if first.setdefault(title, name) != name:
            raise EffrobError(
                f"{spec.path}: both {first[title]} and {name} mean the column '{title}'. Give each "
                "test set its own column."
            )


def _by_model(layout: Layout, spec: TableSpec, role: str, empty: set[str]) -> dict[str, str | None]:
    """A column that describes models. None if there is no such column, and empty for no value."""
    if not (title := title_of(layout.table, spec, role, optional=True)):
        return dict.fromkeys(map(layout.model_of, layout.table.rows.values()))
    values: dict[str, str | None] = {}
    for number, row in layout.table.rows.items():
        model = layout.model_of(row)
        value = "" if row[title].casefold() in empty else composed(row[title])
        if value and values.get(model) not in (None, "", value):
            raise EffrobError(
                f"{spec.path}, row {number}: '{model}' has the {role} {value!r}, but above it has "
                f"{values[model]!r}. Give it one."
            )
        values[model] = values.get(model) or value
    return values


def _lineages(layout: Layout, spec: TableSpec) -> dict[str, Lineage]:
    families = _by_model(layout, spec, "family", _NO_FAMILY)
    # In a table without families, a column called `order` means something else.
    has_path = any(families.values()) or "order" in spec.columns
    orders = _by_model(layout, spec, "order", _NO_FAMILY) if has_path else {}
    return {
        model: Lineage(
            None if family == composed(model) else family or None,
            to_order(f"{spec.path}, '{model}'", order) if (order := orders.get(model)) else None,
        )
        for model, family in families.items()
    }


def _metrics(layout: Layout) -> frozenset[str]:
    if layout.published_unit:
        return frozenset(["top1"])
    title, top5 = layout.table.find("metric"), layout.table.find("top5")
    if layout.is_long and top5 and not title:  # as in results/accuracy.csv
        return frozenset(["top5" if layout.columns[0].title == top5 else "top1"])
    stated = {row[title].casefold() for row in layout.table.rows.values() if title}
    return frozenset(get_args(Metric)).intersection(stated)
