"""Whether the accuracies under one test set's name were measured on the same images."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from effrob.analysis.comparison import Comparison
from effrob.analysis.readings import SAVED_FIT, Remarks
from effrob.analysis.saved import SavedFit
from effrob.analysis.sources import Sources
from effrob.spec.errors import EffrobError, some


class Measured(NamedTuple):
    """What is known of the images behind an accuracy in the comparison with `ood`."""

    ood: str
    testset: str
    n: int | None
    digest: str


def check_same_images(
    comparisons: Sequence[Comparison], sources: Sources, remarks: Remarks
) -> None:
    _refuse_other_members(comparisons)
    measured: dict[Measured, None] = {}
    origins: dict[str, dict[str, str]] = defaultdict(dict)
    for comparison in comparisons:
        for row in comparison.readings:
            for testset, one in zip(comparison.testsets, row, strict=True):
                if one.source == SAVED_FIT:
                    continue
                if images := _images(one.digest):
                    origins[testset].setdefault(images, one.source)
                # Other classes have other images too, and a warning of their own.
                n = None if one.classes == "other" else one.n
                measured[Measured(comparison.ood, testset, n, one.digest)] = None
    if mixed := [testset for testset, digests in origins.items() if len(digests) > 1]:
        where = sorted({source for testset in mixed for source in origins[testset].values()})
        remarks.warn(
            f"The models were not all tested on the same images and labels for {some(mixed)}: "
            f"the accuracies ({some(where)}) differ in `testset_digest`. Differences between "
            "these models may come from the test set. Evaluate them all on one copy of it."
        )
    if (saved := sources.saved) and (path := sources.spec.fit):
        if warning := other_images_warning(saved, path, measured):
            remarks.warn(warning)
        unchecked = (
            one.testset
            for one in measured
            if not (_images(one.digest) and _saved_images(saved, one))
        )
        if names := list(dict.fromkeys(unchecked)):
            remarks.note(
                f"It cannot be checked that the new models and the saved fit {path.name} were "
                f"tested on the same images for {some(names)}. Only the classes and the numbers of "
                "images were compared, where both are known."
            )


def other_images_warning(saved: SavedFit, path: Path, measured: Iterable[Measured]) -> str:
    """One warning for all the test sets that are known not to be the fit's, or none."""
    found: dict[str, str] = {}
    for one in measured:
        sizes = saved.sizes(one.ood, one.testset)
        ours, theirs = _images(one.digest), _saved_images(saved, one)
        if one.n and sizes and one.n not in sizes:
            difference = f"has {one.n:,} images here and {max(sizes):,} in the fit"
        elif ours and theirs and ours != theirs:
            difference = "differs in its images, labels, slices or file names"
        else:
            continue
        found.setdefault(one.testset, f"{one.testset} {difference}")
    if not found:
        return ""
    return (
        f"The saved fit {path.name} was made on other test sets: {'; '.join(found.values())}. "
        "A gain or loss may then come from the test set and not from the model. Use the images "
        "and labels that the fit was made on, or fit the baseline again on yours."
    )


def _refuse_other_members(comparisons: Sequence[Comparison]) -> None:
    for comparison in comparisons:
        for column, suite in enumerate(comparison.testsets):
            readings = (row[column] for row in comparison.readings)
            sources = {one.digest.rpartition("/")[0]: one.source for one in readings}
            said = [
                "{} corruptions × {} severities ({})".format(*re.split("[x-]", key)[:2], source)
                for key, source in sources.items()
                if re.fullmatch(r"\d+x\d+-\w+", key)
            ]
            if len(said) > 1:
                raise EffrobError(
                    f"The accuracies on the suite {suite} are means over different corruptions or "
                    f"severities: {some(said)}. Give every model the same ones, spelled alike."
                )


def _images(digest: str) -> str:
    """Without the part of a suite's digest that says which members it has."""
    return digest.rpartition("/")[2]


def _saved_images(saved: SavedFit, one: Measured) -> str:
    return _images(saved.comparisons[one.ood].digests.get(one.testset, ""))
