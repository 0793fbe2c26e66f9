"""Every kind of figure. One listed here is on the page, in figures/ and in `result.figure`."""

from collections.abc import Callable
from typing import Literal

from matplotlib.figure import Figure

from effrob.analysis.results import StudyResult
from effrob.report import accuracy_charts, contrast_chart, rho_charts
from effrob.report.chart import Chart, Scene
from effrob.report.corruptions_chart import corruptions_chart
from effrob.report.figures import draw
from effrob.report.views import Comparison, comparisons
from effrob.spec.errors import EffrobError, nearest, some

Section = Literal["answer", "groups", "fits", "robustness"]

FIGURES: dict[str, tuple[Callable[[Comparison], Chart | Scene | None], Section]] = {
    "average": (contrast_chart.average_chart, "answer"),
    "plane": (accuracy_charts.plane_scene, "fits"),
    "edge-on": (accuracy_charts.edge_on_chart, "fits"),
    "lines": (accuracy_charts.lines_chart, "fits"),
    "contrasts": (contrast_chart.contrasts_chart, "groups"),
    "corruptions": (corruptions_chart, "robustness"),
    "errors": (rho_charts.errors_chart, "fits"),
    "groups": (rho_charts.groups_chart, "robustness"),
    "models": (rho_charts.models_chart, "robustness"),
}
"""By kind, its function, which gives None where it does not apply, and its section of the page.
The first that applies on one OOD set is the page's main picture, and moves to the answer."""
OF_ALL_SETS = {"average"}
"""The kinds that a study has once, where the others have a figure for each OOD set."""


def charts(view: Comparison) -> dict[str, Chart | Scene]:
    return {kind: chart for kind, (make, _) in FIGURES.items() if (chart := make(view))}


def file_stem(kind: str, view: Comparison) -> str:
    """A figure's path in the study's folder, without a suffix."""
    return f"figures/{kind}" if kind in OF_ALL_SETS else f"figures/{kind}-{view.file_name}"


def figure(result: StudyResult, kind: str, ood: str | None = None) -> Figure:
    """One figure for a paper, on one OOD set: by default the first."""
    views = {view.key: view for view in comparisons(result)}
    ood = next(iter(views)) if ood is None else ood
    if ood not in views:
        raise EffrobError(f"The study has no OOD set '{ood}'. {nearest(ood, views)}")
    if kind not in FIGURES:
        raise EffrobError(f"There is no figure '{kind}'. {nearest(kind, FIGURES)}")
    available = charts(views[ood])
    if kind not in available:
        raise EffrobError(
            f"This study has too few or too many test sets or groups for the figure '{kind}'. "
            f"It has {some(available)}."
        )
    return draw(available[kind])
