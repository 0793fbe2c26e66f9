"""Charts of accuracy against accuracy: the lines, the plane, and the plane seen edge-on."""

import math

import numpy as np
import pandas as pd

from effrob.report.axes import percent_axis
from effrob.report.chart import Axis, Band, Chart, Cloud, Floats, Keys, Line, Panel, Points, Scene
from effrob.report.short_names import short_names
from effrob.report.views import Comparison, Scores
from effrob.report.wording import number

BAND_POINTS = 40
MAX_TITLE = 24
AZIMUTHS = (-150, -120, -60, -30, 30, 60, 120, 150)
"""Points of view from which neither horizontal axis is seen end-on."""
STROKES: Keys = {"own": "a group's own line", "curve": "a family, in order", "diagonal": "y = x"}


def lines_chart(view: Comparison) -> Chart:
    """A scatter plot per ID set, with the pooled line, its band and each group's own line."""
    heights = _extent(view, view.ood)
    if view.display.diagonal:
        heights = np.append(heights, [_on_diagonal(view, name) for name in view.id])
    y_axis = _axis(view, view.ood, heights)
    panels = [_line_panel(view, line, y_axis) for line in view.lines]
    swap = (
        "When groups differ in training data, each can look robust against the other's test set. "
        "Their own lines then swap places from one panel to the next. "
    )
    return Chart(
        "One ID set at a time" if view.has_plane else "The line",
        (swap if view.has_plane else "") + _how_to_read(view),
        panels,
        list(view.rows_by_style),
        {"fit": "baseline", "band": "baseline's 95% confidence band", **_keys(view, panels)},
        view.labels,
    )


def _line_panel(view: Comparison, line: Scores, y_axis: Axis) -> Panel:
    [name] = line.fit.id
    x, y = _scaled(view, name), _scaled(view, view.ood)
    x_axis = _axis(view, name, _extent(view, name))
    points = [
        Points(style, x[rows], y[rows], rows, _span(view, name, rows), _span(view, view.ood, rows))
        for style, rows in view.layers
    ]
    along = np.linspace(*x_axis.limits, BAND_POINTS)
    low, high = map(view.scale.forward, line.fit.band(view.scale.inverse(along)))
    band = Band(np.append(along, along[::-1]), np.append(low, high[::-1]))
    across = along[[0, -1]]
    lines = [Line(across, line.fit.predict_scaled(across[:, None]))]
    for (id_set, group), fit in view.group_lines.items():
        members = line.models["group"] == group
        if id_set == name and members.any() and not _is_one_path(view, members):
            style = view.styles[group, bool(line.models["in_baseline"][members].any())]
            ends = np.array([x[members].min(), x[members].max()])
            lines.append(Line(ends, fit.predict_scaled(ends[:, None]), "own", style))
    if view.display.diagonal:
        lines.append(Line(across, across, "diagonal"))
    return Panel(_title(line), x_axis, y_axis, points, [*lines, *_curves(view, x, y)], band)


def edge_on_chart(view: Comparison) -> Chart | None:
    """Actual against predicted accuracy, in which the plane is the diagonal."""
    if not view.has_plane:
        return None
    x, y = view.full.fit.predict_scaled(_id_scaled(view)), _scaled(view, view.ood)
    both = np.append(x, _extent(view, view.ood))
    x_axis, y_axis = (_axis(view, view.ood, both, kind) for kind in ("Predicted ", "Actual "))
    points = [
        Points(style, x[rows], y[rows], rows, y_span=_span(view, view.ood, rows))
        for style, rows in view.layers
    ]
    lines = [Line(np.array(x_axis.limits), np.array(x_axis.limits)), *_curves(view, x, y)]
    panels = [Panel(_title(view.full), x_axis, y_axis, points, lines)]
    return Chart(
        "The plane, edge-on",
        f"A model above the diagonal does better than the plane predicts. {_how_to_read(view)}",
        panels,
        list(view.rows_by_style),
        {"fit": "plane", **_keys(view, panels)},
        view.labels,
    )


def plane_scene(view: Comparison) -> Scene | None:
    """The plane over exactly two ID sets."""
    if len(view.id) != 2:
        return None
    fit, ids = view.full.fit, _id_scaled(view)
    z, foot = _scaled(view, view.ood), fit.predict_scaled(ids)
    x_axis, y_axis, z_axis = (
        percent_axis(f"{_short(view, name)} (%)", view.scale, values, most_ticks=6)
        for name, values in zip([*view.id, view.ood], [*ids.T, np.append(z, foot)], strict=True)
    )
    x, y = ids.T
    clouds = []
    for style, rows in view.layers:
        paths = view.paths.get(style, [])
        curves = np.array([_along(paths, values) for values in (x, y, z)]), _corners(paths)
        clouds.append(Cloud(style, x[rows], y[rows], z[rows], foot[rows], rows, *curves))
    (left, right), (front, back) = x_axis.limits, y_axis.limits
    floor = np.array([[left, front], [right, front], [right, back], [left, back]])
    outline = np.column_stack([floor, fit.predict_scaled(floor)])
    outline = _cut(_cut(outline, z_axis.limits[0], 1), z_axis.limits[1], -1)
    sides = np.array([right - left, back - front])
    keys: Keys = {"band": "plane", "bar": "distance to the plane"}
    return Scene(
        "The plane",
        "A model above the plane does better under shift than both ID accuracies predict. "
        + _how_to_read(view),
        *(x_axis, y_axis, z_axis),
        clouds,
        outline.T,
        _azimuth(fit.weights * sides, ids / sides),
        list(view.rows_by_style),
        keys | ({"curve": STROKES["curve"]} if view.paths else {}),
        view.labels,
    )


def _azimuth(slopes: Floats, places: Floats) -> float:
    """Between facing the slope and looking along it, both the slope and the residuals show.

    Of the two sides to look from, this is the one that spreads the points more.
    """
    angles = np.radians(AZIMUTHS)
    downhill = math.atan2(-slopes[1], -slopes[0])
    sides = [np.cos(angles - downhill - math.radians(turn)).argmax() for turn in (50, -50)]
    spread = (places @ np.array([-np.sin(angles), np.cos(angles)])).std(axis=0)
    return AZIMUTHS[int(max(sides, key=lambda side: spread[side]))]


def _how_to_read(view: Comparison) -> str:
    held_out = any(style.hollow for style in view.rows_by_style)
    hollow = "Hollow markers are held out of the fit. " if held_out else ""
    return f"{hollow}Axes show {view.measure} on the {view.scale.name} scale."


def _keys(view: Comparison, panels: list[Panel]) -> Keys:
    drawn = {line.kind for panel in panels for line in panel.lines}
    keys: Keys = {kind: meaning for kind, meaning in STROKES.items() if kind in drawn}
    if any(points.x_span or points.y_span for panel in panels for points in panel.points):
        keys["bar"] = f"95% interval of {view.measure}"
    return keys


def _curves(view: Comparison, x: Floats, y: Floats) -> list[Line]:
    return [
        Line(_along(paths, x), _along(paths, y), "curve", style, _corners(paths))
        for style, paths in view.paths.items()
    ]


def _along(paths: list[list[int]], values: Floats) -> Floats:
    return np.array([value for rows in paths for value in (*values[rows], np.nan)], dtype=float)


def _corners(paths: list[list[int]]) -> Floats:
    return np.array([row for rows in paths for row in (*rows, np.nan)], dtype=float)


def _is_one_path(view: Comparison, members: "pd.Series[bool]") -> bool:
    """Whether a group is a single path, whose curve then says more than a straight line."""
    rows = set(np.flatnonzero(members).tolist())
    return any(rows == set(path) for paths in view.paths.values() for path in paths)


def _on_diagonal(view: Comparison, name: str) -> float:
    """A height that the y axis must reach for a good part of y = x to show."""
    x = _scaled(view, name)
    inset = 0.3 * np.ptp(x)
    return float(np.clip(_scaled(view, view.ood).mean(), x.min() + inset, x.max() - inset))


def _cut(polygon: Floats, height: float, side: int) -> Floats:
    """The part of a polygon above (`side` 1) or below (-1) a height."""
    kept = []
    for start, end in zip(polygon, np.roll(polygon, -1, axis=0), strict=True):
        before, after = side * (start[2] - height), side * (end[2] - height)
        if before >= 0:
            kept.append(start)
        if before * after < 0:
            kept.append(start + (end - start) * before / (before - after))
    return np.array(kept)


def _title(score: Scores) -> str:
    kind = "Plane" if len(score.fit.id) > 1 else "Line"
    return f"{kind}: leave-one-out MAE {number(score.quality['loo_mae'])}"


def _axis(view: Comparison, name: str, scaled: Floats, kind: str = "") -> Axis:
    title = f"{kind}{_short(view, name)} {view.measure} (%)"
    return percent_axis(title, view.scale, scaled)


def _short(view: Comparison, name: str) -> str:
    names = list(view.accuracy)
    return short_names(names, MAX_TITLE)[names.index(name)]


def _scaled(view: Comparison, name: str) -> Floats:
    return view.accuracy[name]["scaled"].to_numpy(float)


def _extent(view: Comparison, name: str) -> Floats:
    """The accuracies, and the ends of their bars."""
    scaled = _scaled(view, name)
    return np.concatenate([scaled, *(_span(view, name, list(range(len(scaled)))) or ())])


def _id_scaled(view: Comparison) -> Floats:
    return np.column_stack([_scaled(view, name) for name in view.id])


def _span(view: Comparison, name: str, rows: list[int]) -> tuple[Floats, Floats] | None:
    accuracy = view.accuracy[name].iloc[rows]
    low, high, n = (accuracy[column].to_numpy(float) for column in ("top1_low", "top1_high", "n"))
    if np.isnan(low).all():
        return None
    return view.scale.forward(low, n), view.scale.forward(high, n)
