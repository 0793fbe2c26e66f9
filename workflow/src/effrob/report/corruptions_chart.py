"""A suite's accuracies by corruption and severity."""

import numpy as np

from effrob.analysis.scales import SCALES
from effrob.report.axes import percent_axis, rows_axis
from effrob.report.chart import Chart, Panel, Points
from effrob.report.views import Comparison
from effrob.report.wording import number

_SPREAD = 0.5
"""Of a row's height, over which its groups lie so that they do not hide each other."""


def corruptions_chart(view: Comparison) -> Chart | None:
    """A panel for each severity, a row for each corruption, and a point for each group."""
    if view.corruptions is None:
        return None
    wide = view.corruptions.pivot(index="model", columns=["severity", "corruption"])["accuracy"]
    wide = wide.reindex(view.full.models["model"])
    means = {style: wide.iloc[rows].mean().dropna() for style, rows in view.rows_by_style.items()}
    if not (means := {style: mean for style, mean in means.items() if len(mean)}):
        return None
    place = {name: row for row, name in enumerate(view.corruptions["corruption"].unique())}
    every = np.concatenate([mean.to_numpy(float) for mean in means.values()])
    title = f"{view.measure[0].upper()}{view.measure[1:]} (%)"
    x_axis = percent_axis(title, SCALES["linear"], SCALES["linear"].forward(every), most_ticks=6)
    y_axis = rows_axis([name.replace("_", " ") for name in place])

    def points(severity: int) -> list[Points]:
        found = []
        for turn, (style, mean) in enumerate(means.items()):
            own = mean[mean.index.get_level_values("severity") == severity]
            names = own.index.get_level_values("corruption")
            shift = _SPREAD * (0.5 - (turn + 0.5) / len(means))
            hover = [f"{style.label}, {n}: {number(a)}%" for n, a in zip(names, own, strict=True)]
            heights = shift - np.array([place[name] for name in names], dtype=float)
            found.append(
                Points(style, SCALES["linear"].forward(own.to_numpy(float)), heights, hover)
            )
        return found

    return Chart(
        "Accuracy by corruption and severity",
        f"Each point is the mean of a group's models. The fits use each model's mean over all of "
        f"{view.ood}.",
        [
            Panel(f"Severity {severity}" if severity else "", x_axis, y_axis, points(severity))
            for severity in sorted(view.corruptions["severity"].unique())
        ],
        list(means),
        rows=len(place),
    )
