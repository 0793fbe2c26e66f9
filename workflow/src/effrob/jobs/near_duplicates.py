"""What the search found, as a table, and a study again without those images."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from effrob.analysis.near_duplicates import confirmed, on_images
from effrob.analysis.readings import EVALUATED
from effrob.analysis.results import StudyResult
from effrob.analysis.scored import Scored, pooled
from effrob.data.images import photo_ids, read_labels
from effrob.jobs.study_images import Comparisons, StudyImages
from effrob.planning.leaks import Leak, find_leaks, search_notes
from effrob.planning.searches import Sets, read_found
from effrob.spec.errors import EffrobError
from effrob.spec.plan import Plan

COLUMNS = ["testset", "id", "other_set", "other_id", "score", "in_training", "identical"]
NEGLIGIBLE_SHARE = 0.005
"""Leaving out this share of the images moves no accuracy by over half a point."""


def leaks_of(plan: Plan, testsets: Sets) -> list[Leak]:
    """`testsets` are a study's or the tables', with their counts."""
    found, sets = read_found(plan.searches, plan.testsets), {**plan.testsets, **testsets}
    return find_leaks(plan.searches.among(testsets), found, plan.trainsets, sets)


def pairs_table(leaks: Sequence[Leak]) -> pd.DataFrame:
    """A pair of two test images has a row for each."""
    rows = []
    for leak in leaks:
        name, other, in_training = leak.search[:3]
        rows += [(name, own, other, to, s, in_training, same) for own, to, s, same in leak.copies]
        if not in_training:
            closest = {c.other_id: c for c in sorted(leak.copies, key=lambda copy: copy.score)}
            rows += [
                (other, to, name, own, s, False, same) for own, to, s, same in closest.values()
            ]
    return pd.DataFrame(sorted(rows), columns=COLUMNS)


def checked_without_copies(
    result: StudyResult,
    leaks: Sequence[Leak],
    plan: Plan,
    images: StudyImages,
    analyse: Callable[[Comparisons], StudyResult],
) -> StudyResult:
    """Analyse the study again without the test images that a training set has copies of."""
    result = replace(result, notes=(*result.notes, *search_notes(leaks)))
    copied: dict[str, set[str]] = defaultdict(set)
    for leak in leaks:
        if leak.search.in_training and leak.copies:
            copied[leak.search.testset].update(copy.id for copy in leak.copies)
    counts = pd.DataFrame(
        [(*leak.search[:3], len(leak.copies), leak.n) for leak in leaks if leak.copies],
        columns=["testset", "other_set", "in_training", "n_copied", "n"],
    )
    if len(counts):
        result = replace(result, tables=result.tables | {"near_duplicates": counts})
    if not copied:
        return result
    largest = max(len(leak.copies) / leak.n for leak in leaks if leak.search.in_training)

    @cache
    def is_kept(name: str) -> NDArray[np.bool_]:
        testset, photos = images.testsets[name], copied[plan.searches.sources.get(name, name)]
        names = zip(read_labels(testset)[0], photo_ids(testset), strict=True)
        return np.array([own not in copied[name] and photo not in photos for own, photo in names])

    def remaining(ood: str, name: str) -> Scored:
        whole, parts = images.comparisons[ood][name], []
        for part, scored in images.parts(ood, name).items():
            if not (kept := is_kept(part)[images.rows(ood, part)[0]]).any():
                raise EffrobError(f"Every image of {part} has a copy in a training set.")
            parts.append(on_images(scored, kept))
        return pooled(parts, whole.digest) if whole.members else parts[0]

    try:
        if largest > NEGLIGIBLE_SHARE and (result.accuracy["source"] != EVALUATED).any():
            raise EffrobError(
                "Accuracies from tables and saved fits cover all images. Evaluate those models "
                "here, or leave the copies out of the training set and train again."
            )
        again = analyse(
            {ood: {t: remaining(ood, t) for t in sets} for ood, sets in images.comparisons.items()}
        )
    except EffrobError as error:
        warning = (
            f"The study cannot be repeated without near-duplicates, so it has no verdicts. {error}"
        )
        return confirmed(replace(result, warnings=(warning, *result.warnings)), None)
    note = (
        "The study was repeated without the test images that have a near-duplicate in a training "
        "set, and a verdict stands only if both agree. The numbers are those on all images."
    )
    if result.spec.fit or result.spec.tables:
        note += " In the repeat, accuracies from tables and saved fits still cover all images."
    return confirmed(replace(result, notes=(*result.notes, note)), again)
