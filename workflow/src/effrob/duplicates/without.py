"""Which of a set's images `without_near_duplicates` leaves out."""

from effrob.data.indexfile import read_index
from effrob.data.without import Others
from effrob.spec.duplicates import search_key
from effrob.spec.errors import EffrobError
from effrob.spec.pool import usable_cores
from effrob.spec.testsets import TestSet


def near_duplicates_in(
    title: str, own: TestSet, other: TestSet, *, is_training: bool, other_is_training: bool
) -> Others:
    """It searches from each test set's side, as the workflow does, which then finds no more."""
    if not (other.spec.images and other.counts):
        raise EffrobError(
            f"without_near_duplicates: {title} has no images here, or has yet to be labelled. "
            "Give it a `path`, or run once without this setting."
        )

    def digests() -> list[bytes]:
        from effrob.duplicates.search import Searcher
        from effrob.duplicates.stored import miniatures_of

        cores, rows = usable_cores(), []
        (ours, images), (_, others) = miniatures_of(own, cores), miniatures_of(other, cores)
        if not is_training:
            rows += [match.row for match in Searcher(others, cores).best(images)]
        if is_training or not other_is_training:
            rows += Searcher(images, cores).take_copies(others)
        return [*ours[rows].tolist(), *read_index(other.index).digests]

    key = f"{search_key(own.images, other.images)} {is_training} {other_is_training}"
    return Others(f"{title}, as near-duplicates or identical files", key, digests)
