"""Charts drawn with matplotlib, at the widths of a two-column paper."""

import io
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from mpl_toolkits.mplot3d import art3d, proj3d  # type: ignore[import-untyped]

from effrob.report.chart import INK, PANELS_ACROSS, Axis, Chart, Floats, Panel, Scene
from effrob.report.crowding import thin_ticks, wrap_titles
from effrob.report.fonts import BUNDLED_FAMILIES, drawable, family_for
from effrob.report.legends import BAND, LINE_INCHES, STROKES, add_legend, marker
from effrob.report.point_labels import label_points

COLUMN_INCHES = 3.25
PAGE_INCHES = 6.75
MAX_NAME_IN_A_COLUMN = 30
"""A single panel with longer names for its rows takes the page's width."""
DPI = 300
CROWD = 150
"""More points than this are drawn small."""
MAX_VECTOR_POINTS = 5000
"""A panel with more has them as an image in its PDF, which would be slow to write and to open."""
SETTINGS = {
    "font.family": BUNDLED_FAMILIES[0],
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.labelsize": 8.5,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e4e7ec",
    "grid.linewidth": 0.5,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "text.parse_math": False,
    "pdf.fonttype": 42,  # Many venues refuse Type 3 fonts.
}

Placed = list[tuple[Axes, list[int] | list[str], Floats]]
"""Each panel's points: what they stand for, and their places, a row each."""


class PaperFigure(Figure):
    def _repr_png_(self) -> bytes:
        """A notebook shows a plain Figure only once pyplot has drawn something."""
        png = io.BytesIO()
        self.savefig(png, format="png", dpi=DPI // 2)
        return png.getvalue()


def draw(content: Chart | Scene) -> Figure:
    with matplotlib.style.context(["default", SETTINGS]):
        figure, labels_fit = _draw(content)
        if not labels_fit:
            numbers = {row: str(place) for place, row in enumerate(content.labels, 1)}
            figure, _ = _draw(replace(content, labels=numbers), list(content.labels.values()))
    return figure


def _draw(content: Chart | Scene, numbered: Sequence[str] = ()) -> tuple[Figure, bool]:
    """Also says whether the points' labels had room. The legend lists the `numbered` names."""
    figure, placed = (
        _chart(content, numbered) if isinstance(content, Chart) else _scene(content, numbered)
    )
    for text in figure.findobj(Text):
        text.set_fontfamily(family_for(text.get_text()))
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        if sum(map(wrap_titles, figure.axes)):
            engine.execute(figure)
    else:
        figure.draw_without_rendering()  # Only drawing puts a 3D plot's ticks in their places.
    labels_fit = True
    for axes, rows, places in placed:
        thin_ticks(axes)
        named = [
            (content.labels[row], x, y)
            for row, (x, y) in zip(rows, places, strict=True)
            if isinstance(row, int) and row in content.labels
        ]
        if named:
            labels_fit &= label_points(axes, named, places)
    return figure, labels_fit


def render(content: Chart | Scene) -> dict[str, bytes]:
    """A figure's files, by suffix."""
    figure = draw(content)
    with matplotlib.style.context(["default", SETTINGS]):
        figure.set_layout_engine(None)  # It has run. Left on, it would draw each file twice.
        if any(len(text.get_fontfamily()) > len(BUNDLED_FAMILIES) for text in figure.findobj(Text)):
            # matplotlib embeds CJK fonts under the wrong type, which some readers refuse.
            matplotlib.rcParams["pdf.fonttype"] = 3
        pdf, png = io.BytesIO(), io.BytesIO()
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        figure.savefig(png, format="png")
    return {"pdf": pdf.getvalue(), "png": png.getvalue()}


def _chart(chart: Chart, numbered: Sequence[str]) -> tuple[Figure, Placed]:
    count = len(chart.panels)
    across = 2 if count == 4 else min(count, PANELS_ACROSS)
    down = math.ceil(count / across)
    names = (line for label in chart.panels[0].y.labels for line in label.split("\n"))
    is_narrow = count == 1 and all(len(name) <= MAX_NAME_IN_A_COLUMN for name in names)
    width = COLUMN_INCHES if is_narrow else PAGE_INCHES
    height = (
        0.7 + LINE_INCHES * max(chart.rows, 4) if chart.rows else min(2.8, 0.3 + width / across)
    )
    figure = PaperFigure((width, height * down), dpi=DPI, layout="constrained")
    add_legend(figure, chart, numbered)
    grid = figure.add_gridspec(down, across)
    placed: Placed = []
    for index, panel in enumerate(chart.panels):
        axes = figure.add_subplot(grid[index])
        _panel(axes, panel, leftmost=index % across == 0)
        rows: Any = [row for points in panel.points for row in points.hover]
        places = np.hstack([[points.x, points.y] for points in panel.points]).T
        placed.append((axes, rows, places))
    return figure, placed


def _panel(axes: Axes, panel: Panel, *, leftmost: bool) -> None:
    count = sum(len(points.x) for points in panel.points)
    crowded, image = count > CROWD, count > MAX_VECTOR_POINTS
    if band := panel.band:
        axes.fill(band.x, band.y, **BAND)
    for line in panel.lines:
        own: dict[str, Any] = {"color": line.style.colour} if line.style else {}
        axes.plot(line.x, line.y, zorder=4 if crowded else 2, **STROKES[line.kind] | own)
    for points in panel.points:
        x, y, colour = points.x, points.y, points.style.colour
        bar: dict[str, Any] = {"color": colour, "lw": 0.3 if crowded else 0.7, "alpha": 0.55}
        if panel.stems:
            axes.plot(*_segments((0 * x, x), (y, y)), color=colour, lw=2, solid_capstyle="butt")
        if points.x_span:
            axes.plot(*_segments(points.x_span, (y, y)), rasterized=image, **bar)
        if points.y_span:
            axes.plot(*_segments((x, x), points.y_span), rasterized=image, **bar)
        look = marker(points.style, crowded)
        axes.plot(x, y, zorder=3, label=points.style.label, rasterized=image, **look)
        for height, note in zip(y, points.notes, strict=False):
            at = axes.get_yaxis_transform()
            axes.text(1.03, height, drawable(note), transform=at, va="center", fontsize=7)
    axes.set_title(drawable(panel.title), y=1)
    _axis(axes, "x", panel.x)
    _axis(axes, "y", panel.y, labelled=leftmost)
    axes.grid(True)
    if panel.y.kind == "rows":
        axes.tick_params(axis="y", length=0, labelsize=7.5)


def _segments(*ends: tuple[Floats, Floats]) -> list[Floats]:
    """Many segments as one broken line, which draws far faster than a line each."""
    return [np.column_stack([a, b, np.full(len(a), np.nan)]).ravel() for a, b in ends]


def _axis(axes: Any, name: str, axis: Axis, *, labelled: bool = True) -> None:
    labels = ["\n".join(map(drawable, label.split("\n"))) for label in axis.labels]
    getattr(axes, f"set_{name}ticks")(axis.ticks, labels, linespacing=1.1)
    getattr(axes, f"set_{name}lim")(*axis.limits)
    if labelled:
        getattr(axes, f"set_{name}label")(drawable(axis.title))
    else:
        axes.tick_params(axis=name, labelleft=False)


def _scene(scene: Scene, numbered: Sequence[str]) -> tuple[Figure, Placed]:
    figure = PaperFigure((COLUMN_INCHES, 2.7), dpi=DPI)
    below = add_legend(figure, scene, numbered)
    box = (0, below, 1, 1.05 * (1 - below))
    axes: Any = figure.add_axes(box, projection="3d", computed_zorder=False)
    outline = BAND | {"edgecolor": INK, "linewidth": 0.5}
    axes.add_collection3d(art3d.Poly3DCollection([scene.outline.T], **outline))
    count = sum(len(cloud.x) for cloud in scene.clouds)
    crowded, image = count > CROWD, count > MAX_VECTOR_POINTS
    for cloud in scene.clouds:
        x, y, z, colour = cloud.x, cloud.y, cloud.z, cloud.style.colour
        stems = _segments((x, x), (y, y), (z, cloud.foot))
        axes.plot(*stems, color=colour, lw=0.25 if crowded else 0.7, alpha=0.6, rasterized=image)
        if cloud.curves.size:
            axes.plot(*cloud.curves, **STROKES["curve"] | {"color": colour})
        look = marker(cloud.style, crowded)
        axes.plot(x, y, z, zorder=3, label=cloud.style.label, rasterized=image, **look)
    for name, axis in (("x", scene.x), ("y", scene.y), ("z", scene.z)):
        _axis(axes, name, axis)
        getattr(axes, f"{name}axis").set_pane_color("#f7f8fa")
        getattr(axes, f"{name}axis").labelpad = -4
    axes.zaxis.set_rotate_label(False)  # On the left, it would read downwards.
    axes.zaxis.label.set_rotation(90)
    axes.tick_params(pad=-2, labelsize=7)
    axes.view_init(elev=18, azim=scene.azimuth)
    axes.set_box_aspect((1, 1, 0.85), zoom=0.93)
    places = np.hstack([[cloud.x, cloud.y, cloud.z] for cloud in scene.clouds])
    flat = np.column_stack(proj3d.proj_transform(*places, axes.get_proj())[:2])
    return figure, [(axes, [row for cloud in scene.clouds for row in cloud.hover], flat)]
