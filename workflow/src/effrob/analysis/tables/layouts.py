"""Finds the accuracies in a table that is wide, long, timm's or open_clip's."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from effrob.spec.errors import EffrobError, nearest
from effrob.spec.files import require
from effrob.spec.studies import TableSpec, Unit
from effrob.spec.tables import Header, Table, format_of, open_text, plain, read_table, text_table

ROLES = ("model", "group", "family", "order", "testset", "top1", "n")
MAX_BYTES = 100 * 2**20
_OPEN_CLIP = {"name", "pretrained", "imagenet_1k"}
_TIMM = {"model", "img_size", "top1", "top1_err"}

Row = dict[str, str]


class Column(NamedTuple):
    """Where one test set's accuracies are."""

    testset: str
    """The table's own name for the test set."""
    title: str
    rows: dict[int, Row]


@dataclass(frozen=True)
class Layout:
    table: Table
    model_of: Callable[[Row], str]
    columns: list[Column]
    is_long: bool = False
    published_unit: Unit | None = None
    """Set for timm's and open_clip's tables."""
    network_of: Callable[[Row], str] | None = None
    """Set where a table lists one network at several image sizes."""


def find_layout(spec: TableSpec, frame: pd.DataFrame | None) -> Layout:
    table = _load(spec) if frame is None else _of_frame(spec.path, frame)
    titles = set(map(plain, table.titles))
    every = [Column(title, title, table.rows) for title in table.titles if title]

    if titles >= _OPEN_CLIP and not table.find(spec.columns.get("model", "model")):
        name, tag = (table.find(title) or "" for title in ("name", "pretrained"))
        return Layout(table, lambda row: f"{row[name]}/{row[tag]}", every, False, "fraction")

    model = itemgetter(title_of(table, spec, "model"))
    if titles >= _TIMM:
        size, top1 = (table.find(title) or "" for title in ("img_size", "top1"))
        stem = spec.path.stem.removeprefix("results-").removesuffix(format_of(spec.path))
        columns = [Column(name, top1, table.rows) for name in (stem, "top1")]
        return Layout(table, lambda r: f"{model(r)}@{r[size]}", columns, False, "percent", model)

    if not (testset := title_of(table, spec, "testset", optional=True)):
        return Layout(table, model, every)

    unnamed = "top1" not in spec.columns and "top1" not in titles and "accuracy" in titles
    value = title_of(table, spec, "accuracy" if unnamed else "top1")
    found: dict[str, Column] = {}
    for number, row in table.rows.items():
        column = found.setdefault(row[testset].casefold(), Column(row[testset], value, {}))
        column.rows[number] = row
    return Layout(table, model, list(found.values()), is_long=True)


def title_of(table: Table, spec: TableSpec, role: str, *, optional: bool = False) -> str:
    """The column for a role. An optional one that the user did not name may be absent: ""."""
    wanted = spec.columns.get(role, role)
    if (title := table.find(wanted)) or (optional and role not in spec.columns):
        return title or ""
    raise EffrobError(
        f"{table.path} has no column '{wanted}'. {nearest(wanted, table.titles)} Name the right "
        f"one with --column '{role}=NAME' (`columns` in a study)."
    )


def _load(spec: TableSpec) -> Table:
    require(spec.path)
    with open_text(spec.path) as file:  # the limit holds after decompression
        if len(content := bytes(file.buffer.read(MAX_BYTES + 1))) > MAX_BYTES:
            raise EffrobError(
                f"{spec.path} is past the limit of {MAX_BYTES >> 20} MB. A table has one accuracy "
                "per model and test set."
            )
    model = spec.columns.get("model", "model")
    header = Header(
        lambda cells: (plain(model) in cells and len(cells - {""}) > 1) or cells >= _OPEN_CLIP,
        f"a column '{model}' (or name another with --column 'model=NAME', `columns` in a study) "
        "and the accuracies",
    )
    return read_table(spec.path, header, content)


def _of_frame(path: Path, frame: pd.DataFrame) -> Table:
    """A DataFrame as a table of text, so that it is checked like a file. No digit is lost."""
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    rows = frame.astype("string").fillna("").to_numpy().tolist()
    return text_table(path, [str(title).strip() for title in frame], dict(enumerate(rows, 1)))
