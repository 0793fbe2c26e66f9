"""Copies of images in two sets, where an accuracy or a fit takes the sets to be apart.

This reads whole indexes, so `effrob check` and the jobs that write warnings call it, not planning.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from effrob.data.indexfile import NO_IMAGE, read_index
from effrob.planning.searches import TOO_MANY, Sets
from effrob.spec.duplicates import Found, Search, Searches
from effrob.spec.errors import some

_EXAMPLES = 3


class Copy(NamedTuple):
    id: str
    other_id: str
    score: float
    is_identical: bool


@dataclass(frozen=True)
class Leak:
    """What one search found, which may be nothing."""

    search: Search
    n: int
    """The test set's images."""
    copies: list[Copy]
    """The closest one of each test image that has any."""
    skipped: str
    """Why only identical files were looked for, if so."""


def find_leaks(searches: Searches, found: Found, trainsets: Sets, testsets: Sets) -> list[Leak]:
    @lru_cache(maxsize=8)  # a suite can have 75 large members
    def tested(name: str) -> list[tuple[bytes, str]]:
        index = read_index(testsets[name].index)
        return list(zip(index.digests, index.ids, strict=True))

    @lru_cache(maxsize=1)  # the searches in one set follow each other
    def first_ids(name: str, in_training: bool) -> dict[bytes, str]:
        index = read_index((trainsets if in_training else testsets)[name].index)
        return dict(zip(reversed(index.digests), reversed(index.ids), strict=True))

    def leak(search: Search) -> Leak:
        ours, theirs = tested(search.testset), first_ids(search.other, search.in_training)
        matches = () if search.skipped else found.get(search.key, ())
        near = {bytes.fromhex(own): (bytes.fromhex(other), score) for own, other, score in matches}
        near |= {own: (own, 1.0) for own, _ in ours if own in theirs and own != NO_IMAGE}
        copies = [
            Copy(name, theirs[other], score, own == other)
            for own, name in ours
            if own in near
            for other, score in [near[own]]
        ]
        waits = "`effrob run` has yet to search for near-duplicates" * (search.key not in found)
        return Leak(search, len(ours), copies, search.skipped or waits)

    def is_labelled(search: Search) -> bool:
        names = [search.testset] if search.in_training else [search.testset, search.other]
        return all(name in testsets and testsets[name].counts for name in names)

    return list(map(leak, filter(is_labelled, searches.each)))


def leak_warnings(leaks: Iterable[Leak]) -> list[str]:
    """One for each pair of sets with copies, and for each training set too large to search."""
    warnings, unsearched = [], dict[str, None]()
    for leak in leaks:
        if leak.copies:
            warnings.append(_warning(leak))
        elif leak.skipped.startswith(TOO_MANY):
            unsearched[f"{leak.search.other}: {_only_identical(leak.skipped)}"] = None
    return [*warnings, *unsearched]


def search_notes(leaks: Iterable[Leak]) -> Iterator[str]:
    """How each training set was searched, for a study's notes and methods."""
    by_obstacle: dict[str, dict[str, None]] = defaultdict(dict)
    for leak in leaks:
        if leak.search.in_training and not leak.skipped.startswith(TOO_MANY):
            by_obstacle[leak.skipped][leak.search.testset] = None
    for skipped, names in by_obstacle.items():
        how = f". {_only_identical(skipped)}" if skipped else ", by a perceptual hash."
        yield f"The training sets were searched for copies of the images of {some(names)}{how}"


def _warning(leak: Leak) -> str:
    name, other, in_training = leak.search[:3]
    near = [f"{c.id} ≈ {c.other_id}" for c in leak.copies if not c.is_identical]
    same = [f"{c.id} = {c.other_id}" for c in leak.copies if c.is_identical]
    where = f"the {'training' if in_training else 'test'} set {other}"
    is_one = len(leak.copies) == 1
    if near:
        key = "without_near_duplicates"
        examples = some(near, _EXAMPLES) + f"; {len(same):,} identical" * bool(same)
        what = f"{'has a near-duplicate' if is_one else 'have near-duplicates'} in {where}"
    else:
        key, examples = "without", f"identical: {some(same, _EXAMPLES)}"
        what = f"{'is' if is_one else 'are'} also in {where}"
    if in_training:
        effect = f"That inflates the accuracy of the models trained on {other}."
        remedy = f"give the training set `{key}: [{name}]`"
        remedy += f", or the test set `{key}: [{other}]`" * (name != other or not near)
    else:
        effect = "That makes the two accuracies look more closely related than they are."
        remedy = f"give {name} `{key}: [{other}]`, or {other} `{key}: [{name}]`"
    return (
        f"{name}: {len(leak.copies):,} of its {leak.n:,} images {what} ({examples}). {effect} "
        f"To leave them out, {remedy}. {_only_identical(leak.skipped) * bool(leak.skipped)}"
    ).rstrip()


def _only_identical(skipped: str) -> str:
    return f"Only identical files were looked for, because {skipped}."
