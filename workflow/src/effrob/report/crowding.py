"""Keeps the titles and tick labels of a figure's panels clear of each other."""

import textwrap
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.text import Text
from matplotlib.transforms import Bbox

OVERHANG = 1.08
"""How much wider than its panel a title may be."""


def wrap_titles(axes: Axes) -> bool:
    """Break the titles that are too wide for their panel. Returns whether there were any."""
    wrapped = False
    for title in (axes.title, axes.xaxis.label):
        if (excess := title.get_window_extent().width / axes.bbox.width) > OVERHANG:
            title.set_text(textwrap.fill(title.get_text(), int(len(title.get_text()) / excess)))
            wrapped = True
    return wrapped


def thin_ticks(axes: Axes) -> None:
    """Hide each number on an axis that touches an earlier one."""
    taken: list[Bbox] = []
    for text in _tick_labels(axes):
        box = text.get_window_extent().padded(axes.figure.dpi / 72)
        if box.count_overlaps(taken):
            text.set_visible(False)
        else:
            taken.append(box)


def axis_boxes(axes: Axes) -> list[Bbox]:
    """Where the axes' own text stands. In 3D, that is inside the panel."""
    texts = [*_tick_labels(axes), *(axis.label for axis in _crowded_axes(axes))]
    return [text.get_window_extent() for text in texts]


def _crowded_axes(axes: Any) -> list[Axis]:
    return [axes.zaxis, axes.xaxis, axes.yaxis] if axes.name == "3d" else [axes.xaxis]


def _tick_labels(axes: Axes) -> list[Text]:
    # Unlike `get_ticklabels`, this leaves a 3D plot's labels where drawing put them.
    ticks = (tick for axis in _crowded_axes(axes) for tick in axis.get_major_ticks())
    return [tick.label1 for tick in ticks if tick.label1.get_visible()]
