"""Reads the accuracies that a study wants from one table."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from effrob.analysis.readings import Reading, Remarks
from effrob.analysis.tables.cells import EMPTY, Cell, to_count, to_percent
from effrob.analysis.tables.layouts import Column, Layout, find_layout, optional_column
from effrob.analysis.tables.published import published_set
from effrob.spec.errors import EffrobError, some
from effrob.spec.studies import TableSpec

ANY_OOD = ""


@dataclass(frozen=True)
class Table:
    titles: tuple[str, ...]
    """Its own names for what may be test sets."""
    groups: dict[str, str | None]
    """By model. None if the table has no groups, and empty for an empty cell."""
    by_testset: dict[str, dict[tuple[str, str], Reading]]
    """By the study's name for a test set, then by model and the OOD set that it is for."""

    def has(self, testset: str) -> bool:
        return testset.casefold() in map(str.casefold, self.titles)

    def readings(self, testset: str, ood: str) -> dict[str, Reading]:
        return {
            model: reading
            for (model, meant_for), reading in self.by_testset.get(testset, {}).items()
            if meant_for in (ANY_OOD, ood.casefold())
        }


def read_table(
    spec: TableSpec, wanted: Sequence[str], remarks: Remarks, frame: pd.DataFrame | None = None
) -> Table:
    layout = find_layout(spec, frame)
    if not layout.sheet.rows:
        raise EffrobError(f"{spec.path} has no models. Add a row for each.")
    titles = tuple(title for title, _ in layout.columns)
    columns = {name: found for name in wanted if (found := _find(layout, spec, name))}
    if not columns:
        remarks.warn(f"{spec.path.name} has none of the test sets {some(wanted)}, and is not used.")
        return Table(titles, {}, {})
    _require_distinct(spec, columns)

    # A study's own accuracy.csv has a row per comparison.
    ood, n, n_classes = (
        optional_column(layout.sheet, spec, role) if layout.is_long else None
        for role in ("ood", "n", "n_classes")
    )
    places, cells = [], []
    for name, (title, column) in columns.items():
        first_row: dict[tuple[str, str], int] = {}
        for number, row in column.rows:
            model = layout.model_of(row)
            key = (model, ANY_OOD if ood is None else row[ood].casefold())
            if not model:
                raise EffrobError(f"{spec.path}, row {number}: the model has no name. Give it one.")
            if first_row.setdefault(key, number) != number:
                raise EffrobError(
                    f"{spec.path}, row {number}: duplicate model '{model}', first in row "
                    f"{first_row[key]}. Remove one row, or rename it."
                )
            if row[column.position].casefold() not in EMPTY:
                places.append((name, key, row))
                cells.append(Cell(number, model, title, row[column.position]))

    values = to_percent(spec.path, cells, layout.published_unit or spec.unit, remarks)
    known = {
        name: published_set(title) if layout.published_unit else None
        for name, (title, _) in columns.items()
    }
    by_testset: dict[str, dict[tuple[str, str], Reading]] = {name: {} for name in columns}
    for (name, key, row), cell, top1 in zip(places, cells, values, strict=True):
        size, classes = (
            None if at is None else to_count(f"{spec.path}, row {cell.row}", row[at])
            for at in (n, n_classes)
        )
        if published := known[name]:
            size, classes = published.n, published.n_classes
        by_testset[name][key] = Reading(top1, spec.path.name, spec.sizes.get(name, size), classes)
    return Table(titles, _groups(layout, spec), by_testset)


def _find(layout: Layout, spec: TableSpec, name: str) -> tuple[str, Column] | None:
    title = spec.columns.get(name, name)
    found = [one for one in layout.columns if one[0].casefold() == title.casefold()]
    if not found and layout.published_unit and (known := published_set(title)):
        found = [one for one in layout.columns if published_set(one[0]) == known]
    if len(found) > 1:
        raise EffrobError(f"{spec.path} has {len(found)} columns named '{title}'. Keep one.")
    return found[0] if found else None


def _require_distinct(spec: TableSpec, columns: dict[str, tuple[str, Column]]) -> None:
    first: dict[str, str] = {}
    for name, (title, _) in columns.items():
        if first.setdefault(title, name) != name:
            raise EffrobError(
                f"{spec.path}: both {first[title]} and {name} mean the column '{title}'. "
                "Give each test set its own."
            )


def _groups(layout: Layout, spec: TableSpec) -> dict[str, str | None]:
    position = optional_column(layout.sheet, spec, "group")
    groups: dict[str, str | None] = {}
    for number, row in layout.sheet.rows:
        model, group = layout.model_of(row), None if position is None else row[position]
        if group and groups.get(model) not in (None, "", group):
            raise EffrobError(
                f"{spec.path}, row {number}: '{model}' is in the group '{group}', but above in "
                f"'{groups[model]}'. Give it one."
            )
        groups[model] = groups.get(model) or group
    return groups
