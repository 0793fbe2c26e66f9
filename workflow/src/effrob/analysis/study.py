"""A study from start to end: accuracies in, a `StudyResult` out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType

import numpy as np
import pandas as pd

from effrob.analysis import cautions, frames
from effrob.analysis.baseline import Fit, least_squares
from effrob.analysis.comparison import Comparison, build_comparison, require_enough, usable_rows
from effrob.analysis.contrasts import contrast_frame, contrast_rows
from effrob.analysis.corruption_errors import corruption_errors
from effrob.analysis.gaps import Gap, gaps_of
from effrob.analysis.intervals import Bootstrap
from effrob.analysis.membership import require_groups
from effrob.analysis.pairs import pairs_of
from effrob.analysis.readings import Lineage, Remarks
from effrob.analysis.results import AVERAGE, StudyResult
from effrob.analysis.same_images import check_same_images
from effrob.analysis.scored import Scored
from effrob.analysis.sources import Sources, load_sources
from effrob.analysis.summaries import group_lines, paper_tables
from effrob.spec.errors import Problems, prefixing, some
from effrob.spec.studies import StudySpec


def analyse_study(
    name: str,
    spec: StudySpec,
    groups: Mapping[str, str],
    comparisons: Mapping[str, Mapping[str, Scored]],
    notes: Sequence[str] = (),
    weights: Mapping[str, str] = MappingProxyType({}),
    frame: pd.DataFrame | None = None,
    lineages: Mapping[str, Lineage] = MappingProxyType({}),
) -> StudyResult:
    """Fit and score the evaluated models, with those of the spec's tables and saved fit.

    `groups`, `lineages` and `weights` give each evaluated model's group, its family, and a digest
    of its weights.
    `comparisons[ood][testset]` has their outcomes on that comparison's classes. `notes` are the
    caller's warnings. `frame` stands in for the file of the spec's only table.
    """
    remarks = Remarks()
    for note in notes:
        remarks.warn(note)
    sources = load_sources(spec, groups, remarks, frame, lineages)
    spec = sources.spec
    # Planning has checked a study of evaluated models, and a partial one may lack whole groups.
    if not groups:
        require_groups(spec, sources.known_groups)
    built = [build_comparison(sources, ood, comparisons.get(ood, {}), remarks) for ood in spec.ood]
    sets = {name: scored for comparison in built for name, scored in comparison.scored.items()}
    unsliced = tuple(n for n in sets if sources.metric == "worst_slice" and not sets[n].worst)
    if unsliced:
        how = "scored by top-1 accuracy on all images, for lack of `slices`"
        remarks.warn(f"{some(unsliced)}: {how}.")
    check_same_images(built, sources, remarks)
    for comparison in built:
        cautions.check_classes(comparison, remarks)
        cautions.check_class_sizes(comparison, remarks)
        cautions.check_families(comparison, remarks)
    cautions.describe_noise(built, remarks)
    cautions.check_twins(built, weights, remarks)
    if sources.saved:
        remarks.note("The baseline is a saved fit. Only the models saved in it count as fitted.")
    if sources.saved and sources.saved.source:
        remarks.note(sources.saved.source)
    if sources.saved and sources.saved.leaked:
        remarks.warn(
            f"When the saved fit was made, a training set had copies of images of "
            f"{some(sources.saved.leaked)}. Its models' accuracies there may be inflated."
        )
    if sources.saved and sources.saved.version == 1:
        remarks.note(
            f"{spec.fit} records no families, so each of its models counts as an independent run, "
            "unless a table or a rule gives it a family. If some come from one run, give them one "
            "family, or fit the baseline again."
        )

    families = sorted({family for comparison in built for family in comparison.families})
    family_numbers = {family: number for number, family in enumerate(families)}
    everywhere = set.intersection(*(set(comparison.models) for comparison in built))
    baselines, fit_rows, group_out, model_rows = {}, [], [], []
    gaps: dict[str, dict[str, list[Gap]]] = {ood: {} for ood in spec.ood}
    mean_resamples: dict[str, pd.DataFrame] = {}
    for comparison in built:
        fits = [_baseline(sources, comparison, id_sets) for id_sets in spec.id_choices()]
        bootstrap = Bootstrap(comparison, spec.resamples, spec.seed)
        pairs = pairs_of(comparison, spec, remarks)
        complete = np.array([model in everywhere for model in comparison.models])
        for fit in fits:
            columns = comparison.columns_of(fit.id)
            baselines[comparison.ood, fit.name] = fit
            cautions.check_fit(comparison, fit, remarks)
            fit_row, group_rows = frames.quality_rows(comparison, fit, columns)
            fit_rows.append(fit_row)
            group_out += group_rows
            model_rows.append(frames.robustness_rows(comparison, fit, columns, bootstrap))
            gaps[comparison.ood][fit.name] = gaps_of(
                comparison, fit, pairs, bootstrap.image_noise, family_numbers, complete
            )
            if len(built) > 1:
                rho = bootstrap.resampled_rho(columns, AVERAGE) / len(built)
                share = pd.DataFrame(rho, columns=comparison.models)
                mean_resamples[fit.name] = share + mean_resamples.get(fit.name, 0)
    cautions.check_ranges(built, baselines, remarks)

    quality, robustness = pd.DataFrame(fit_rows), pd.concat(model_rows, ignore_index=True)
    accuracy = pd.concat(
        (frames.accuracy_rows(c, sources.metric) for c in built), ignore_index=True
    )
    tables = paper_tables(spec, quality, robustness, mean_resamples)
    tables["group_out"] = pd.DataFrame(group_out)
    if len(corruptions := sources.corruptions):
        tables["corruptions"] = _corruption_table(sources, corruptions)
    return StudyResult(
        name=name,
        spec=spec,
        scale=sources.scale,
        accuracy=accuracy,
        fits=quality,
        robustness=robustness,
        baselines=baselines,
        group_lines=group_lines(spec, sources.scale, accuracy),
        tables=tables,
        classes={comparison.ood: comparison.classes for comparison in built},
        warnings=tuple(remarks.warnings),
        notes=tuple(remarks.notes),
        restricted={comparison.ood: comparison.restricted for comparison in built},
        left_out=tuple(remarks.left_out),
        contrasts=contrast_frame(contrast_rows(gaps, spec)),
        corruptions=corruptions,
        unsliced=unsliced,
    )


def study_problems(
    spec: StudySpec,
    groups: Mapping[str, str],
    lineages: Mapping[str, Lineage] = MappingProxyType({}),
) -> list[str]:
    """What is wrong with a study's tables or saved fit, as far as shows before any inference."""
    problems, remarks = Problems(), Remarks()
    with problems.collect():
        sources = load_sources(spec, groups, remarks, lineages=lineages)
        require_groups(sources.spec, sources.known_groups)
        published = replace(
            sources, groups={m: g for m, g in sources.groups.items() if m not in groups}
        )
        for ood in spec.ood:
            with problems.collect():
                models = [*groups, *usable_rows(published, ood, {}, remarks)]
                baseline = {model for model in models if sources.groups[model] in spec.baseline}
                if not sources.saved:
                    require_enough(sources, ood, baseline, remarks)
    return problems.messages


def _corruption_table(sources: Sources, corruptions: pd.DataFrame) -> pd.DataFrame:
    suites = {name: suite for table in sources.spec.tables for name, suite in table.suites.items()}
    errors = (
        corruption_errors(
            rows, is_imagenet_c=suites[str(name)].imagenet_c and sources.metric == "top1"
        ).assign(suite=str(name))
        for name, rows in corruptions.groupby("suite", sort=False)
    )
    return pd.concat(errors, ignore_index=True)[["model", "suite", "corruption", "error", "ce"]]


def _baseline(sources: Sources, comparison: Comparison, id_sets: tuple[str, ...]) -> Fit:
    if sources.saved:
        return sources.saved.baseline_for(comparison.ood, id_sets)
    scaled = comparison.scaled[comparison.in_baseline]
    columns = comparison.columns_of(id_sets)
    with prefixing(f"{comparison.ood}:"):
        return least_squares(id_sets, comparison.scale, scaled[:, columns], scaled[:, -1])
