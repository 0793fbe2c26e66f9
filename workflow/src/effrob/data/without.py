"""What is left of a set without the images that other sets have too."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from effrob.data.index_memo import Built, derived
from effrob.data.indexfile import Index, read_index
from effrob.spec.errors import EffrobError
from effrob.spec.testsets import TestSet


class Others(NamedTuple):
    """Another set's images, to be left out of this one."""

    title: str
    key: str
    """Changes whenever the images do."""
    digests: Callable[[], Collection[bytes]]

    @classmethod
    def of(cls, title: str, indexed: TestSet) -> "Others":
        return cls(title, indexed.images.content, lambda: read_index(indexed.index).digests)


def without(whole: TestSet, others: Sequence[Others]) -> TestSet:
    """The set less its images that are identical to one of the others'."""

    def build(index: Index) -> Built:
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
    return derived(whole, key, build) if others else whole
