"""What a suite's members add up to: its rows of accuracy.csv, and corruptions.csv."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import pandas as pd

from effrob.analysis.corruption_errors import corruption_errors
from effrob.analysis.results import CORRUPTIONS, StudyResult
from effrob.analysis.scored import Scored
from effrob.data.imagenet import wnids
from effrob.spec.corruptions import member_parts, suite_digest
from effrob.spec.files import digest
from effrob.spec.plan import Plan, PlannedStudy
from effrob.spec.testsets import TestSet

_IMAGENET_C_PHOTOS = 50_000


def as_one_set(members: Sequence[TestSet]) -> TestSet:
    """What a report says of a suite: its first member's facts, and the notes that all share."""
    notes = tuple(note for note in members[0].notes if all(note in m.notes for m in members))
    own = {"digest": digest(sorted(member.digest for member in members)), "notes": notes}
    return members[0].model_copy(update=own)


def digest_of_suite(digests: Mapping[str, str]) -> str:
    """From its members' digests, by their names."""
    return suite_digest(list(map(_corruption_of, digests)), list(digests.values()))


def with_members(
    result: StudyResult, study: PlannedStudy, comparisons: Mapping[str, Mapping[str, Scored]]
) -> StudyResult:
    """With the accuracy on each member of its suites, in the study's classes and metric."""
    rows = [
        (model, ood, *_corruption_of(name), accuracy)
        for ood, scored in comparisons.items()
        for name, member in zip(study.suites.get(ood, ()), scored[ood].members, strict=True)
        for model, accuracy in zip(member.models, member.accuracy, strict=True)
    ]
    given = result.corruptions[CORRUPTIONS].itertuples(index=False)
    every = pd.DataFrame([*rows, *given], columns=CORRUPTIONS)
    return replace(result, corruptions=every.drop_duplicates(CORRUPTIONS[:-1])) if rows else result


def _corruption_of(member: str) -> tuple[str, int]:
    parts = member_parts(member)
    assert parts
    return parts[1:]


def suite_means(plan: Plan, accuracy: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Each model's mean over each suite. `n` counts the photos, not their corrupted copies."""
    for suite, rows in _whole_suites(plan, accuracy).items():
        by_model = rows.groupby("model", sort=False)
        means = by_model[["top1", "top5"]].mean(skipna=False).assign(n=by_model["n"].min())
        whole = digest_of_suite({name: plan.testsets[name].digest for name in plan.suites[suite]})
        yield means.reset_index().assign(testset=suite, testset_digest=whole)


def corruptions_table(plan: Plan, accuracy: pd.DataFrame) -> tuple[pd.DataFrame | None, list[str]]:
    """The table, if a suite is evaluated, and what its reader must know."""
    tables, warnings = [], []
    for suite, rows in _whole_suites(plan, accuracy).items():
        members = [plan.testsets[name] for name in plan.suites[suite]]
        named = [
            (model, suite, *_corruption_of(name), top1)
            for model, name, top1 in rows[["model", "testset", "top1"]].itertuples(index=False)
        ]
        accuracies = pd.DataFrame(named, columns=CORRUPTIONS)
        table = corruption_errors(accuracies, is_imagenet_c=all(map(_has_ce, members)))
        table.insert(1, "suite", suite)
        tables.append(table)
        if table["ce"].notna().any() and (n := rows["n"].min()) < _IMAGENET_C_PHOTOS:
            warnings.append(
                f"{suite}: CE divides the error on {n:,} photos by AlexNet's on all "
                f"{_IMAGENET_C_PHOTOS:,}, so it only estimates the published measure."
            )
    return (pd.concat(tables, ignore_index=True) if tables else None), warnings


def _has_ce(member: TestSet) -> bool:
    """AlexNet's errors hold for ImageNet-C's own files, classes and labels, uncropped."""
    is_as_published = [each.name for each in member.images.transforms] == ["cropped"]
    has_all_classes = len(member.classes) == len(wnids()) and not member.scored_from
    return member.spec.preset == "imagenet-c" and is_as_published and has_all_classes


def _whole_suites(plan: Plan, accuracy: pd.DataFrame) -> Mapping[str, pd.DataFrame]:
    """Each suite's rows, for the models that have all of its members."""
    found = {}
    for suite, members in plan.suites.items():
        rows = accuracy[accuracy["testset"].isin(members)]
        found[suite] = rows[rows["model"].map(rows["model"].value_counts()) == len(members)]
    return {suite: rows for suite, rows in found.items() if len(rows)}
