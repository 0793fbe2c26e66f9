"""One OOD set's share of a study's result, with every frame in the same order of models."""

from dataclasses import dataclass

import pandas as pd

from effrob.analysis.baseline import Fit
from effrob.analysis.results import StudyResult
from effrob.analysis.scales import Scale
from effrob.report.chart import Style, nth_style

MAX_STYLED_GROUPS = 20
"""Colour and shape together give 21 styles. Further groups share the last."""

Styles = dict[tuple[str, bool], Style]
"""By group and whether the model is in the baseline."""


@dataclass(frozen=True)
class Scores:
    """How one fit sees the models."""

    fit: Fit
    quality: "pd.Series[float]"
    """Its row of `fits`."""
    models: pd.DataFrame
    """Its rows of `robustness`."""
    groups: pd.DataFrame
    """Its rows of `rho_by_group`, indexed by group and `in_baseline`."""

    @property
    def title(self) -> str:
        return fit_title(self.fit.id)

    @property
    def phrase(self) -> str:
        return "the plane" if len(self.fit.id) > 1 else f"the {self.fit.id[0]} line"


@dataclass(frozen=True)
class Comparison:
    ood: str
    id: list[str]
    scale: Scale
    accuracy: dict[str, pd.DataFrame]
    """By test set: the ID sets, then the OOD set."""
    scores: list[Scores]
    """Each line, then the plane if there is one."""
    group_lines: dict[tuple[str, str], Fit]
    """By ID set and group."""
    styles: Styles

    @property
    def lines(self) -> list[Scores]:
        return self.scores[: len(self.id)]

    @property
    def full(self) -> Scores:
        """The fit on all the ID sets."""
        return self.scores[-1]

    @property
    def has_plane(self) -> bool:
        return len(self.id) > 1

    def rows_by_style(self) -> dict[Style, list[int]]:
        rows: dict[Style, list[int]] = {style: [] for style in self.styles.values()}
        models = self.full.models
        for row, key in enumerate(zip(models["group"], models["in_baseline"], strict=True)):
            rows[self.styles[key]].append(row)
        return {style: members for style, members in rows.items() if members}


def fit_title(id_sets: tuple[str, ...]) -> str:
    return "Plane" if len(id_sets) > 1 else f"Line: {id_sets[0]}"


def comparisons(result: StudyResult) -> list[Comparison]:
    styles = _styles(result)
    return [_comparison(result, ood, styles) for ood in result.spec.ood]


def _comparison(result: StudyResult, ood: str, styles: Styles) -> Comparison:
    def rows(frame: pd.DataFrame, column: str, value: str) -> pd.DataFrame:
        return frame[(frame["ood"] == ood) & (frame[column] == value)].reset_index(drop=True)

    scores = [
        Scores(
            result.baselines[ood, name],
            rows(result.fits, "id", name).iloc[0],
            rows(result.robustness, "id", name),
            rows(result.tables["rho_by_group"], "id", name).set_index(["group", "in_baseline"]),
        )
        for name in map("+".join, result.spec.id_choices())
    ]
    models = scores[-1].models["model"]
    accuracy = {
        name: rows(result.accuracy, "testset", name).set_index("model").loc[models].reset_index()
        for name in (*result.spec.id, ood)
    }
    lines = {key[1:]: fit for key, fit in result.group_lines.items() if key[0] == ood}
    return Comparison(ood, result.spec.id, result.scale, accuracy, scores, lines, styles)


def _styles(result: StudyResult) -> Styles:
    """The baseline's groups come first, in the study's order."""
    place = {group: index for index, group in enumerate(result.spec.baseline)}
    keys = sorted(
        set(zip(result.robustness["group"], result.robustness["in_baseline"], strict=True)),
        key=lambda key: (not key[1], place.get(key[0], len(place)), key[0]),
    )
    order = {group: index for index, group in enumerate(dict.fromkeys(key[0] for key in keys))}
    styles = {}
    for group, fitted in keys:
        label = group if order[group] < MAX_STYLED_GROUPS else "other groups"
        index = min(order[group], MAX_STYLED_GROUPS)
        styles[group, fitted] = nth_style(index, group_label(label, fitted), hollow=not fitted)
    return styles


def group_label(group: str, fitted: bool) -> str:
    return group if fitted else f"{group} (held out)"
