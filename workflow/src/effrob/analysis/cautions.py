"""What a reader must know before trusting a comparison's numbers."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np

from effrob.analysis.baseline import NEGLIGIBLE, Fit, fewest_models, least_squares
from effrob.analysis.comparison import Comparison
from effrob.analysis.readings import EVALUATED, Remarks
from effrob.analysis.trials import MAX_COOKS_DISTANCE, cooks_distance
from effrob.analysis.verdicts import extrapolated, predicted_without_self
from effrob.spec.errors import some

MAX_VARIANCE_INFLATION = 10
MAX_NOISE_SHARE = 0.1


def check_classes(comparison: Comparison, remarks: Remarks) -> None:
    ood = comparison.ood
    for testset, column in zip(
        comparison.testsets, zip(*comparison.readings, strict=True), strict=True
    ):
        if sources := sorted({one.source for one in column if one.classes == "other"}):
            message = (
                f"{ood}: the accuracies on {testset} from {some(sources)} were not measured on "
                "this comparison's classes."
            )
            if any(one.classes == "common" for one in column):
                message += (
                    " Other models' were, so the two kinds cannot be compared, and rho and the "
                    "verdicts between them are not to be trusted."
                )
            if testset != ood:
                message += (
                    f" If a column has them, name it: --id-column {ood}:{testset}={testset}_on_"
                    f"{ood} (`id_columns` in a study)."
                )
            remarks.warn(message)
        if testset != ood and any(one.classes == "unknown" for one in column):
            remarks.note(
                "A table does not say on which classes its ID accuracies were measured. Where an "
                "OOD set has fewer classes, as ImageNet-R, ImageNet-A and ObjectNet do, the method "
                "needs ID accuracies on those classes alone."
            )


def describe_noise(comparisons: Sequence[Comparison], remarks: Remarks) -> None:
    unsized = set()
    for comparison in comparisons:
        if any(one.n and one.source != EVALUATED for row in comparison.readings for one in row):
            remarks.note(
                "For models from a table or a saved fit, binomial noise stands in for resampling "
                "the test images."
            )
        for column, testset in enumerate(comparison.testsets):
            if np.isnan(comparison.n[:, column]).any():
                unsized.add(testset)
            at_edge = np.isin(comparison.top1[:, column], (0, 100))
            if at_edge.any() and not comparison.scale.holds_edges:
                remarks.note(
                    f"{comparison.ood}: 0% or 100% on {testset} counts as half an image from the "
                    f"edge for {some(comparison.names(at_edge))}."
                )
    if unsized:
        remarks.note(
            f"The test images' noise is left out of the intervals where a table gives no size: "
            f"{some(sorted(unsized))}. Give it with --size SET=N (`sizes` in a study)."
        )


def check_fit(comparison: Comparison, fit: Fit, columns: Sequence[int], remarks: Remarks) -> None:
    where, fitted = f"{comparison.ood} on {fit.name}", comparison.in_baseline
    x, y = comparison.scaled[:, columns], comparison.scaled[:, -1]
    # Each ID set's variance that the other ID sets do not explain.
    own_variance = 1 / (np.square(fit.whitener).sum(axis=1) * fit.n_models)
    inflation = (x[fitted].var(axis=0) / own_variance).max()
    if inflation > MAX_VARIANCE_INFLATION:
        remarks.warn(
            f"{where}: the baseline models' ID accuracies are too collinear to fix a plane "
            f"(variance inflation {inflation:,.0f}), so its weights are unstable. Add baseline "
            "models with other training data."
        )
    noise = comparison.noise_variance[fitted][:, columns].mean(axis=0)
    for testset, share in zip(fit.id, noise / own_variance, strict=True):
        if share > MAX_NOISE_SHARE:
            remarks.warn(
                f"{where}: {testset} is so small that its noise, up to {min(share, 1):.0%} of the "
                "variance that fixes its weight, flattens the fit. Use more images, or a wider "
                "range of models."
            )
    if fit.sigma < NEGLIGIBLE:
        remarks.warn(
            f"{where}: the baseline models lie exactly on the fit, so any departure from it gets "
            "a verdict. Check that the OOD accuracies are not a copy of the ID ones."
        )
    alone = np.zeros_like(fitted)
    alone[fitted] = np.isnan(predicted_without_self(fit, x[fitted], y[fitted]))
    if alone.any():
        remarks.warn(
            f"{where}: the fit hangs on {some(comparison.names(alone))}, which the other models "
            "cannot predict or judge. Add baseline models."
        )
    for row in np.flatnonzero(~alone & (cooks_distance(fit, x, y, fitted) > MAX_COOKS_DISTANCE)):
        rest = fitted & (np.arange(len(y)) != row)
        without = least_squares(fit.id, fit.scale, x[rest], y[rest])
        remarks.warn(
            f"{where}: {comparison.models[row]} alone tilts the fit (slope {_slopes(fit)}, and "
            f"{_slopes(without)} without it). Verdicts must hold without it too. Check its "
            "accuracies, or hold it out."
        )
    if not fit.rises():
        remarks.warn(
            f"{where}: OOD accuracy does not rise significantly with ID accuracy (slope "
            f"{_slopes(fit)}), so rho controls for nothing. Add baseline models of other "
            "accuracies."
        )
    if outside := comparison.names(extrapolated(fit, x, fitted)):
        remarks.warn(
            f"{where}: rho is extrapolated beyond the baseline models' ID accuracies for "
            f"{some(outside, 5)}.",
            routine=True,
        )


def _slopes(fit: Fit) -> str:
    return " / ".join(f"{weight:z.2f}" for weight in fit.weights)


def check_class_sizes(comparison: Comparison, remarks: Remarks) -> None:
    for testset, scored in comparison.scored.items():
        if scored.labels is not None and (single := int((scored.class_sizes == 1).sum())):
            remarks.warn(
                f"{comparison.ood}: {single:,} of {scored.n_classes:,} classes have one image in "
                f"{testset}. Each counts as much as any class, and the bootstrap cannot vary it, "
                "so the intervals are too narrow. Add images, or leave those classes out."
            )


def check_families(comparison: Comparison, remarks: Remarks) -> None:
    """Only the contrasts count a family once."""
    families = comparison.family_numbers[comparison.in_baseline]
    count, fewest = len(set(families.tolist())), fewest_models(len(comparison.testsets) - 1)
    effect = (
        "Intervals on rho, verdicts on single models and the error on a left-out model take them "
        "as independent, and so are too confident."
    )
    if count < fewest:
        remarks.warn(
            f"The {len(families):,} baseline models come from only {count} "
            f"{'family' if count == 1 else 'families'}. {effect} Add independent runs."
        )
    elif count < len(families):
        remarks.note(f"Some baseline models share a family. {effect} Contrasts allow for it.")


def check_twins(
    comparisons: Iterable[Comparison], weights: Mapping[str, str], remarks: Remarks
) -> None:
    """One model under two names counts twice in a fit."""
    models: set[str] = set()
    published: dict[str, list[Hashable]] = defaultdict(list)
    for comparison in comparisons:
        models.update(comparison.models)
        for model, row in zip(comparison.models, comparison.readings, strict=True):
            if model not in weights:
                published[model].append((comparison.ood, *(one.top1 for one in row)))
    if twins := _sharing({model: weights[model] for model in models & weights.keys()}):
        remarks.warn(f"The same weights appear under several names: {some(twins)}. Keep one each.")
    if twins := _sharing({model: tuple(rows) for model, rows in published.items()}):
        remarks.warn(
            f"Identical accuracies, so perhaps the same weights under several names: {some(twins)}."
        )


def _sharing(keys: Mapping[str, Hashable]) -> list[str]:
    names = defaultdict(list)
    for model in sorted(keys):
        names[keys[model]].append(model)
    return [" = ".join(same) for same in names.values() if len(same) > 1]
