"""fit.json: a study's baselines, with all that is needed to judge a new model against them."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt, ValidationError, model_validator

from effrob.analysis.baseline import Fit, determines_fit, fewest_models, least_squares
from effrob.analysis.readings import ClassMatch, Lineage
from effrob.analysis.results import StudyResult, leaked_sets
from effrob.analysis.scales import SCALES, Scale
from effrob.spec.base import Frozen
from effrob.spec.bundle import fit_file
from effrob.spec.errors import EffrobError, nearest
from effrob.spec.files import digest, read_text, write_text
from effrob.spec.groups import Label
from effrob.spec.studies import Metric, ScaleName, StudySpec

VERSION = 3
"""Version 2 has no digests of the test sets. Version 1 also lacks families, metric and checksum."""
REFIT_TOLERANCE = 1e-6


class SavedAccuracy(Frozen):
    top1: float = Field(ge=0, le=100)
    n: PositiveInt | None = None
    n_classes: PositiveInt | None = None
    classes: ClassMatch = "unknown"


class Member(Frozen):
    group: Label
    family: Label | None = None
    order: float | None = None
    accuracies: list[SavedAccuracy]
    """On each ID set, then on the OOD set."""


class Coefficients(Frozen):
    intercept: float
    weights: list[float]
    sigma: float = Field(ge=0)
    centre: list[float]
    whitener: list[list[float]]

    @classmethod
    def of(cls, fit: Fit) -> Self:
        return cls(
            intercept=fit.intercept,
            weights=fit.weights.tolist(),
            sigma=fit.sigma,
            centre=fit.centre.tolist(),
            whitener=fit.whitener.tolist(),
        )

    def fit(self, id_sets: Sequence[str], scale: Scale, n_models: int) -> Fit:
        return Fit(
            id=tuple(id_sets),
            scale=scale,
            n_models=n_models,
            intercept=self.intercept,
            weights=np.array(self.weights),
            sigma=self.sigma,
            centre=np.array(self.centre),
            whitener=np.array(self.whitener),
        )


class SavedComparison(Frozen):
    classes: tuple[str, ...]
    restricted: tuple[str, ...]
    id_columns: dict[str, str]
    fits: dict[str, Coefficients]
    members: dict[str, Member]
    digests: dict[str, str] = {}
    """By test set, what identifies the images and labels that the members were tested on."""


class SavedFit(Frozen):
    format: Literal["effrob-fit"]
    version: int
    source: str = ""
    """A sentence that credits the members' accuracies, where they are someone else's."""
    leaked: list[str] = []
    """The test sets of which a training set had copies."""
    id: list[str] = Field(min_length=1)
    baseline: list[Label]
    scale: ScaleName
    metric: Metric = "top1"
    comparisons: dict[str, SavedComparison] = Field(min_length=1)

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        sizes = dict.fromkeys(self.id, 1) | {"+".join(self.id): len(self.id)}
        for ood, comparison in self.comparisons.items():
            members = comparison.members.values()
            if len(members) < fewest_models(len(self.id)) or comparison.fits.keys() != sizes.keys():
                raise ValueError(f"{ood} lacks members or fits")
            if any(len(member.accuracies) != len(self.id) + 1 for member in members):
                raise ValueError(f"a member of {ood} lacks an accuracy")
            for name, fit in comparison.fits.items():
                lengths = {len(fit.weights), len(fit.centre), len(fit.whitener)}
                if lengths | set(map(len, fit.whitener)) != {sizes[name]}:
                    raise ValueError(f"the fit of {ood} on {name} has the wrong size")
        return self

    def matches_members(self) -> bool:
        """Whether fitting the members again gives the coefficients."""
        scale = SCALES[self.scale]
        for ood, comparison in self.comparisons.items():
            rows = [member.accuracies for member in comparison.members.values()]
            scaled = scale.forward(
                [[one.top1 for one in row] for row in rows],
                [[one.n or np.nan for one in row] for row in rows],
            )
            if not np.isfinite(scaled).all():
                return False
            for id_sets in {*((name,) for name in self.id), tuple(self.id)}:
                x = scaled[:, [self.id.index(name) for name in id_sets]]
                if not determines_fit(x):
                    return False
                again = least_squares(id_sets, scale, x, scaled[:, -1])
                stored = self.baseline_for(ood, id_sets)
                found, wanted = (
                    np.concatenate([fit.predict_scaled(x), fit.leverage(x), [fit.sigma]])
                    for fit in (again, stored)
                )
                if not np.allclose(found, wanted, REFIT_TOLERANCE, REFIT_TOLERANCE):
                    return False
        return True

    def lineages(self) -> dict[str, Lineage]:
        return {
            name: Lineage(member.family, member.order)
            for comparison in self.comparisons.values()
            for name, member in comparison.members.items()
        }

    def sizes(self, ood: str, testset: str) -> set[int]:
        """How many of a test set's images the members were scored on, where that is known."""
        column = [*self.id, ood].index(testset)
        members = self.comparisons[ood].members.values()
        return {n for member in members if (n := member.accuracies[column].n)}

    def baseline_for(self, ood: str, id_sets: tuple[str, ...]) -> Fit:
        comparison = self.comparisons[ood]
        stored = comparison.fits["+".join(id_sets)]
        return stored.fit(id_sets, SCALES[self.scale], len(comparison.members))

    def complete(self, spec: StudySpec) -> StudySpec:
        """The spec with this fit's settings, or a refusal where the two disagree."""
        if spec.id != self.id:
            raise EffrobError(
                f"{spec.fit} was fitted on the ID sets {', '.join(self.id)}, not on "
                f"{', '.join(spec.id)}. Name the same sets in the same order."
            )
        if spec.scale not in (None, self.scale):
            raise EffrobError(f"{spec.fit} is on the {self.scale} scale. Leave `scale` out.")
        if spec.metric not in (None, self.metric):
            raise EffrobError(f"{spec.fit} has the metric {self.metric}. Leave `metric` out.")
        id_columns = {}
        for ood in spec.ood:
            if ood not in self.comparisons:
                raise EffrobError(
                    f"{spec.fit} has no fit for '{ood}'. {nearest(ood, self.comparisons)}"
                )
            if columns := self.comparisons[ood].id_columns | spec.id_columns.get(ood, {}):
                id_columns[ood] = columns
        settings = {"baseline": self.baseline, "scale": self.scale, "metric": self.metric}
        return spec.model_copy(update=settings | {"id_columns": id_columns})


def read_fit(path: Path) -> SavedFit:
    remedy = "Use the fit.json that a study or `effrob fit` wrote, unedited."
    try:
        data = json.loads(read_text(fit_file(path)))
    except ValueError as error:
        raise EffrobError(f"{path} is not JSON: {error}. {remedy}") from None
    if not isinstance(data, dict) or data.get("format") != "effrob-fit":
        raise EffrobError(f"{path} is not a saved fit. {remedy}")
    if (version := data.get("version")) not in range(1, VERSION + 1):
        raise EffrobError(
            f"{path} has format version {version}, and this effrob reads up to version "
            f"{VERSION}. Upgrade effrob."
        )
    checksum = data.pop("checksum", None)
    if (checksum or version != 1) and checksum != digest(data):
        raise EffrobError(f"{path} is damaged (it has changed since it was written). {remedy}")
    try:
        saved = SavedFit.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "top level"
        raise EffrobError(f"{path} is damaged ({where}: {first['msg']}). {remedy}") from None
    if not checksum and not saved.matches_members():
        raise EffrobError(
            f"{path} is damaged (its coefficients do not follow from its models' accuracies). "
            f"{remedy}"
        )
    return saved


def write_fit(result: StudyResult, path: Path, source: str = "") -> None:
    saved = SavedFit(
        format="effrob-fit",
        version=VERSION,
        source=source,
        leaked=leaked_sets(result),
        id=result.spec.id,
        baseline=result.spec.baseline,
        scale=result.scale.name,
        metric=result.metric,
        comparisons={ood: _comparison(result, ood) for ood in result.spec.ood},
    )
    data = saved.model_dump(mode="json", exclude_defaults=True)
    write_text(path, json.dumps(data | {"checksum": digest(data)}, separators=(",", ":")) + "\n")


def _comparison(result: StudyResult, ood: str) -> SavedComparison:
    accuracy = result.accuracy
    members = accuracy[(accuracy["ood"] == ood) & accuracy["in_baseline"]]
    return SavedComparison(
        classes=result.classes[ood],
        restricted=result.restricted.get(ood, ()),
        id_columns=result.spec.id_columns.get(ood, {}),
        fits={
            name: Coefficients.of(fit)
            for (shifted, name), fit in result.baselines.items()
            if shifted == ood
        },
        members=_members(members),
        digests=_digests(members),
    )


def _digests(accuracy: pd.DataFrame) -> dict[str, str]:
    if "testset_digest" not in accuracy:  # a study that an earlier release wrote
        return {}
    known = accuracy[accuracy["testset_digest"] != ""].groupby("testset")["testset_digest"]
    return {str(testset): own.iloc[0] for testset, own in known if own.nunique() == 1}


def _members(accuracy: pd.DataFrame) -> dict[str, Member]:
    members: dict[str, Member] = {}
    for row in accuracy.to_dict("records"):
        counts = {key: int(row[key]) for key in ("n", "n_classes") if not math.isnan(row[key])}
        member = members.setdefault(
            row["model"],
            Member(
                group=row["group"],
                family=None if row["family"] == row["model"] else row["family"],
                order=None if math.isnan(row["order"]) else row["order"],
                accuracies=[],
            ),
        )
        member.accuracies.append(SavedAccuracy(top1=row["top1"], classes=row["classes"], **counts))
    return members
