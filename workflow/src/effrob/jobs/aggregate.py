"""From shards to the accuracy table and to each study's outputs."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from effrob.analysis.intervals import clopper_pearson
from effrob.analysis.output import write_tables
from effrob.analysis.study import analyse_study
from effrob.data.images import read_labels
from effrob.jobs.examples import with_examples
from effrob.jobs.near_duplicates import checked_without_copies, leaks_of, pairs_table
from effrob.jobs.outcomes import Outcomes
from effrob.jobs.per_class import write_per_class
from effrob.jobs.per_slice import write_per_slice
from effrob.jobs.scores import Score, View, score_pairs
from effrob.jobs.shard_warnings import Scores, cautions, refuse_mixed_models, unknown_top5
from effrob.jobs.study_images import StudyImages
from effrob.jobs.suite_tables import as_one_set, corruptions_table, suite_means, with_members
from effrob.jobs.top_k import RightClasses
from effrob.models.recorded import assumptions
from effrob.planning.common_classes import common_classes
from effrob.planning.leaks import leak_warnings
from effrob.planning.members import doubtful_groups, lineages_of
from effrob.planning.metrics import metric_of
from effrob.report.answer import summary
from effrob.report.index_page import write_index
from effrob.spec import paths
from effrob.spec.collecting import grouped
from effrob.spec.files import atomic, write_text
from effrob.spec.models import Model
from effrob.spec.plan import Pair, Plan, PlannedStudy
from effrob.spec.provenance import StudyProvenance
from effrob.spec.sheets import write_csv
from effrob.spec.studies import Metric
from effrob.spec.testsets import TestSet


def write_accuracy(plan: Plan, root: Path, notes: Sequence[str] = ()) -> None:
    """Write the tables of accuracies and errors, warnings.txt and index.html."""
    views = {n: [tuple(range(len(t.classes)))] for n, t in plan.testsets.items() if t.slices}
    scores = _scores(plan, plan.pairs, plan.testsets, views, paths.SCORES / "accuracy", "top1")
    frame = _accuracy_rows(plan, scores)
    write_csv(frame, root / "accuracy.csv")
    with atomic(root / "accuracy.parquet") as scratch:
        frame.to_parquet(scratch, index=False)
    corruptions, on_errors = corruptions_table(plan, frame)
    if corruptions is not None:
        write_csv(corruptions, root / "corruptions.csv")
    tested = {name for _, name in scores}
    testsets = {name: _counted(each) for name, each in plan.testsets.items() if name in tested}
    write_per_class(testsets, scores, root)
    write_per_slice(testsets, scores, root)
    copies = leaks_of(plan, testsets)
    write_csv(pairs_table(copies), root / "near_duplicates.csv")
    leaks = leak_warnings(copies)
    warnings = [*notes, *leaks, *_warnings(plan, scores), *on_errors, *unknown_top5(plan, scores)]
    write_text(root / "warnings.txt", "".join(f"warning: {line}\n" for line in warnings))
    reports = {name: paths.study_folder(name, Path()) / "report.html" for name in plan.studies}
    means = set(frame["testset"]) - tested
    members = {member for suite in means for member in plan.suites[suite]}
    write_index(root, frame[~frame["testset"].isin(members)], reports, warnings)


def _accuracy_rows(plan: Plan, scores: Scores) -> pd.DataFrame:
    frame = pd.DataFrame(
        [(m, t, s.n, s.correct, s.top5, plan.testsets[t].digest) for (m, t), s in scores.items()],
        columns=["model", "testset", "n", "correct", "top5", "testset_digest"],
    ).astype({"n": "int64", "correct": "int64", "top5": "float64"})
    frame.insert(4, "top1", 100 * frame["correct"] / frame["n"])
    frame["top5"] = 100 * frame["top5"] / frame["n"]
    if means := list(suite_means(plan, frame)):
        frame = pd.concat([frame, *means], ignore_index=True).astype({"correct": "Int64"})
    correct = frame["correct"].astype(float).fillna(frame["top1"] * frame["n"] / 100)
    frame["top1_low"], frame["top1_high"] = clopper_pearson(
        np.asarray(correct, np.float64), frame["n"].to_numpy()
    )
    models = [plan.models[model] for model in frame["model"]]
    frame.insert(1, "group", [model.group for model in models])
    frame["family"] = [model.family or model.name for model in models]
    frame["order"] = np.array([model.order for model in models], dtype=float)
    frame["testset_digest"] = frame.pop("testset_digest")
    return frame


def write_study(plan: Plan, name: str, root: Path, notes: Sequence[str] = ()) -> None:
    from effrob.report.study_report import write_report  # matplotlib is slow to import

    study = plan.studies[name]
    testsets = {testset: _counted(plan.testsets[testset]) for testset in study.testsets}
    common = {
        ood: common_classes({t: testsets[t] for t in study.members(*study.spec.id, ood)})
        for ood in study.spec.ood
        if study.models
    }
    views: dict[str, list[View]] = {
        testset: sorted({c.views[testset] for c in common.values() if testset in c.views})
        for testset in testsets
    }
    folder, metric = paths.study_folder(name, paths.SCORES), metric_of(study.spec)
    scores = _scores(plan, plan.pairs_of(name), testsets, views, folder, metric)
    outcomes = Outcomes(study.models, testsets, plan.suites, views, scores, metric)
    comparisons = {
        ood: {testset: outcomes.scored(testset, classes) for testset in (*study.spec.id, ood)}
        for ood, classes in common.items()
    }
    groups = {model: plan.models[model].group for model in study.models}
    copies = leaks_of(plan, testsets)
    leaks, on_pairs = leak_warnings(copies), _warnings(plan, scores)
    analyse = partial(
        analyse_study,
        name,
        study.spec,
        groups,
        notes=[
            *notes,
            *leaks,
            *doubtful_groups(study.spec, groups),
            *on_pairs,
        ],
        weights={name: _weights(plan.models[name], score) for (name, _), score in scores.items()},
        lineages=lineages_of(plan.models[model] for model in study.models),
    )
    images = StudyImages(study, testsets, common, comparisons)
    result = checked_without_copies(analyse(comparisons), copies, plan, images, analyse)
    result = with_examples(result, copies, plan, images)
    out = paths.study_folder(name, root)
    result = replace(with_members(result, study, comparisons), display=plan.display)
    write_tables(result, out)
    write_report(result, out, _provenance(study, testsets, scores), root / "index.html")
    write_text(out / "summary.txt", summary(result, printed=[*leaks, *on_pairs]) + "\n")


def _provenance(
    study: PlannedStudy, testsets: Mapping[str, TestSet], scores: Scores
) -> StudyProvenance:
    """The study's provenance, in which a suite is shown as one test set."""
    named = {name: study.members(name) for name in (*study.spec.id, *study.spec.ood) if testsets}
    return StudyProvenance(
        testsets={
            name: as_one_set([testsets[t] for t in own]) if name in study.suites else testsets[name]
            for name, own in named.items()
        },
        pairs={
            model: {name: scores[model, own[0]].provenance for name, own in named.items()}
            for model in study.models
        },
    )


def _warnings(plan: Plan, scores: Scores) -> list[str]:
    models = dict.fromkeys(model for model, _ in scores)
    return [*cautions(plan, scores), *assumptions(plan.models[model] for model in models)]


def _scores(
    plan: Plan,
    pairs: Sequence[Pair],
    names: Collection[str],
    views: Mapping[str, Sequence[View]],
    folder: Path,
    metric: Metric,
) -> Scores:
    """The pairs' scores in order, then the scores of those `names` that have other labels."""
    by_testset = grouped((pair.testset, pair) for pair in pairs)

    def scored(name: str, own: Sequence[Pair], right: RightClasses | None = None) -> Scores:
        file = folder / f"{paths.slug(name)}.scores"
        found = score_pairs(own, views.get(name, ()), file, right, metric)
        return {(pair.model, name): score for pair, score in zip(own, found, strict=True)}

    found = {key: s for name, own in by_testset.items() for key, s in scored(name, own).items()}
    scores = {(pair.model, pair.testset): found[pair.model, pair.testset] for pair in pairs}
    refuse_mixed_models(plan, scores)
    for name in names:
        if source := plan.testsets[name].scored_from:
            right = RightClasses(plan.testsets[name], plan.testsets[source])
            scores |= scored(name, by_testset.get(source, []), right)
    return scores


def _counted(testset: TestSet) -> TestSet:
    """The set with its counts, which the plan lacks if it was labelled during this run."""
    if testset.counts:
        return testset
    counts = np.bincount(read_labels(testset)[1], minlength=len(testset.classes))
    return testset.model_copy(update={"counts": tuple(counts.tolist())})


def _weights(model: Model, score: Score) -> str:
    """What identifies a model's weights, to find one model under two names.

    A probe's seed counts too: on all the data, its seeds give equal weights, which is no mistake.
    """
    training = model.training
    seed = training.seed if training and training.recipe.method == "probe" else None
    return f"{score.provenance.weights.digest} {seed}"
