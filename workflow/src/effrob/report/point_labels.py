"""Names beside chosen points, each where it covers no other text and few points."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from effrob.report.chart import INK, Floats
from effrob.report.crowding import axis_boxes
from effrob.report.fonts import drawable, family_for

DISTANCES = (6, 14, 24, 36, 50, 66, 84)
"""From a point to its label's nearest edge, in points."""
ANGLES = np.radians([135, 315, 180, 0, 90, 270, 45, 225, *np.arange(22.5, 360, 45)])
"""The first are across a rising line, where there tends to be room."""
MAX_COVERED = 0.25
"""The share of a panel that its labels may take."""


def label_points(axes: Axes, named: list[tuple[str, float, float]], others: Floats) -> bool:
    """Label the points, once the layout is final.

    Places are in data coordinates, and `others` has a row for each point.

    Returns whether there was room for them all.
    """
    pixels, frame = axes.figure.dpi / 72, axes.bbox
    crowd = axes.transData.transform(others)
    taken = axis_boxes(axes)
    ways = np.tile(np.column_stack([np.cos(ANGLES), np.sin(ANGLES)]), (len(DISTANCES), 1))
    reach = pixels * np.repeat(DISTANCES, len(ANGLES))[:, None] * ways
    room, all_fit = MAX_COVERED * frame.width * frame.height, True
    for name, x, y in named:
        text = drawable(name)
        look: dict[str, Any] = {"fontsize": 7, "fontfamily": family_for(text), "color": INK}
        trial = axes.figure.text(0, 0, text, **look)
        half = np.array(trial.get_window_extent().size) / 2 + pixels
        trial.remove()
        point = axes.transData.transform((x, y))
        centres = point + reach + np.sign(ways.round(6)) * half
        centres = np.clip(centres, frame.min + half, frame.max - half)
        boxes = [Bbox([centre - half, centre + half]) for centre in centres]
        own = Bbox([point - 2 * pixels, point + 2 * pixels])
        clashes = np.array([box.count_overlaps([own, *taken]) for box in boxes])
        covered = np.array([box.count_contains(crowd) for box in boxes])
        costs = 1000 * clashes + 3 * np.minimum(covered, 100) + 0.1 * np.arange(len(boxes))
        best = int(np.argmin(costs))
        taken.append(boxes[best])
        room -= 4 * half.prod()
        all_fit &= not clashes[best] and 2 * half[0] <= frame.width
        axes.annotate(
            text,
            (x, y),
            tuple((centres[best] - point) / pixels),
            textcoords="offset points",
            ha="center",
            va="center",
            bbox={"boxstyle": "square,pad=0.08", "fc": "white", "ec": "none", "alpha": 0.75},
            arrowprops={"arrowstyle": "-", "lw": 0.4, "color": INK, "shrinkA": 0, "shrinkB": 1.5},
            zorder=6,
            in_layout=False,
            **look,
        )
    return all_fit and room >= 0
