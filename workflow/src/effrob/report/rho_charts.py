"""Charts in points: each fit's errors, and effective robustness by group and by model."""

import math
from dataclasses import replace

import numpy as np

from effrob.report.axes import points_axis, rows_axis
from effrob.report.chart import INK, PANELS_ACROSS, Axis, Chart, Floats, Line, Panel, Points, Style
from effrob.report.short_names import short_names
from effrob.report.views import Comparison, Scores
from effrob.report.wording import counted, number, shortened

MAX_NAMED_ROWS = 48
"""As many as fit on a page."""
MAX_OOD_LABEL = 18
MAX_TITLE = 26
MAX_ROW_LABEL = 44
UNNAMED_HEIGHT = 18
"""In rows of text."""
ERRORS = {
    "mae": Style("In sample", "#aab3c0", "circle"),
    "loo_mae": Style("Model left out", INK, "square"),
    "logo_mae": Style("Group left out", "#66758a", "diamond"),
}
"""In greys, since colours stand for groups."""


def errors_chart(view: Comparison) -> Chart:
    names = _titles(view)
    errors = {
        style: np.array([score.quality[column] for score in view.scores], dtype=float)
        for column, style in ERRORS.items()
    }
    known = {style: values for style, values in errors.items() if np.isfinite(values).any()}
    points = [
        Points(
            style,
            values,
            0.24 * ((len(known) - 1) / 2 - index) - np.arange(len(names), dtype=np.float64),
            [f"{style.label}: {number(value)}" for value in values],
        )
        for index, (style, values) in enumerate(known.items())
    ]
    title = f"MAE on {shortened(view.ood, MAX_OOD_LABEL)} (points)"
    x_axis = points_axis(title, np.concatenate(list(known.values())))
    x_axis = replace(x_axis, limits=(0, x_axis.limits[1]))
    panel = Panel("", x_axis, rows_axis(names), points, stems=True)
    caption = "Mean absolute error (MAE), in points. Shorter is better."
    return Chart("Each fit's error", caption, [panel], list(known), rows=3 * len(names))


def groups_chart(view: Comparison) -> Chart:
    """Each group's mean rho and its standard deviation, in a panel per fit."""
    keys = [key for key in view.styles if key in view.full.groups.index]
    by_style = {style: list[int]() for style in view.rows_by_style}
    for row, key in enumerate(keys):
        by_style[view.styles[key]].append(row)
    series = []
    for score in view.scores:
        groups = score.groups.loc[keys]
        mean, std = groups["rho_mean"].to_numpy(float), groups["rho_std"].to_numpy(float)
        hover = [
            f"{group}: {number(mean[row], signed=True)}, SD {number(std[row])}, "
            + counted(int(groups["n_models"].iloc[row]), "model")
            for row, (group, _) in enumerate(keys)
        ]
        series.append(
            [
                Points(
                    style,
                    mean[rows],
                    -np.array(rows, dtype=float),
                    [hover[row] for row in rows],
                    ((mean - std)[rows], (mean + std)[rows]),
                )
                for style, rows in by_style.items()
            ]
        )
    panels, rows = _rho_panels(view, series, keys, [group for group, _ in keys], "Groups")
    return Chart(
        "Mean ρ by group",
        "The bars show how a group's models spread, not how precisely its mean is known. To "
        "say that a group is more robust, cite its gap and that gap's interval.",
        panels,
        list(view.rows_by_style),
        {"x-bar": "mean ± 1 standard deviation"},
        rows=rows,
    )


def models_chart(view: Comparison) -> Chart:
    """Each model's rho and its interval, in a panel per fit, in the order of the last."""
    order = np.argsort(-view.full.models["rho"].to_numpy(float), kind="stable")
    height = -np.argsort(order).astype(float)

    def points(score: Scores) -> list[Points]:
        rho, low, high = score.models[["rho", "rho_low", "rho_high"]].to_numpy(float).T
        return [
            Points(style, rho[rows], height[rows], rows, (low[rows], high[rows]))
            for style, rows in view.layers
        ]

    models = view.full.models.iloc[order]
    names = models["model"].tolist()
    keys = list(zip(models["group"], models["in_baseline"], strict=True))
    kind = "plane" if view.has_plane else "line"
    unnamed = f"{counted(len(names), 'model')}, by ρ over the {kind}"
    panels, rows = _rho_panels(view, list(map(points, view.scores)), keys, names, unnamed)
    return Chart(
        "ρ by model",
        "An interval says how precisely ρ is measured. One that excludes zero does not make the "
        "model unusual, since baseline models scatter around the fit too.",
        panels,
        list(view.rows_by_style),
        {"x-bar": "95% interval of ρ"},
        {} if panels[0].y.labels else view.labels,
        rows,
    )


def _titles(view: Comparison) -> list[str]:
    return short_names((score.title for score in view.scores), MAX_TITLE)


def _rho_panels(
    view: Comparison,
    series: list[list[Points]],
    keys: list[tuple[str, bool]],
    names: list[str],
    unnamed: str,
) -> tuple[list[Panel], int]:
    """A panel per fit, and their height in rows of text. `keys` has each row's style."""
    reach: list[Floats] = [
        values
        for panel in series
        for points in panel
        for values in (points.x, *(points.x_span or ()))
    ]
    x_axis = points_axis(
        f"ρ on {shortened(view.ood, MAX_OOD_LABEL)} (points)", np.concatenate(reach)
    )
    if named := len(names) * math.ceil(len(series) / PANELS_ACROSS) <= MAX_NAMED_ROWS:
        groups = ([view.styles[key].group] for key in keys)
        y_axis = rows_axis(short_names(names, MAX_ROW_LABEL), groups)
    else:
        y_axis = Axis(unnamed, (-1.02 * len(names), 0.02 * len(names)), [], [], "rows")
    zero = Line(np.zeros(2), np.array(y_axis.limits))
    panels = [
        Panel(title, x_axis, y_axis, points, [zero])
        for title, points in zip(_titles(view), series, strict=True)
    ]
    return panels, len(names) if named else UNNAMED_HEIGHT
