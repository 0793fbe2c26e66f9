"""The groups' answer as a chart: each gap under each line and under the plane."""

import numpy as np
import pandas as pd

from effrob.analysis.results import AVERAGE
from effrob.report.axes import points_axis, rows_axis
from effrob.report.chart import (
    GREY,
    INK,
    Axis,
    Band,
    Chart,
    Floats,
    Keys,
    Line,
    Panel,
    Points,
    Style,
)
from effrob.report.short_names import short_names
from effrob.report.verdict_words import EXTRAPOLATED, Row, short_verdict, under_the_plane
from effrob.report.views import Comparison
from effrob.report.wording import failure, interval, number, p_value, shortened
from effrob.spec.display import SHAPES

MAX_ROWS = 44
"""As many rows of text as fit on a page."""
MAX_AVERAGE_ROWS = 24
"""The average is on the page's first screen."""
MAX_NAME = 22


def contrasts_chart(view: Comparison) -> Chart | None:
    """A row per pair of groups, with a point per fit and its verdict in the margin."""
    frames = [score.contrasts for score in view.scores]
    if frames[0].empty:
        return None
    places = _places(len(frames))
    kept = _largest(frames, int(MAX_ROWS / _height(places)))
    series = _fits(view, [frame.iloc[kept] for frame in frames], places)
    x_title = f"Gap on {shortened(view.ood, MAX_NAME)} (points)"
    return _chart(view, "Gaps between groups", x_title, series, frames[0], kept, places)


def average_chart(view: Comparison) -> Chart | None:
    """The same for the average over the OOD sets, above each set's own gap under the last fit."""
    everywhere = [score.all_contrasts for score in view.scores]
    frames = [frame[frame["ood"] == AVERAGE] for frame in everywhere]
    if frames[0].empty:
        return None
    places = _places(len(frames) + 1)
    kept = _largest(frames, max(int(MAX_AVERAGE_ROWS / _height(places)), 1))
    series = _fits(view, [frame.iloc[kept] for frame in frames], places[:-1])
    series += _each_set(view, frames[0].iloc[kept], places[-1])
    title, x_title = "The average over the OOD sets", "Average gap over the OOD sets (points)"
    return _chart(view, title, x_title, series, frames[0], kept, places)


def _places(count: int) -> Floats:
    """The heights of so many lines in the first pair's row. Each further row is lower by one."""
    lines = np.arange(count, dtype=np.float64)
    return ((count - 1) / 2 - lines) / _height(lines)


def _height(places: Floats) -> float:
    """The height of a pair's row, in lines of text."""
    return max(len(places) + 0.7, 2.3)


def _fits(view: Comparison, frames: list[pd.DataFrame], places: Floats) -> list[Points]:
    series = []
    for index, (score, frame) in enumerate(zip(view.scores, frames, strict=True)):
        rows, y = frame.to_dict("records"), places[index] - np.arange(len(frame))
        x, low, high = frame[["difference", "low", "high"]].to_numpy(float).T
        hover = [_hover(row, score.title) for row in rows]
        notes = list(map(short_verdict, rows))
        series.append(Points(_style(view, index), x, y, hover, (low, high), notes=notes))
    return series


def _each_set(view: Comparison, pairs: pd.DataFrame, place: float) -> list[Points]:
    """Hollow points, with a shape for each OOD set if there are shapes enough."""
    heights = pairs[["group", "against"]].assign(y=place - np.arange(len(pairs)))
    gaps = view.full.all_contrasts.merge(heights)
    gaps = gaps[gaps["ood"] != AVERAGE]
    sets, fit = gaps["ood"].unique().tolist(), " (plane)" * view.has_plane
    labels = dict(zip(sets, short_names(sets, MAX_NAME), strict=True))
    label = gaps["ood"].map(labels) if len(sets) <= len(SHAPES) else "one OOD set"
    return [
        Points(
            Style(f"{name}{fit}", GREY, shape, hollow=True),
            own["difference"].to_numpy(float),
            own["y"].to_numpy(float),
            [_hover(row, f"On {row['ood']}{fit}") for row in own.to_dict("records")],
        )
        for (name, own), shape in zip(
            gaps.assign(label=label).groupby("label", sort=False), SHAPES, strict=False
        )
    ]


def _chart(
    view: Comparison,
    title: str,
    x_title: str,
    series: list[Points],
    pairs: pd.DataFrame,
    kept: list[int],
    places: Floats,
) -> Chart:
    margin = np.array([-view.margin, view.margin], dtype=float)
    reach = [values for points in series for values in (points.x, *(points.x_span or ()))]
    x_axis = points_axis(x_title, np.concatenate([margin, *reach]))
    y_axis = _rows(view, pairs.iloc[kept])
    ends = np.array(y_axis.limits)
    panel = Panel(
        "" if len(kept) == len(pairs) else f"{len(kept)} of {len(pairs):,} pairs",
        *(x_axis, y_axis, series),
        [Line(np.zeros(2), ends)],
        Band(margin[[0, 1, 1, 0]], ends[[0, 0, 1, 1]]),
    )
    keys: Keys = {"x-bar": "95% interval", "band": f"counts as the same: ±{view.margin:g}"}
    if any(note.endswith(EXTRAPOLATED) for points in series for note in points.notes):
        keys["†"] = "extrapolated for some models"
    return Chart(
        title,
        "To the right of zero, the first group is the more robust. An interval can exclude zero "
        "without a verdict, since the verdict also allows for the number of pairs.",
        [panel],
        [points.style for points in series],
        keys,
        rows=round(_height(places) * len(kept)),
    )


def _rows(view: Comparison, pairs: pd.DataFrame) -> Axis:
    sides = pairs[["group", "against"]].to_numpy().tolist()
    names = [name for pair in sides for name in pair]
    short = dict(zip(names, short_names(names, MAX_NAME), strict=True))
    groups = {name: style.group for (name, _), style in view.styles.items()}
    return rows_axis(
        [f"{short[group]}\nvs {short[against]}" for group, against in sides],
        ([groups.get(name, name) for name in pair] for pair in sides),
    )


def _largest(frames: list[pd.DataFrame], most: int) -> list[int]:
    """In this order: the primary pair, tests of held-out groups, verdicts, tests, wide gaps."""
    primary = frames[0]["primary"]
    size = np.max([frame["difference"].abs().fillna(0) for frame in frames], axis=0)
    tested = np.any([frame["p_value"].notna() for frame in frames], axis=0)
    found = np.any([frame["verdict"].isin(["gain", "loss"]) for frame in frames], axis=0)
    held_out = tested & ~frames[0]["in_baseline"]
    return sorted(np.lexsort((-size, ~tested, ~found, ~held_out, ~primary))[:most].tolist())


def _style(view: Comparison, index: int) -> Style:
    """In greys, since colours stand for groups."""
    title = short_names((score.title for score in view.scores), MAX_NAME + 6)[index]
    if index == len(view.scores) - 1:
        return Style(title, INK, "circle")
    return Style(title, GREY, SHAPES[1 + index % (len(SHAPES) - 1)])


def _hover(row: Row, fit: str) -> str:
    tested, reason = not np.isnan(row["p_value"]), failure(row["reason"])
    lines = [
        f"{row['group']} vs {row['against']}",
        f"{fit}: {number(row['difference'], signed=True)} {interval(row['low'], row['high'])}",
        f"Verdict: {row['verdict']} (p {p_value(row['p_value'])})" if tested else "",
        under_the_plane(row).capitalize(),
        f"Extrapolated for {row['n_extrapolated']:,} of {row['n_held_out']:,} models"
        * row["extrapolated"],
        f"{'Withheld' if tested else 'No test'}, because {reason}" if reason else "",
    ]
    return "\n".join(filter(None, lines))
