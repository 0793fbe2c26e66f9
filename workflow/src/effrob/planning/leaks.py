"""Identical images in two sets, where an accuracy or a fit takes the sets to be apart.

This reads whole indexes, so `effrob check` and the jobs that write warnings call it, not planning.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations

from effrob.data.indexfile import NO_IMAGE, read_index
from effrob.spec.corruptions import suites_among
from effrob.spec.errors import some
from effrob.spec.plan import PlannedStudy
from effrob.spec.testsets import TestSet

_EXAMPLES = 3

_Images = list[tuple[bytes, str]]
"""Each image's digest and id."""


def leak_warnings(
    trainsets: Mapping[str, TestSet],
    testsets: Mapping[str, TestSet],
    studies: Iterable[PlannedStudy],
) -> list[str]:
    """For each training set and test set, and for the test sets that one study compares.

    With no study, any two test sets may be compared later. Sets that `from` joins are meant to
    share their photos, and a suite's first member stands for the rest.
    """
    groups = [study.testsets for study in studies] or [list(testsets)]
    rest = {name for members in suites_among(testsets).values() for name in members[1:]}
    tested = {n: _images(each) for n, each in testsets.items() if each.counts and n not in rest}
    roots = {name: testsets[name].photos_of or name for name in tested}
    return [*_trained_on(trainsets, tested), *_tested_twice(groups, tested, roots)]


def _trained_on(trainsets: Mapping[str, TestSet], tested: Mapping[str, _Images]) -> Iterator[str]:
    for other, trainset in trainsets.items() if tested else ():
        theirs = _first_ids(_images(trainset))
        for name, images in tested.items():
            if shared := _shared(images, theirs, f"the training set {other}"):
                yield (
                    f"{name}: {shared} That flatters the models trained on {other}. To leave them "
                    f"out, give the training set `without: [{name}]`, or the test set "
                    f"`without: [{other}]`."
                )


def _tested_twice(
    groups: Sequence[Sequence[str]], tested: Mapping[str, _Images], roots: Mapping[str, str]
) -> Iterator[str]:
    for other, name in combinations(tested, 2):
        is_compared = any(name in group and other in group for group in groups)
        if (
            is_compared
            and roots[name] != roots[other]
            and (
                shared := _shared(tested[name], _first_ids(tested[other]), f"the test set {other}")
            )
        ):
            yield (
                f"{name}: {shared} That ties the two accuracies together. To leave them out, "
                f"give {name} `without: [{other}]`, or {other} `without: [{name}]`."
            )


def _shared(images: _Images, theirs: Mapping[bytes, str], title: str) -> str:
    twins = [f"{own} = {theirs[content]}" for content, own in images if content in theirs]
    if not twins:
        return ""
    return (
        f"{len(twins):,} of its {len(images):,} images {'is' if len(twins) == 1 else 'are'} also "
        f"in {title} (identical: {some(twins, _EXAMPLES)})."
    )


def _images(indexed: TestSet) -> _Images:
    index = read_index(indexed.index)
    return [image for image in zip(index.digests, index.ids, strict=True) if image[0] != NO_IMAGE]


def _first_ids(images: _Images) -> dict[bytes, str]:
    return dict(reversed(images))
