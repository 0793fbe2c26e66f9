"""One OOD set with the study's ID sets: the models that can be compared, and their accuracies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from effrob.analysis.baseline import fewest_models
from effrob.analysis.readings import EVALUATED, SAVED_FIT, ClassMatch, Lineage, Reading, Remarks
from effrob.analysis.saved import SavedComparison
from effrob.analysis.scales import Floats, Scale
from effrob.analysis.scored import Scored
from effrob.analysis.sources import Sources
from effrob.spec.errors import EffrobError, some

SAME_ACCURACY = 1e-6
Row = tuple[Reading, ...]


@dataclass(frozen=True)
class Comparison:
    """Arrays have a row per model, by name, and a column per test set, the OOD set last."""

    testsets: tuple[str, ...]
    scale: Scale
    models: tuple[str, ...]
    groups: NDArray[np.str_]
    lineages: tuple[Lineage, ...]
    in_baseline: NDArray[np.bool_]
    readings: tuple[Row, ...]
    scored: Mapping[str, Scored]
    classes: tuple[str, ...]
    restricted: tuple[str, ...]

    @property
    def ood(self) -> str:
        return self.testsets[-1]

    @cached_property
    def top1(self) -> Floats:
        return np.array([[reading.top1 for reading in row] for row in self.readings])

    @cached_property
    def n(self) -> Floats:
        return np.array([[reading.n or np.nan for reading in row] for row in self.readings])

    @cached_property
    def scaled(self) -> Floats:
        return self.scale.forward(self.top1, self.n)

    @cached_property
    def evaluated(self) -> NDArray[np.bool_]:
        return np.array([[reading.source == EVALUATED for reading in row] for row in self.readings])

    @cached_property
    def effective_n(self) -> Floats:
        """`n`, but smaller where images count unequally."""
        sizes = [self.scored[t].effective_n if t in self.scored else np.nan for t in self.testsets]
        return np.where(self.evaluated, sizes, self.n)

    @cached_property
    def noise_variance(self) -> Floats:
        """Each accuracy's binomial variance on the fit's scale (delta method); 0 if unknown."""
        step = 1e-4
        percent = self.scale.inverse(self.scaled)
        slope = (self.scale.inverse(self.scaled + step) - percent) / step
        variance: Floats = np.nan_to_num(percent * (100 - percent) / self.effective_n / slope**2)
        return variance

    @cached_property
    def families(self) -> list[str]:
        pairs = zip(self.models, self.lineages, strict=True)
        return [lineage.family or model for model, lineage in pairs]

    @cached_property
    def family_numbers(self) -> NDArray[np.intp]:
        return np.unique(self.families, return_inverse=True)[1]

    @cached_property
    def orders(self) -> Floats:
        return np.array([lineage.order for lineage in self.lineages], dtype=float)

    def columns_of(self, testsets: Sequence[str]) -> list[int]:
        return [self.testsets.index(testset) for testset in testsets]

    def names(self, chosen: NDArray[np.bool_]) -> list[str]:
        return [self.models[row] for row in np.flatnonzero(chosen)]


def build_comparison(
    sources: Sources, ood: str, scored: Mapping[str, Scored], remarks: Remarks
) -> Comparison:
    spec, testsets = sources.spec, (*sources.spec.id, ood)
    saved = sources.saved.comparisons[ood] if sources.saved else None
    rows = usable_rows(sources, ood, scored, remarks)
    groups = dict(sources.groups)
    if saved:
        _add_members(rows, saved, testsets)
        groups |= {name: member.group for name, member in saved.members.items()}
        baseline = set(saved.members)
    else:
        baseline = {model for model in rows if groups[model] in spec.baseline}
    require_enough(sources, ood, baseline, remarks)

    restricted = tuple(
        name
        for name in testsets
        if (name in scored and scored[name].restricted) or (saved and name in saved.restricted)
    )
    counts = [reading.n_classes for row in rows.values() for reading in row if reading.n_classes]
    n_classes = scored[ood].n_classes if ood in scored else min(counts, default=None)
    models = tuple(sorted(rows))
    readings = tuple(
        tuple(
            replace(reading, classes=_class_match(reading, n_classes, testset in restricted))
            for testset, reading in zip(testsets, rows[model], strict=True)
        )
        for model in models
    )
    return Comparison(
        testsets=testsets,
        scale=sources.scale,
        models=models,
        groups=np.array([groups[model] for model in models]),
        lineages=tuple(sources.lineages[model] for model in models),
        in_baseline=np.array([model in baseline for model in models]),
        readings=readings,
        scored=scored,
        classes=_classes(ood, scored.get(ood), saved),
        restricted=restricted,
    )


def usable_rows(
    sources: Sources, ood: str, scored: Mapping[str, Scored], remarks: Remarks
) -> dict[str, Row]:
    """The models that have every accuracy which the comparison needs. The others are named."""
    members = sources.saved.comparisons[ood].members if sources.saved else {}
    floors = sources.spec.floors()
    models, columns = sorted(sources.groups), []

    def keep(kept: list[str], reason: str, testset: str) -> list[str]:
        """`reason` has `{}` in the place of the test set."""
        if dropped := sorted(set(models) - set(kept) - set(members)):
            title = sources.spec.column_for(ood, testset)
            why = reason.format("that set" if testset == ood else title)
            remarks.warn(f"left out {why}: {some(dropped, 25)}.", on=ood, routine=True)
            remarks.left_out += [(ood, model, reason.format(title)) for model in dropped]
        return kept

    for testset in (*sources.spec.id, ood):
        column = sources.readings(ood, testset) | _evaluated(scored.get(testset))
        columns.append(column)
        models = keep([m for m in models if m in column], "for lack of an accuracy on {}", testset)
        floor = floors.get(testset, 0)
        high_enough = [m for m in models if column[m].top1 >= floor]
        models = keep(high_enough, f"for being under {floor:g}% on {{}}", testset)
        if not sources.scale.holds_edges:
            inside = [m for m in models if column[m].n or 0 < column[m].top1 < 100]
            models = keep(inside, "for having 0% or 100% on {}, whose size is not given", testset)
    return {model: tuple(column[model] for column in columns) for model in models}


def require_enough(sources: Sources, ood: str, baseline: set[str], remarks: Remarks) -> None:
    spec = sources.spec
    if len(baseline) < (fewest := fewest_models(len(spec.id))):
        left_out = [line for line in remarks.warnings if ": left out for" in line]
        raise EffrobError(
            "\n".join(
                [
                    f"Too few baseline models for {ood}: a fit on {'+'.join(spec.id)} needs at "
                    f"least {fewest}, and the baseline ({some(spec.baseline)}) has "
                    f"{len(baseline)} ({some(sorted(baseline)) or 'none'}). "
                    "Add models, or add groups to the baseline.",
                    *left_out,
                ]
            )
        )


def _evaluated(scored: Scored | None) -> dict[str, Reading]:
    if scored is None:
        return {}
    return {
        model: Reading(
            accuracy, EVALUATED, scored.n_photos, scored.n_classes, "common", scored.digest
        )
        for model, accuracy in zip(scored.models, scored.accuracy.tolist(), strict=True)
    }


def _add_members(rows: dict[str, Row], saved: SavedComparison, testsets: tuple[str, ...]) -> None:
    digests = [saved.digests.get(testset, "") for testset in testsets]
    for name, member in saved.members.items():
        stored = tuple(
            Reading(one.top1, SAVED_FIT, one.n, one.n_classes, one.classes, digest)
            for one, digest in zip(member.accuracies, digests, strict=True)
        )
        given = rows.get(name, stored)
        for testset, now, then in zip(testsets, given, stored, strict=True):
            if abs(now.top1 - then.top1) > SAME_ACCURACY:
                raise EffrobError(
                    f"'{name}' has {now.top1:g}% on {testset}, but the saved fit has a model of "
                    f"that name with {then.top1:g}%. Rename the model, or fit the baseline again."
                )
        rows[name] = given if given[0].source == EVALUATED else stored


def _class_match(reading: Reading, n_classes: int | None, restricted: bool) -> ClassMatch:
    if reading.classes == "other":
        return "other"
    if reading.n_classes:
        return "common" if reading.n_classes == n_classes else "other"
    return "other" if restricted and reading.classes == "unknown" else reading.classes


def _classes(ood: str, scored: Scored | None, saved: SavedComparison | None) -> tuple[str, ...]:
    now, then = scored.classes if scored else (), saved.classes if saved else ()
    if now and then and sorted(now) != sorted(then):
        raise EffrobError(
            f"{ood}: the saved fit was made on {len(then)} classes and this comparison has "
            f"{len(now)}; they differ in {some(sorted(set(now) ^ set(then)))}. "
            "Use the same test sets, or fit the baseline again."
        )
    return now or then
