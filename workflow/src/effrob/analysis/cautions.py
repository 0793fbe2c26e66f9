"""What a reader must know before trusting a comparison's numbers."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np

from effrob.analysis.baseline import NEGLIGIBLE, Fit, fewest_models, least_squares
from effrob.analysis.comparison import Comparison
from effrob.analysis.intervals import GROUP_SHARE
from effrob.analysis.readings import EVALUATED, Remarks
from effrob.analysis.verdicts import (
    MAX_COOKS_DISTANCE,
    cooks_distance,
    extrapolated,
    predicted_without_self,
)
from effrob.spec.collecting import grouped
from effrob.spec.errors import some

MAX_VARIANCE_INFLATION = 10
MAX_NOISE_SHARE = 0.1
FEWEST_IN_A_SLICE = 30


def check_classes(comparison: Comparison, remarks: Remarks) -> None:
    ood = comparison.ood
    for testset, column in zip(
        comparison.testsets, zip(*comparison.readings, strict=True), strict=True
    ):
        if sources := sorted({one.source for one in column if one.classes == "other"}):
            which = "that set" if testset == ood else testset
            message = (
                f"the accuracies on {which} from {some(sources)} were not measured on the classes "
                "that the ID and OOD sets share."
            )
            if any(one.classes == "common" for one in column):
                message += (
                    " Other models were measured on those classes, so the two kinds cannot be "
                    "compared. Do not trust rho or a verdict between them."
                )
            remedy = (
                f" If a column has the right ones, name it: --id-column {ood}:{testset}={testset}"
                f"_on_{ood} (`id_columns` in a study)."
            )
            remarks.warn(message + remedy * (testset != ood), on=ood, topic=message)
        if testset != ood and any(one.classes == "unknown" for one in column):
            remarks.note(
                "A table does not say on which classes its ID accuracies were measured. Where an "
                "OOD set has fewer classes, as ImageNet-R, ImageNet-A and ObjectNet do, the method "
                "needs ID accuracies on those classes alone."
            )


def describe_noise(comparisons: Sequence[Comparison], remarks: Remarks) -> None:
    unsized = set()
    edges: dict[str, set[str]] = {}
    for comparison in comparisons:
        if any(one.n and one.source != EVALUATED for row in comparison.readings for one in row):
            remarks.note(
                "For models from a table or a saved fit, binomial noise stands in for resampling "
                "the test images. A table cannot show whether a group's models fail on the same "
                f"images, so the tests assume that they share {GROUP_SHARE:.0%} of that noise. If "
                "they share more, the intervals between groups are too narrow."
            )
        for column, testset in enumerate(comparison.testsets):
            if np.isnan(comparison.n[:, column]).any():
                unsized.add(testset)
            at_edge = np.isin(comparison.top1[:, column], (0, 100))
            if at_edge.any() and not comparison.scale.holds_edges:
                edges.setdefault(testset, set()).update(comparison.names(at_edge))
    if edges:
        remarks.note(
            f"An accuracy of 0% or 100% on {some(edges)} has no logit or probit, so it is moved "
            f"by half an image for {some(sorted(set().union(*edges.values())))}."
        )
    if unsized:
        remarks.note(
            f"The table gives no number of images for {some(sorted(unsized))}, so the intervals "
            "and verdicts ignore the sampling noise there. That is safe only for large test sets. "
            "Give the number with --size SET=N (`sizes` in a study)."
        )


def check_fit(comparison: Comparison, fit: Fit, remarks: Remarks) -> None:
    ood, fitted, columns = comparison.ood, comparison.in_baseline, comparison.columns_of(fit.id)
    x, y = comparison.scaled[:, columns], comparison.scaled[:, -1]
    name = "the plane" if len(fit.id) > 1 else f"the {fit.name} line"
    # Each ID set's variance that the other ID sets do not explain.
    own_variance = 1 / (np.square(fit.whitener).sum(axis=1) * fit.n_models)
    inflation = (x[fitted].var(axis=0) / own_variance).max()
    if inflation > MAX_VARIANCE_INFLATION:
        remarks.warn(
            f"the baseline models' accuracies on {some(fit.id)} are nearly collinear (variance "
            f"inflation up to {inflation:,.0f}), so the plane's slopes are uncertain. Add "
            "baseline models with other training data.",
            on=ood,
            topic="collinear",
            size=inflation,
        )
    noise = comparison.noise_variance[fitted][:, columns].mean(axis=0)
    for column, share in zip(columns, noise / own_variance, strict=True):
        if share > MAX_NOISE_SHARE:
            testset, n = comparison.testsets[column], np.nanmin(comparison.n[:, column])
            remarks.warn(
                f"{testset} has only {n:,.0f} images, and their sampling noise explains up to "
                f"{min(share, 1):.0%} of the spread in accuracy from which its slope is estimated. "
                "That biases the slope toward zero, so rho favours more accurate models. Verdicts "
                "on groups allow for it. Use more images, or baseline models with a wider range of "
                "accuracies.",
                on=ood,
                topic=("small", testset, n),
                size=share,
            )
    if fit.sigma < NEGLIGIBLE:
        remarks.warn(
            "the baseline models lie exactly on the fit, so any departure from it gets a verdict. "
            "Check that the OOD accuracies are not a copy of the ID ones.",
            on=ood,
        )
    alone = np.zeros_like(fitted)
    alone[fitted] = np.isnan(predicted_without_self(fit, x[fitted], y[fitted]))
    if alone.any():
        remarks.warn(
            f"without {some(comparison.names(alone))}, {name} cannot be fitted, so that model gets "
            "no verdict and no leave-one-out error. Add baseline models.",
            on=ood,
        )
    for row in np.flatnonzero(~alone & (cooks_distance(fit, x, y, fitted) > MAX_COOKS_DISTANCE)):
        rest = fitted & (np.arange(len(y)) != row)
        without = least_squares(fit.id, fit.scale, x[rest], y[rest])
        remarks.warn(
            f"{comparison.models[row]} alone changes the slope of {name} ({_slopes(fit)} with it "
            f"and {_slopes(without)} without it, for {ood}). Check its accuracies, or take it out "
            "of the baseline.",
            on=ood,
            topic=("influential", comparison.models[row]),
        )
    if not fit.rises():
        remarks.warn(
            f"OOD accuracy does not rise significantly with accuracy on {some(fit.id)}, so rho "
            f"from {name} is little more than OOD accuracy itself. Add baseline models with a "
            "wider range of accuracies.",
            on=ood,
        )


def check_ranges(
    comparisons: Sequence[Comparison], fits: Mapping[tuple[str, str], Fit], remarks: Remarks
) -> None:
    """One warning for all the models that any fit is extrapolated for."""
    by_ood = {one.ood: one for one in comparisons}
    outside: dict[str, list[str]] = defaultdict(list)
    for (ood, _), fit in fits.items():
        one = by_ood[ood]
        beyond = extrapolated(fit, one.scaled[:, one.columns_of(fit.id)], one.in_baseline)
        outside[ood] += one.names(beyond)
    models = some(sorted({model for names in outside.values() for model in names}), 5)
    for ood in filter(outside.get, outside):
        remarks.warn(
            f"rho is extrapolated for {models}, whose ID accuracies lie outside the range of the "
            "baseline models.",
            on=ood,
            routine=True,
        )


def _slopes(fit: Fit) -> str:
    return " / ".join(f"{weight:z.2f}" for weight in fit.weights)


def check_class_sizes(comparison: Comparison, remarks: Remarks) -> None:
    for testset, whole in comparison.scored.items():
        scored = (whole.members or (whole,))[0]
        which = "that set" if testset == comparison.ood else testset
        if scored.labels is None:
            continue
        if scored.worst and (smallest := scored.class_sizes.min()) < FEWEST_IN_A_SLICE:
            remarks.warn(
                f"the smallest slice of {which} has only {smallest} images. The worst slice may be "
                "the worst by chance, which makes its accuracy too low. Add images, or use fewer "
                "columns under `slices`.",
                on=comparison.ood,
            )
        elif single := int((scored.class_sizes == 1).sum()):
            remarks.warn(
                f"{single:,} of {scored.n_classes:,} classes have one image in {which}. Each "
                "counts as much as any class, and the bootstrap cannot vary it, so the intervals "
                "are too narrow. Add images, or leave those classes out.",
                on=comparison.ood,
            )


def check_families(comparison: Comparison, remarks: Remarks) -> None:
    """Warn if baseline models share a run, since only the contrasts allow for that."""
    families = comparison.family_numbers[comparison.in_baseline]
    count, fewest = len(set(families.tolist())), fewest_models(len(comparison.testsets) - 1)
    effect = (
        "The intervals on rho, the verdicts on single models and the error for a left-out model "
        "treat every model as independent, and so are too confident."
    )
    if count < fewest:
        runs = (
            "1 independent run (family)" if count == 1 else f"{count} independent runs (families)"
        )
        remarks.warn(
            f"The {len(families):,} baseline models come from only {runs}. {effect} Add "
            "independent runs.",
            topic="few families",
        )
    elif count < len(families):
        remarks.note(
            f"Some baseline models come from the same run (family). {effect} The comparisons of "
            "groups count each run once."
        )


def check_twins(
    comparisons: Iterable[Comparison], weights: Mapping[str, str], remarks: Remarks
) -> None:
    """Warn of one model under two names, which would count twice in a fit."""
    models: set[str] = set()
    published: dict[str, list[Hashable]] = defaultdict(list)
    for comparison in comparisons:
        models.update(comparison.models)
        for model, row in zip(comparison.models, comparison.readings, strict=True):
            if model not in weights:
                published[model].append((comparison.ood, *(one.top1 for one in row)))
    if twins := _sharing({model: weights[model] for model in models & weights.keys()}):
        remarks.warn(
            f"The same weights appear under several names: {some(twins)}. Keep one of each."
        )
    if twins := _sharing({model: tuple(rows) for model, rows in published.items()}):
        remarks.warn(
            "These models have identical accuracies, and may be the same weights under several "
            f"names: {some(twins)}."
        )


def _sharing(keys: Mapping[str, Hashable]) -> list[str]:
    names = grouped((keys[model], model) for model in sorted(keys))
    return [" = ".join(same) for same in names.values() if len(same) > 1]
