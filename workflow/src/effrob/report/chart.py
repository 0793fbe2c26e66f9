"""What a figure shows, ready to draw. The page and the paper's figures share it."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from effrob.spec.display import Shape

Floats = NDArray[np.float64]
Stroke = Literal["fit", "own", "curve", "diagonal"]
"""A baseline, one group's own line, a family's path, or y = x."""
Keys = dict[Stroke | Literal["band", "bar", "x-bar", "†"], str]
"""For the legend: what each kind of line, the band, upright or level bars and a † stand for."""

PANELS_ACROSS = 3
INK = "#1c2430"
GREY = "#7b8798"


@dataclass(frozen=True)
class Style:
    label: str
    colour: str
    shape: Shape
    hollow: bool = False
    group: str = ""
    """The group that it stands for, if any, by which the page hides it."""


@dataclass(frozen=True)
class Axis:
    title: str
    limits: tuple[float, float]
    ticks: list[float]
    labels: list[str]
    kind: Literal["percent", "points", "rows"]
    """A percent axis is straight on the fit's scale. A row's label may have two lines."""
    groups: list[list[str]] = field(default_factory=list)
    """For each named row, the groups that it is about. The page drops a hidden group's rows."""


@dataclass(frozen=True)
class Points:
    style: Style
    x: Floats
    y: Floats
    hover: list[int] | list[str]
    """For each point, its model's row in the comparison, or its own text."""
    x_span: tuple[Floats, Floats] | None = None
    y_span: tuple[Floats, Floats] | None = None
    notes: list[str] = field(default_factory=list)
    """For each point, words in the right margin at its height."""


@dataclass(frozen=True)
class Line:
    x: Floats
    y: Floats
    """NaN breaks the line."""
    kind: Stroke = "fit"
    style: Style | None = None
    """The group that it belongs to, if any."""
    rows: Floats | None = None
    """For a curve, the row of the model at each corner."""


@dataclass(frozen=True)
class Band:
    """A polygon."""

    x: Floats
    y: Floats


@dataclass(frozen=True)
class Panel:
    title: str
    x: Axis
    y: Axis
    points: list[Points]
    """In the order of drawing."""
    lines: list[Line] = field(default_factory=list)
    band: Band | None = None
    stems: bool = False
    """Draw each point at the end of a bar from zero."""


@dataclass(frozen=True)
class Chart:
    """Panels side by side. The page shows the title and the caption; a paper has its own."""

    title: str
    caption: str
    panels: list[Panel]
    legend: list[Style]
    keys: Keys = field(default_factory=dict)
    labels: dict[int, str] = field(default_factory=dict)
    """By a model's row, the text beside its points."""
    rows: int = 0
    """How many rows of text the height must allow for. 0 for a scatter plot."""


@dataclass(frozen=True)
class Cloud:
    style: Style
    x: Floats
    y: Floats
    z: Floats
    foot: Floats
    """The plane's height under or over each point."""
    hover: list[int]
    curves: Floats
    """Its families' paths: a row each of x, y and z, with NaN between paths."""
    curve_rows: Floats
    """The row of the model at each corner of those."""


@dataclass(frozen=True)
class Scene:
    """The plane in three dimensions."""

    title: str
    caption: str
    x: Axis
    y: Axis
    z: Axis
    clouds: list[Cloud]
    outline: Floats
    """The plane's corners inside the axes, in order around it: a row each of x, y and z."""
    azimuth: float
    """The first point of view, in degrees from the x axis."""
    legend: list[Style]
    keys: Keys
    labels: dict[int, str]
