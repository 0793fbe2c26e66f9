"""Charts of accuracy against accuracy: the lines, the plane, and the plane seen edge-on."""

import math

import numpy as np

from effrob.report.axes import percent_axis
from effrob.report.chart import Axis, Band, Chart, Cloud, Floats, Line, Panel, Points, Scene
from effrob.report.views import Comparison, Scores
from effrob.report.wording import number, shortened

BAND_POINTS = 40
MAX_TITLE = 24
AZIMUTHS = (-150, -120, -60, -30, 30, 60, 120, 150)
"""Points of view from which neither horizontal axis is seen end-on."""


def lines_chart(view: Comparison) -> Chart:
    """A scatter plot per ID set, with the pooled line, its band and each group's own line."""
    return Chart([_line_panel(view, line) for line in view.lines], list(view.rows_by_style()))


def _line_panel(view: Comparison, line: Scores) -> Panel:
    [name] = line.fit.id
    x, y = _scaled(view, name), _scaled(view, view.ood)
    x_axis = _axis(view, name)
    points = [
        Points(style, x[rows], y[rows], rows, _span(view, name, rows), _span(view, view.ood, rows))
        for style, rows in view.rows_by_style().items()
    ]
    along = np.linspace(*x_axis.limits, BAND_POINTS)
    low, high = map(view.scale.forward, line.fit.band(view.scale.inverse(along)))
    ends = along[[0, -1]]
    lines = [Line(ends, line.fit.predict_scaled(ends[:, None]))]
    for (id_set, group), fit in view.group_lines.items():
        if id_set == name:
            members = line.models["group"] == group
            style = view.styles[group, bool(line.models["in_baseline"][members].any())]
            ends = np.array([x[members].min(), x[members].max()])
            lines.append(Line(ends, fit.predict_scaled(ends[:, None]), style))
    band = Band(along, low, high)
    return Panel(_title(line), x_axis, _axis(view, view.ood), points, lines, band)


def edge_on_chart(view: Comparison) -> Chart:
    """Actual against predicted accuracy, in which the plane is the diagonal."""
    x, y = view.full.fit.predict_scaled(_id_scaled(view)), _scaled(view, view.ood)
    both, ood = np.append(x, _extent(view, view.ood)), shortened(view.ood, MAX_TITLE)
    x_axis = percent_axis(f"Predicted {ood} accuracy (%)", view.scale, both)
    y_axis = percent_axis(f"Actual {ood} accuracy (%)", view.scale, both)
    by_style = view.rows_by_style()
    points = [
        Points(style, x[rows], y[rows], rows, y_span=_span(view, view.ood, rows))
        for style, rows in by_style.items()
    ]
    diagonal = Line(np.array(x_axis.limits), np.array(x_axis.limits))
    return Chart([Panel(_title(view.full), x_axis, y_axis, points, [diagonal])], list(by_style))


def plane_scene(view: Comparison) -> Scene:
    """The plane over exactly two ID sets."""
    fit, ids = view.full.fit, _id_scaled(view)
    z, foot = _scaled(view, view.ood), fit.predict_scaled(ids)
    x_axis, y_axis, z_axis = (
        percent_axis(f"{shortened(name, MAX_TITLE)} (%)", view.scale, values, most_ticks=6)
        for name, values in zip([*view.id, view.ood], [*ids.T, np.append(z, foot)], strict=True)
    )
    by_style = view.rows_by_style()
    clouds = [
        Cloud(style, ids[rows, 0], ids[rows, 1], z[rows], foot[rows], rows)
        for style, rows in by_style.items()
    ]
    (left, right), (front, back) = x_axis.limits, y_axis.limits
    floor = np.array([[left, front], [right, front], [right, back], [left, back]])
    outline = np.column_stack([floor, fit.predict_scaled(floor)])
    outline = _cut(_cut(outline, z_axis.limits[0], 1), z_axis.limits[1], -1)
    slope_x, slope_y = fit.weights * [right - left, back - front]
    # Between facing the slope and looking along it, both tilt and residuals show.
    wanted = math.atan2(-slope_y, -slope_x) + math.radians(50)
    azimuth = max(AZIMUTHS, key=lambda angle: math.cos(math.radians(angle) - wanted))
    return Scene(x_axis, y_axis, z_axis, clouds, outline.T, azimuth, list(by_style))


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


def _axis(view: Comparison, name: str) -> Axis:
    title = f"{shortened(name, MAX_TITLE)} accuracy (%)"
    return percent_axis(title, view.scale, _extent(view, name))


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
