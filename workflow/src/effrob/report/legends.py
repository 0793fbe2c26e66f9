"""How markers and lines look in the paper's figures, and the legend that explains them."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D

from effrob.report.chart import GREY, INK, Chart, Scene, Style
from effrob.report.fonts import BUNDLED_FAMILIES, drawable, family_for
from effrob.report.short_names import short_names

LINE_INCHES = 0.135
"""The height of a row of text."""
CHARACTER_INCHES = 0.052
MARKERS = {
    "circle": ("o", 1.0),
    "square": ("s", 0.88),
    "diamond": ("D", 0.85),
    "triangle": ("^", 1.1),
    "cross": ("P", 1.15),
}
"""Each with the size that makes it look as large as the others."""
STROKES: dict[str, dict[str, Any]] = {
    "fit": {"color": INK, "lw": 0.9},
    "own": {"color": GREY, "lw": 0.9, "ls": "--"},
    "curve": {"color": GREY, "lw": 1.0},
    "diagonal": {"color": INK, "lw": 0.8, "ls": ":"},
}
BAND: dict[str, Any] = {"facecolor": "#7f93ad", "alpha": 0.25, "linewidth": 0}


def marker(style: Style, crowded: bool = False) -> dict[str, Any]:
    symbol, size = MARKERS[style.shape]
    return {
        "linestyle": "",
        "marker": symbol,
        "markersize": size * (2.1 if crowded else 4.0),
        "markeredgewidth": 0.5 if crowded else 0.8,
        "markeredgecolor": style.colour,
        "markerfacecolor": "white" if style.hollow else style.colour,
        "alpha": 0.85 if crowded else 1,
    }


def add_legend(figure: Figure, content: Chart | Scene, numbered: Sequence[str]) -> float:
    """Make the figure taller by a legend at its foot. Returns the share that this takes.

    Above it stand the `numbered` names, of points that had room only for a number.
    """
    handles = [Line2D([], [], **marker(style)) for style in content.legend]
    labels = short_names((style.label for style in content.legend), 44)
    labels = [drawable(label) for label in (*labels, *content.keys.values())]
    width, height = figure.get_size_inches()
    rows = next(
        (rows for rows in range(1, len(labels)) if _inches(labels, rows) <= width), len(labels)
    )
    entries = (f"{place}: {drawable(name)}" for place, name in enumerate(numbered, 1))
    whole = "   ".join(entry.replace(" ", "\N{NO-BREAK SPACE}") for entry in entries)
    names = textwrap.wrap(whole, int(width / CHARACTER_INCHES), break_on_hyphens=False)
    legend = figure.legend(
        [*handles, *map(_key, content.keys)],
        labels,
        title="\n".join(names),
        title_fontsize=7,
        loc="outside lower center",
        ncols=math.ceil(len(labels) / rows),
        frameon=False,
        handlelength=1.6,
        handletextpad=0.4,
        columnspacing=1.2,
        labelspacing=0.25,
    )
    legend.get_title().set_linespacing(1.15)
    for text in (legend.get_title(), *legend.get_texts()):  # before they are measured
        text.set_fontfamily(family_for(text.get_text()))
    inches = 0.05 + legend.get_window_extent().height / figure.dpi
    figure.set_size_inches(width, height + inches)
    return float(inches / (height + inches))


def _inches(labels: list[str], rows: int) -> float:
    """Roughly the legend's width. matplotlib fills its columns evenly, in order."""
    columns = np.array_split([len(label) for label in labels], math.ceil(len(labels) / rows))
    return float(sum(0.36 + CHARACTER_INCHES * column.max() for column in columns))


def _key(kind: str) -> Artist:
    if kind == "band":
        return Patch(**BAND)
    if kind == "bar":
        return Line2D([], [], color=GREY, ls="", marker="|", markersize=7, markeredgewidth=0.7)
    if kind == "†":
        dagger = TextPath((0, 0), kind, prop=FontProperties(family=[BUNDLED_FAMILIES[0]]))
        centred = dagger.transformed(Affine2D().translate(*-dagger.vertices.mean(axis=0)))
        return Line2D([], [], color=INK, ls="", marker=centred, markersize=7, markeredgewidth=0)
    if kind == "x-bar":
        return Line2D([], [], color=GREY, lw=0.7)
    return Line2D([], [], **STROKES[kind])
