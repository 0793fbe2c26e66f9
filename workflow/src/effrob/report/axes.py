"""Axes that are straight on the fit's scale and labelled in percent."""

from collections.abc import Iterable

import numpy as np
from matplotlib.ticker import MaxNLocator

from effrob.analysis.scales import Scale
from effrob.report.chart import Axis, Floats
from effrob.report.wording import MINUS

MARGIN = 0.05
_STEPS = (20, 10, 5, 2, 1, 0.5, 0.2, 0.1, 0.05, 0.02, 0.01, 0.005, 0.002, 0.001)
_TAIL = (10, 1, 0.1, 0.01, 0.001, 0.0001, 30, 5, 20, 40, 2, 0.5, 0.2, 0.05, 0.02, 15, 25)
_LADDER = (50, *(percent for tail in _TAIL for percent in (100 - tail, tail)))
"""Round percentages, the most wanted first."""


def percent_axis(title: str, scale: Scale, scaled: Floats, most_ticks: int = 10) -> Axis:
    """An axis that holds the `scaled` accuracies."""
    limits = _limits(scaled)
    gap = (limits[1] - limits[0]) / most_ticks
    percents = _even_ticks(scale, limits, gap)
    if len(percents) < 0.4 * most_ticks:
        percents = max(percents, _uneven_ticks(scale, limits, gap), key=len)
    places = scale.forward(percents).tolist()
    return Axis(title, limits, places, [f"{percent:g}" for percent in percents], "percent")


def points_axis(title: str, values: Floats) -> Axis:
    """A linear axis that holds the values and zero."""
    low, high = _limits(np.append(values, 0))
    round_values = MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high)
    ticks = [round(float(tick), 10) for tick in round_values if low <= tick <= high]
    labels = [f"{tick:zg}".replace("-", MINUS) for tick in ticks]
    return Axis(title, (low, high), ticks, labels, "points")


def rows_axis(labels: list[str], groups: Iterable[list[str]] = ()) -> Axis:
    """Row i is at height -i. `groups` has those that each row is about."""
    ticks = [-float(row) for row in range(len(labels))]
    return Axis("", (0.4 - len(labels), 0.6), ticks, labels, "rows", list(groups))


def scale_table(scale: Scale) -> Floats:
    """A row of places and a row of percents, for the page to put ticks on a zoomed axis."""
    low, high = scale.forward([1e-5, 100 - 1e-5])
    places = np.linspace(low, high, 2 if scale.holds_edges else 4001)
    return np.array([places, scale.inverse(places)])


def _limits(values: Floats) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    low, high = float(finite.min()), float(finite.max())
    margin = MARGIN * (high - low) if high - low > 1e-6 else 0.5
    return low - margin, high + margin


def _even_ticks(scale: Scale, limits: tuple[float, float], gap: float) -> list[float]:
    low, high = np.clip(scale.inverse(limits), 0, 100)
    best: list[float] = []
    for step in _STEPS:
        ticks = (np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step).round(3)
        ticks = ticks[np.isfinite(scale.forward(ticks))]
        places = scale.forward(ticks)
        if len(ticks) > 1 and np.diff(places).min() < gap:
            break
        # The scale stretches its tails, where even steps would leave the axis bare.
        if np.diff([limits[0], *places, limits[1]]).max() < 2.5 * gap or scale.holds_edges:
            best = ticks.tolist()
    return best


def _uneven_ticks(scale: Scale, limits: tuple[float, float], gap: float) -> list[float]:
    evenly = scale.inverse(np.linspace(*limits, 7)[1:-1])
    chosen: dict[float, float] = {}
    for candidates in [np.array(_LADDER), *(evenly.round(digits) for digits in range(5))]:
        for percent, place in zip(candidates, scale.forward(candidates), strict=True):
            clear = all(abs(place - other) >= gap for other in chosen.values())
            if clear and limits[0] <= place <= limits[1] and 0 <= percent <= 100:
                chosen[float(percent)] = place
        if len(chosen) >= 3:
            break
    return sorted(chosen)
