"""One OOD set's share of a study's result, with every frame in the same order of models."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from effrob.analysis.baseline import Fit
from effrob.analysis.results import StudyResult
from effrob.analysis.scales import Scale
from effrob.report.chart import Style
from effrob.report.renaming import displayed
from effrob.report.short_names import short_names
from effrob.report.wording import metric_name
from effrob.spec.display import DisplaySpec
from effrob.spec.files import digest

MAX_STYLED_GROUPS = 20
"""As many as a legend has room for. Further groups share one style."""
MAX_POINT_LABEL = 40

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
    contrasts: pd.DataFrame
    """Its rows of `contrasts`."""
    all_contrasts: pd.DataFrame
    """The same on every OOD set, and on their average."""

    @property
    def title(self) -> str:
        return fit_title(self.fit.id)


@dataclass(frozen=True)
class Comparison:
    """Every name is a display name, but for `key` and `given_names`."""

    key: str
    """The OOD set's name in files and links."""
    ood: str
    id: list[str]
    scale: Scale
    measure: str
    """What an axis calls accuracy."""
    margin: float
    accuracy: dict[str, pd.DataFrame]
    """By test set: the ID sets, then the OOD set."""
    scores: list[Scores]
    """Each line, then the plane if there is one."""
    group_lines: dict[tuple[str, str], Fit]
    """By ID set and group."""
    styles: Styles
    display: DisplaySpec
    corruptions: pd.DataFrame | None = None
    """For a suite, its rows of `corruptions`."""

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

    @property
    def file_name(self) -> str:
        """`key` itself if any file system takes it, or else its plain part and a digest."""
        plain = re.sub(r"[^A-Za-z0-9_.-]+", "-", self.key)[:60].strip("-.")
        return plain if plain == self.key else f"{plain}-{digest(self.key)[:8]}".lstrip("-")

    @cached_property
    def given_names(self) -> list[str]:
        """Each row's model, as the CSV files call it."""
        given = {shown: name for name, shown in self.display.model_names.items()}
        return [given.get(name, name) for name in self.full.models["model"].tolist()]

    @cached_property
    def labels(self) -> dict[int, str]:
        chosen, names = set(self.display.labelled(self.given_names)), self.full.models["model"]
        rows = [row for row, name in enumerate(self.given_names) if name in chosen]
        return dict(zip(rows, short_names(names[rows], MAX_POINT_LABEL), strict=True))

    @cached_property
    def rows_by_style(self) -> dict[Style, list[int]]:
        rows: dict[Style, list[int]] = {style: [] for style in self.styles.values()}
        for key, members in self.full.models.groupby(["group", "in_baseline"]).indices.items():
            rows[self.styles[key]] += np.asarray(members).tolist()  # type: ignore[index]
        return {style: members for style, members in rows.items() if members}

    @property
    def layers(self) -> list[tuple[Style, list[int]]]:
        """`rows_by_style` in the order of drawing: a small group lies on top of a large one."""
        return sorted(self.rows_by_style.items(), key=lambda layer: -len(layer[1]))

    @cached_property
    def paths(self) -> dict[Style, list[list[int]]]:
        """The rows of each family that has an order, in that order, under its first's style."""
        paths: dict[Style, list[list[int]]] = {}
        if self.display.curves:
            ordered = self.full.models.dropna(subset="order").sort_values("order", kind="stable")
            for _, family in ordered.groupby("family"):
                if family["order"].nunique() > 1:
                    style = self.styles[family["group"].iloc[0], family["in_baseline"].iloc[0]]
                    paths.setdefault(style, []).append(family.index.tolist())
        return paths

    def sampled(self, most: int) -> "Comparison":
        """With at most `most` models: the labelled, then evenly from each group and verdict."""
        models = self.full.models
        if len(models) <= most:
            return self
        shuffled = models.sample(frac=1, random_state=0)
        turn = shuffled.groupby(["group", "verdict"]).cumcount()
        turn[list(self.labels)] = -1
        rows = np.sort(turn.sort_values(kind="stable").index[:most])

        def kept(frame: pd.DataFrame) -> pd.DataFrame:
            return frame.iloc[rows].reset_index(drop=True)

        return replace(
            self,
            accuracy={name: kept(frame) for name, frame in self.accuracy.items()},
            scores=[replace(score, models=kept(score.models)) for score in self.scores],
        )


def fit_title(id_sets: tuple[str, ...]) -> str:
    return "Plane" if len(id_sets) > 1 else f"Line: {id_sets[0]}"


def group_label(group: str, fitted: bool) -> str:
    return group if fitted else f"{group} (held out)"


def comparisons(result: StudyResult) -> list[Comparison]:
    shown, styles = displayed(result), _styles(result)
    return [
        _comparison(shown, key, ood, styles)
        for key, ood in zip(result.spec.ood, shown.spec.ood, strict=True)
    ]


def _comparison(result: StudyResult, key: str, ood: str, styles: Styles) -> Comparison:
    def rows(frame: pd.DataFrame, column: str, value: str) -> pd.DataFrame:
        return frame[(frame["ood"] == ood) & (frame[column] == value)].reset_index(drop=True)

    scores = [
        Scores(
            result.baselines[ood, name],
            rows(result.fits, "id", name).iloc[0],
            rows(result.robustness, "id", name),
            rows(result.tables["rho_by_group"], "id", name).set_index(["group", "in_baseline"]),
            rows(result.contrasts, "id", name),
            result.contrasts[result.contrasts["id"] == name],
        )
        for name in map("+".join, result.spec.id_choices())
    ]
    models = scores[-1].models["model"]
    accuracy = {
        name: rows(result.accuracy, "testset", name).set_index("model").loc[models].reset_index()
        for name in (*result.spec.id, ood)
    }
    members = result.corruptions[result.corruptions["suite"] == ood]
    return Comparison(
        key=key,
        ood=ood,
        id=result.spec.id,
        scale=result.scale,
        measure=metric_name(result.metric).removeprefix("top-1 "),
        margin=result.spec.margin,
        accuracy=accuracy,
        scores=scores,
        group_lines={key[1:]: fit for key, fit in result.group_lines.items() if key[0] == ood},
        styles=styles,
        display=result.display,
        corruptions=members if len(members) else None,
    )


def _styles(result: StudyResult) -> Styles:
    """The baseline's groups come first, in the study's order."""
    place = {group: index for index, group in enumerate(result.spec.baseline)}
    keys = sorted(
        result.robustness[["group", "in_baseline"]].drop_duplicates().itertuples(index=False),
        key=lambda key: (not key[1], place.get(key[0], len(place)), key[0]),
    )
    groups = list(dict.fromkeys(group for group, _ in keys))
    display = result.display.with_styles(groups)
    styles = {}
    for group, fitted in keys:
        name = display.group_names.get(group, group)
        look = Style(name, display.colours[group], display.shapes[group])
        if group not in groups[:MAX_STYLED_GROUPS]:
            look = Style("other groups", "#999999", "circle")
        label = group_label(look.label, fitted)
        styles[name, bool(fitted)] = replace(look, label=label, hollow=not fitted, group=look.label)
    return styles
