"""The page's table of models. Hover labels are read from it too."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from effrob.analysis.contrasts import SHRUNK
from effrob.report.grid import Cell, Grid, number_cell, text_cell
from effrob.report.table import Column
from effrob.report.views import Comparison
from effrob.report.wording import MISSING, failure, interval, p_value

PLURALS = {"gain": "gains", "loss": "losses"}


def models_grid(view: Comparison) -> Grid:
    models = view.full.models
    names, groups, families = (models[name].tolist() for name in ("model", "group", "family"))
    given = ["" if a == b else b for a, b in zip(names, view.given_names, strict=True)]
    roles = ["" if fitted else "held out" for fitted in models["in_baseline"]]
    columns: list[tuple[Column, list[Cell]]] = [
        (Column("Model", "name"), list(map(text_cell, names, given))),
        (Column("Group", "text"), list(map(text_cell, groups, roles))),
    ]
    if families != names:
        places = ["" if math.isnan(order) else f"at {order:g}" for order in models["order"]]
        own = [MISSING if a == b else a for a, b in zip(families, names, strict=True)]
        columns.append((Column("Family", "text"), list(map(text_cell, own, places))))
    for name, accuracy in view.accuracy.items():
        columns.append(
            (Column(name, band=f"{view.measure.capitalize()} (%)"), _accuracies(accuracy))
        )
    headings = _lost_gains(view)
    for score in view.scores:
        rows = score.models.to_dict("records")
        rhos = [
            number_cell(row["rho"], interval(row["rho_low"], row["rho_high"]), signed=True)
            for row in rows
        ]
        columns.append((Column("ρ", band=score.title), rhos))
        verdicts = list(map(_verdict, rows, headings))
        columns.append((Column("Verdict", "text", score.title), verdicts))
    cells = zip(*(cells for _, cells in columns), strict=True)
    return Grid([column for column, _ in columns], [list(row) for row in cells])


def _accuracies(accuracy: pd.DataFrame) -> list[Cell]:
    columns = (accuracy[name] for name in ("top1", "top1_low", "top1_high", "classes"))
    return [
        number_cell(top1, "other classes" if classes == "other" else interval(low, high))
        for top1, low, high, classes in zip(*columns, strict=True)
    ]


def _lost_gains(view: Comparison) -> list[str]:
    """For each model with a gain over a line and none over the plane, the page's word for that."""
    gains = [line.models["rho"].where(line.models["verdict"] == "gain") for line in view.lines]
    largest, full = pd.concat(gains, axis=1).max(axis=1), view.full.models
    words = np.where(full["rho"] < SHRUNK * largest, "apparent", "uncertain")
    return list(np.where(largest.notna() & (full["verdict"] != "gain"), words, ""))


def _verdict(row: Mapping[Hashable, Any], heading: str) -> Cell:
    """A search finds the verdict's words, but no digit of p and no model that a reason names."""
    verdict, beyond = row["verdict"], "extrapolated" * row["extrapolated"]
    p = f"p\N{NO-BREAK SPACE}{p_value(row['p_value'])}"
    withheld = f"withheld, because {failure(row['reason'])}" if row["reason"] else ""
    words = [PLURALS.get(verdict, verdict), beyond, heading, "no verdict withheld" * bool(withheld)]
    small = ", ".join(filter(None, [p, beyond, withheld]))
    return verdict, verdict, small, verdict, " ".join(filter(None, words))
