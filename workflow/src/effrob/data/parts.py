"""Parts of an indexed set: each side of a holdout, and what is left without others' images."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from effrob.data.index_memo import Built, remembered
from effrob.spec.errors import EffrobError, some
from effrob.spec.testsets import TestSet

if TYPE_CHECKING:
    from effrob.data.indexfile import Index

PARTS_VERSION = 1
"""Raise it when the same set and settings would give another part."""


class Others(NamedTuple):
    """Images that a set is to be without."""

    title: str
    key: str
    """Changes whenever the images do."""
    digests: Callable[[], Collection[bytes]]

    @classmethod
    def of(cls, title: str, indexed: TestSet) -> "Others":
        return cls(title, indexed.digest, lambda: _read(indexed).digests)


def side(whole: TestSet, share: float, *, held_out: bool) -> TestSet:
    """The images that `holdout` sets aside, or the rest."""
    seed = whole.spec.seed

    def build() -> Built:
        index = _read(whole)
        aside = held_out_rows(index.labels, index.digests, share, seed)
        _refuse_empty_classes(whole, Counter(index.labels[row] for row in aside), share)
        part = index.take([row for row in range(len(index.ids)) if (row in aside) == held_out])
        return Built(replace(part, captions=()) if held_out else part, [])

    found = _part(whole, ["holdout", share, seed, held_out], build)
    words = (
        f"{'Held out from' if held_out else 'Left for'} training: {sum(found.counts):,} of "
        f"{sum(whole.counts):,} images (holdout: {share:g}, seed: {seed})."
    )
    return found.model_copy(update={"holdout": words})


def held_out_rows(
    labels: Sequence[int], digests: Sequence[bytes], share: float, seed: int
) -> set[int]:
    """About `share` of each class. Identical images go together, even under different labels.

    The lot is a hash of the content, so names, order and the release of effrob cannot move it.
    """
    copies = defaultdict(list)
    for row, content in enumerate(digests):
        copies[content].append(row)
    wanted = {label: int(share * count + 0.5) for label, count in Counter(labels).items()}
    taken: Counter[int] = Counter()
    aside: set[int] = set()
    for content in sorted(copies, key=lambda key: hashlib.sha256(b"%d:%b" % (seed, key)).digest()):
        adds = Counter(labels[row] for row in copies[content])
        # A class's first pick may overshoot, or a class made of copies would get nothing.
        if all(wanted[c] - taken[c] >= (n if taken[c] else 1) for c, n in adds.items()):
            taken += adds
            aside.update(copies[content])
    return aside


def without(whole: TestSet, others: Sequence[Others]) -> TestSet:
    """The set less its images that are identical to one of the others'."""

    def build() -> Built:
        index = _read(whole)
        rows, notes = list(range(len(index.ids))), []
        for other in others:
            theirs = set(other.digests())
            kept = [row for row in rows if index.digests[row] not in theirs]
            if not kept:
                raise EffrobError(
                    f"Every image is also in {other.title}, so none is left. "
                    "Check `path`, `without` and `holdout`."
                )
            if gone := len(rows) - len(kept):
                notes.append(f"Left out: {gone:,} images that are also in {other.title}.")
            rows = kept
        return Built(index.take(rows), notes)

    key = ["without", [(other.title, other.key) for other in others]]
    return _part(whole, key, build) if others else whole


def _part(whole: TestSet, key: object, build: Callable[[], Built]) -> TestSet:
    folder = whole.index.parent
    key = [PARTS_VERSION, whole.index.name, whole.digest, key]
    found = remembered(folder, key, None, whole.classes, build)
    return whole.model_copy(
        update={
            "index": folder / found.index,
            "digest": found.digest,
            "counts": found.counts,
            "notes": whole.notes + found.notes,
        }
    )


def _refuse_empty_classes(whole: TestSet, aside: Counter[int], share: float) -> None:
    sizes = {label: count for label, count in enumerate(whole.counts) if count}
    for purpose, change, emptied in (
        ("test", "Raise", [label for label in sizes if not aside[label]]),
        ("train", "Lower", [label for label in sizes if aside[label] == sizes[label]]),
    ):
        if emptied:
            named = (f"{whole.classes[label].name} (of {sizes[label]:,})" for label in emptied)
            raise EffrobError(
                f"holdout: {share:g} leaves no image to {purpose} on in {some(named)}. {change} "
                "it, add distinct images, or leave those classes out with `exclude:`."
            )


def _read(indexed: TestSet) -> "Index":
    from effrob.data.indexfile import read_index

    return read_index(indexed.index)
