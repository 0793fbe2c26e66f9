"""Finds the accuracies in a table that is wide, long, timm's or open_clip's."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa

from effrob.spec.errors import EffrobError, nearest
from effrob.spec.files import require
from effrob.spec.sheets import Sheet, read_sheet
from effrob.spec.studies import TableSpec, Unit

ROLES = ("model", "group", "family", "order", "testset", "top1", "n")
MAX_BYTES = 100 * 2**20
_OPEN_CLIP = {"name", "pretrained", "imagenet 1k"}
_TIMM = {"model", "img_size", "top1", "top1_err"}

Cells = tuple[str, ...]


@dataclass(frozen=True)
class Column:
    """Where one test set's accuracies are."""

    position: int
    rows: tuple[tuple[int, Cells], ...]


@dataclass(frozen=True)
class Layout:
    sheet: Sheet
    model_of: Callable[[Cells], str]
    columns: list[tuple[str, Column]]
    """By the table's own name for the test set."""
    is_long: bool = False
    published_unit: Unit | None = None
    """Set for timm's and open_clip's tables."""
    network_of: Callable[[Cells], str] | None = None
    """Set where a table lists one network at several image sizes."""


def find_layout(spec: TableSpec, frame: pd.DataFrame | None) -> Layout:
    sheet = _load(spec, frame)
    titles = {title.casefold() for title in sheet.header}
    every = [(title, Column(i, sheet.rows)) for i, title in enumerate(sheet.header) if title]

    if titles >= _OPEN_CLIP and _title(spec, "model").casefold() not in titles:
        name, tag = _needed(sheet, "name", "model"), _needed(sheet, "pretrained", "model")
        return Layout(sheet, lambda row: f"{row[name]}/{row[tag]}", every, False, "fraction")

    model = _needed(sheet, _title(spec, "model"), "model")
    if titles >= _TIMM:
        size, top1 = _needed(sheet, "img_size", "model"), _needed(sheet, "top1", "top1")
        named = (spec.path.stem.removeprefix("results-"), Column(top1, sheet.rows))
        columns = [named, ("top1", named[1])]
        return Layout(
            sheet,
            lambda row: f"{row[model]}@{row[size]}",
            columns,
            published_unit="percent",
            network_of=lambda row: row[model],
        )

    if "testset" not in titles and "testset" not in spec.columns:
        return Layout(sheet, lambda row: row[model], every)

    testset = _needed(sheet, _title(spec, "testset"), "testset")
    unnamed = "top1" not in spec.columns and "top1" not in titles and "accuracy" in titles
    value = _needed(sheet, "accuracy" if unnamed else _title(spec, "top1"), "top1")
    by_testset: dict[str, list[tuple[int, Cells]]] = {}
    for number, row in sheet.rows:
        by_testset.setdefault(row[testset].casefold(), []).append((number, row))
    columns = [(rows[0][1][testset], Column(value, tuple(rows))) for rows in by_testset.values()]
    return Layout(sheet, lambda row: row[model], columns, is_long=True)


def optional_column(sheet: Sheet, spec: TableSpec, role: str) -> int | None:
    """A column that may be absent, unless the user named it."""
    return _needed(sheet, spec.columns[role], role) if role in spec.columns else sheet.column(role)


def _title(spec: TableSpec, role: str) -> str:
    return spec.columns.get(role, role)


def _needed(sheet: Sheet, title: str, role: str) -> int:
    position = sheet.column(title)
    if position is None:
        raise EffrobError(
            f"{sheet.path} has no column '{title}'. {nearest(title, sheet.header)} Name the right "
            f"one with --column '{role}=NAME' (`columns` in a study)."
        )
    return position


def _load(spec: TableSpec, frame: pd.DataFrame | None) -> Sheet:
    path, model = spec.path, _title(spec, "model")
    if frame is not None:
        return _sheet_of(path, frame)
    require(path)
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise EffrobError(f"{path} is a spreadsheet. Save it as CSV in UTF-8.")
    if path.stat().st_size > MAX_BYTES:
        raise EffrobError(
            f"{path} is past the limit of {MAX_BYTES >> 20} MB. A table has one accuracy per "
            "model and test set."
        )
    if path.suffix.lower() in (".parquet", ".pq"):
        try:
            return _sheet_of(path, pd.read_parquet(path))
        except pa.ArrowException as error:
            raise EffrobError(f"{path} is not a Parquet file: {error}") from None
    return read_sheet(
        path,
        lambda cells: (model.casefold() in cells and len(cells - {""}) > 1) or cells >= _OPEN_CLIP,
        f"a column '{model}' (or name another with --column 'model=NAME', `columns` in a study) "
        "and the accuracies",
    )


def _sheet_of(path: Path, frame: pd.DataFrame) -> Sheet:
    """As text, so that every source passes the same checks. A float survives the round trip."""
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    text = frame.astype("string").fillna("").to_numpy()
    rows = ((number, tuple(cell.strip() for cell in row)) for number, row in enumerate(text, 1))
    header = tuple(str(title).strip() for title in frame.columns)
    return Sheet(path, ",", header, tuple((number, row) for number, row in rows if any(row)))
