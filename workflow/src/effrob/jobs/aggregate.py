"""From shards to the accuracy table and to each study's outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from effrob.analysis.intervals import clopper_pearson
from effrob.analysis.output import write_tables
from effrob.analysis.saved import read_fit
from effrob.analysis.scored import Scored
from effrob.analysis.study import analyse_study
from effrob.jobs.per_class import write_per_class
from effrob.jobs.scores import Score, View, score_pairs
from effrob.jobs.shard_warnings import Scores, cautions, refuse_mixed_models
from effrob.models.recorded import assumptions
from effrob.planning.common_classes import DROPPED, common_classes
from effrob.planning.leaks import leak_warnings
from effrob.planning.members import doubtful_groups, lineages_of
from effrob.report.answer import summary
from effrob.report.index_page import write_index
from effrob.spec import paths
from effrob.spec.files import atomic, write_text
from effrob.spec.models import Model
from effrob.spec.plan import Pair, Plan
from effrob.spec.provenance import StudyProvenance
from effrob.spec.sheets import write_csv
from effrob.spec.testsets import TestSet


def write_accuracy(plan: Plan, root: Path, notes: Sequence[str] = ()) -> None:
    """Write accuracy.csv, accuracy.parquet, the per-class table, warnings.txt and index.html."""
    scores = _scores(plan, plan.pairs, {}, paths.SCORES / "accuracy")
    frame = pd.DataFrame(
        [(m, plan.models[m].group, t, s.n, s.correct, s.top5) for (m, t), s in scores.items()],
        columns=["model", "group", "testset", "n", "correct", "top5"],
    ).astype({"n": "int64", "correct": "int64", "top5": "float64"})
    frame.insert(5, "top1", 100 * frame["correct"] / frame["n"])
    frame["top5"] = 100 * frame["top5"] / frame["n"]
    frame["top1_low"], frame["top1_high"] = clopper_pearson(
        frame["correct"].to_numpy(), frame["n"].to_numpy()
    )
    models = [plan.models[model] for model in frame["model"]]
    frame["family"] = [model.family or model.name for model in models]
    frame["order"] = np.array([model.order for model in models], dtype=float)
    frame["testset_digest"] = [plan.testsets[name].digest for name in frame["testset"]]
    write_csv(frame, root / "accuracy.csv")
    with atomic(root / "accuracy.parquet") as scratch:
        frame.to_parquet(scratch, index=False)
    tested = set(frame["testset"])
    testsets = {name: _counted(each) for name, each in plan.testsets.items() if name in tested}
    write_per_class(testsets, scores, root)
    leaks = leak_warnings(plan.trainsets, testsets, plan.studies.values())
    warnings = [*notes, *leaks, *_warnings(plan, scores)]
    write_text(root / "warnings.txt", "".join(f"warning: {line}\n" for line in warnings))
    reports = {name: paths.study_folder(name, Path()) / "report.html" for name in plan.studies}
    write_index(root, frame, reports, warnings)


def write_study(plan: Plan, name: str, root: Path, notes: Sequence[str] = ()) -> None:
    from effrob.report.study_report import write_report  # matplotlib is slow to import

    study = plan.studies[name]
    testsets = {testset: _counted(plan.testsets[testset]) for testset in study.testsets}
    common = {
        ood: common_classes({testset: testsets[testset] for testset in (*study.spec.id, ood)})
        for ood in (study.spec.ood if study.models else [])
    }
    views: dict[str, list[View]] = {
        testset: sorted({c.views[testset] for c in common.values() if testset in c.views})
        for testset in testsets
    }
    scores = _scores(plan, plan.pairs_of(name), views, paths.study_folder(name, paths.SCORES))

    metric = study.spec.metric or (read_fit(study.spec.fit).metric if study.spec.fit else "top1")
    labels = cache(lambda testset: _labels(testsets[testset]))

    def kept_labels(testset: str, view: View) -> NDArray[np.int32]:
        common = np.array(view, dtype=np.int32)[labels(testset)]
        return np.asarray(common[common != DROPPED])

    def scored(testset: str, view: View, classes: tuple[str, ...]) -> Scored:
        position = views[testset].index(view)
        hits = b"".join(scores[model, testset].hits[position] for model in study.models)
        counts = testsets[testset].counts
        return Scored(
            models=study.models,
            n=sum(count for count, kept in zip(counts, view, strict=True) if kept != DROPPED),
            n_classes=len(classes),
            hits=np.frombuffer(hits, np.uint8).reshape(len(study.models), -1),
            restricted=len(classes) != len(view),
            classes=classes,
            labels=kept_labels(testset, view) if metric == "mean_per_class" else None,
            digest=testsets[testset].digest,
        )

    groups = {model: plan.models[model].group for model in study.models}
    leaks, on_pairs = leak_warnings(plan.trainsets, testsets, [study]), _warnings(plan, scores)
    result = analyse_study(
        name,
        study.spec,
        groups,
        {
            ood: {testset: scored(testset, view, c.names) for testset, view in c.views.items()}
            for ood, c in common.items()
        },
        notes=[*notes, *leaks, *doubtful_groups(study.spec, groups), *on_pairs],
        weights={name: _weights(plan.models[name], score) for (name, _), score in scores.items()},
        lineages=lineages_of(plan.models[model] for model in study.models),
    )
    out = paths.study_folder(name, root)
    result = replace(result, display=plan.display)
    write_tables(result, out)
    pairs = {m: {t: scores[m, t].provenance for t in testsets} for m in study.models}
    write_report(result, out, StudyProvenance(testsets=testsets, pairs=pairs), root / "index.html")
    write_text(out / "summary.txt", summary(result, printed=[*leaks, *on_pairs]) + "\n")


def _warnings(plan: Plan, scores: Scores) -> list[str]:
    models = dict.fromkeys(model for model, _ in scores)
    return [*cautions(plan, scores), *assumptions(plan.models[model] for model in models)]


def _scores(
    plan: Plan, pairs: Sequence[Pair], views: Mapping[str, Sequence[View]], folder: Path
) -> Scores:
    by_pair: dict[Pair, Score] = {}
    for testset in plan.testsets:
        own = [pair for pair in pairs if pair.testset == testset]
        file = folder / f"{paths.slug(testset)}.scores"
        by_pair |= zip(own, score_pairs(own, views.get(testset, ()), file), strict=True)
    scores = {(pair.model, pair.testset): by_pair[pair] for pair in pairs}
    refuse_mixed_models(plan, scores)
    return scores


def _labels(testset: TestSet) -> NDArray[np.int32]:
    from effrob.data.images import read_labels

    return read_labels(testset)[1]


def _counted(testset: TestSet) -> TestSet:
    """A set that was labelled during this run has no counts in the plan."""
    if testset.counts:
        return testset
    counts = np.bincount(_labels(testset), minlength=len(testset.classes))
    return testset.model_copy(update={"counts": tuple(counts.tolist())})


def _weights(model: Model, score: Score) -> str:
    """A probe's seeds on all the data give one result. They are a family, and no mistake."""
    training = model.training
    seed = training.seed if training and training.recipe.method == "probe" else None
    return f"{score.provenance.weights.digest} {seed}"
