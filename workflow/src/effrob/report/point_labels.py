"""Names beside chosen points, each where it covers least."""

import itertools
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from effrob.report.chart import INK, Floats
from effrob.report.fonts import drawable, family_for

DISTANCES = (7, 16, 28, 42)
"""In points."""
DIRECTIONS = [way for way in itertools.product((-1, 1, 0), (1, -1, 0)) if any(way)]


def label_points(axes: Axes, named: list[tuple[str, float, float]], others: Floats) -> None:
    """Needs the final layout. Places are in data coordinates, and `others` has a row a point."""
    pixels = axes.figure.dpi / 72
    crowd, taken = axes.transData.transform(others), list[Bbox]()
    for name, x, y in named:
        text = drawable(name)
        look: dict[str, Any] = {"fontsize": 7, "fontfamily": family_for(text), "color": INK}
        trial = axes.figure.text(0, 0, text, **look)
        size = np.array(trial.get_window_extent().size)
        trial.remove()
        point = axes.transData.transform((x, y))
        offsets = [
            np.multiply(way, distance * pixels / np.hypot(*way) + size / 2)
            for distance in DISTANCES
            for way in DIRECTIONS
        ]
        boxes = [Bbox([point + shift - size / 2, point + shift + size / 2]) for shift in offsets]
        costs = [_cost(box.padded(pixels), axes.bbox, taken, crowd) for box in boxes]
        best = int(np.argmin(costs + 0.1 * np.arange(len(costs))))
        taken.append(boxes[best])
        axes.annotate(
            text,
            (x, y),
            tuple(offsets[best] / pixels),
            textcoords="offset points",
            ha="center",
            va="center",
            bbox={"boxstyle": "square,pad=0.08", "fc": "white", "ec": "none", "alpha": 0.75},
            arrowprops={"arrowstyle": "-", "lw": 0.4, "color": INK, "shrinkA": 0, "shrinkB": 1.5},
            zorder=6,
            in_layout=False,
            **look,
        )


def _cost(box: Bbox, frame: Bbox, taken: list[Bbox], crowd: Floats) -> float:
    outside = max(0, *np.subtract(frame.min, box.min), *np.subtract(box.max, frame.max))
    covered = ((crowd > box.min) & (crowd < box.max)).all(axis=1).sum()
    return float(100 * outside + 1000 * box.count_overlaps(taken) + 3 * min(covered, 100))
