"""The groups' answer as a chart: each gap under each line and under the plane."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from effrob.report.axes import points_axis, rows_axis
from effrob.report.chart import GREY, INK, Band, Chart, Keys, Line, Panel, Points, Style
from effrob.report.views import Comparison, Scores
from effrob.report.wording import interval, number, p_value, shortened
from effrob.spec.display import SHAPES

MAX_ROWS = 44
"""Of text: as many as fit on a page."""
MAX_NAME = 20


def contrasts_chart(view: Comparison) -> Chart | None:
    """A row per pair of groups, with a point per fit and its verdict in the margin."""
    pairs, fits = view.full.contrasts, len(view.scores)
    if pairs.empty:
        return None
    height = max(fits + 0.7, 2.3)
    kept = _largest(view, int(MAX_ROWS / height))
    series, notes = [], list[tuple[float, str]]()
    for index, score in enumerate(view.scores):
        frame = score.contrasts.iloc[kept]
        rows = frame.to_dict("records")
        y = ((fits - 1) / 2 - index) / height - np.arange(len(kept), dtype=np.float64)
        x, low, high = frame[["difference", "low", "high"]].to_numpy(float).T
        hover = [_hover(row, score) for row in rows]
        series.append(Points(_style(view, index), x, y, hover, (low, high)))
        notes += zip(y.tolist(), map(_verdict, rows), strict=True)
    margin = np.array([-view.margin, view.margin], dtype=float)
    reach = [values for points in series for values in (points.x, *(points.x_span or ()))]
    title = f"Gap on {shortened(view.ood, MAX_NAME)} (points)"
    x_axis = points_axis(title, np.concatenate([margin, *reach]))
    y_axis = rows_axis(
        [
            f"{shortened(group, MAX_NAME)}\nvs {shortened(against, MAX_NAME)}"
            for group, against in pairs[["group", "against"]].iloc[kept].itertuples(index=False)
        ]
    )
    ends = np.array(y_axis.limits)
    panel = Panel(
        "" if len(kept) == len(pairs) else f"{len(kept)} of {len(pairs):,} contrasts",
        *(x_axis, y_axis, series),
        [Line(np.zeros(2), ends)],
        Band(margin[[0, 1, 1, 0]], ends[[0, 0, 1, 1]]),
        notes=notes,
    )
    keys: Keys = {"x-bar": "95% interval", "band": f"counts as the same: ±{view.margin:g}"}
    if any(note.endswith("*") for _, note in notes):
        keys["*"] = "extrapolated for some models"
    return Chart(
        "Gaps between groups",
        "To the right of zero, the first group is the more robust. An interval is for its gap "
        "alone, while the verdict beside it allows for the number of contrasts.",
        [panel],
        [points.style for points in series],
        keys,
        rows=round(height * len(kept)),
    )


def _largest(view: Comparison, most: int) -> list[int]:
    """Those with a gain or a loss go first, then those with a test, then the widest gaps."""
    frames = [score.contrasts for score in view.scores]
    size = np.max([frame["difference"].abs().fillna(0) for frame in frames], axis=0)
    tested = np.any([frame["p_value"].notna() for frame in frames], axis=0)
    found = np.any([frame["verdict"].isin(["gain", "loss"]) for frame in frames], axis=0)
    return sorted(np.lexsort((-size, ~tested, ~found))[:most].tolist())


def _style(view: Comparison, index: int) -> Style:
    """In greys, since colours stand for groups."""
    title = shortened(view.scores[index].title, MAX_NAME + 6)
    if index == len(view.scores) - 1:
        return Style(title, INK, "circle")
    return Style(title, GREY, SHAPES[1 + index % (len(SHAPES) - 1)])


def _verdict(row: Mapping[Hashable, Any]) -> str:
    verdict = str(row["verdict"])
    if row["reason"]:
        verdict = "no test" if np.isnan(row["p_value"]) else "withdrawn"
    return f"{verdict}*" if row["extrapolated"] else verdict


def _hover(row: Mapping[Hashable, Any], score: Scores) -> str:
    lines = [
        f"{row['group']} vs {row['against']}",
        f"{score.title}: {number(row['difference'], signed=True)} "
        + interval(row["low"], row["high"]),
        "" if np.isnan(row["p_value"]) else f"{row['verdict']}, p {p_value(row['p_value'])}",
        f"Under the plane: {row['fate']}" if row["fate"] else "",
        f"Extrapolated for {row['n_extrapolated']:,} of {row['n_held_out']:,} models"
        * row["extrapolated"],
        row["reason"],
    ]
    return "\n".join(filter(None, lines))
