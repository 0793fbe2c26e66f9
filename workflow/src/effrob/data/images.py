"""Reading an indexed set."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from effrob.data.decode import content_digest, decode
from effrob.data.formats.detect import fetch
from effrob.data.formats.listing import Load, Payload, Place
from effrob.data.indexfile import Index, read_index
from effrob.data.threads import attempt_all
from effrob.data.transforms import apply_transforms
from effrob.spec.errors import EffrobError
from effrob.spec.files import require
from effrob.spec.testsets import TestSet


def read_labels(testset: TestSet) -> tuple[list[str], NDArray[np.int32]]:
    """The images' ids and labels, in the index's order."""
    index = read_index(testset.index)
    return list(index.ids), np.array(index.labels, dtype=np.int32)


def photo_ids(testset: TestSet) -> list[str]:
    """For each image, its photo's id in the set `photos_of`. Without one, the image's own id."""
    return list(read_index(testset.photos or testset.index).ids)


def image_order(testset: TestSet) -> NDArray[np.int64]:
    """The index row of each record in a cache. Content decides it, so no name or label moves it."""
    return np.argsort(np.array(read_index(testset.index).digests, "S16"), kind="stable")


def open_images(
    testset: TestSet, rows: Iterable[int] | None = None
) -> Iterator[tuple[int, Callable[[], Image.Image]]]:
    """Each of `rows` (by default all) in storage order, with a function that gives its image.

    Any thread may call that function, even after the iterator has ended.
    """
    index, places = locate(testset)

    def image(row: int, load: Load) -> Image.Image:
        stored = decode(load(), places[row])
        return apply_transforms(testset.images.transforms, stored, index.digests[row])

    wanted = range(len(places)) if rows is None else sorted(rows)
    for row, load in open_contents(index, places, wanted):
        yield row, partial(image, row, load)


def locate(testset: TestSet) -> tuple[Index, list[Place]]:
    """The index, and where each of its images is now."""
    path = testset.spec.path.expanduser().absolute()
    if not testset.spec.images:
        raise EffrobError(f"{path} holds labels alone. Give the test set its images as `path`.")
    require(path)
    index = read_index(testset.index)
    return index, index.places_under(path)


def open_contents(
    index: Index, places: Sequence[Place], rows: Sequence[int]
) -> Iterator[tuple[int, Load]]:
    """Each of `rows` in storage order, with a loader that refuses an image that has changed."""

    def unchanged(row: int, load: Load) -> Payload:
        payload = load()
        if content_digest(payload) != index.digests[row]:
            raise EffrobError(
                f"{places[row]} has changed since the run was planned. "
                "Run again, to index the set as it is now."
            )
        return payload

    for position, load in fetch([places[row] for row in rows]):
        yield rows[position], partial(unchanged, rows[position], load)


def decode_problems(testset: TestSet) -> list[str]:
    """A message for each image that cannot be decoded."""
    problems = []
    title = f"Decoding {testset.spec.path.name}"
    sizes = ((row, lambda image=image: image().size) for row, image in open_images(testset))
    try:
        for _, outcome in attempt_all(sizes, sum(testset.counts), title):
            if isinstance(outcome, EffrobError):
                problems.append(str(outcome))
    except EffrobError as error:
        problems.append(str(error))
    return problems
