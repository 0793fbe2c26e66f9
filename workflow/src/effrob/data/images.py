"""Reading an indexed test set."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from effrob.data.decode import content_digest, decode
from effrob.data.formats.content import fetch
from effrob.data.formats.listing import Load
from effrob.data.indexfile import read_columns, read_index
from effrob.spec.errors import EffrobError
from effrob.spec.files import require
from effrob.spec.testsets import TestSet


def read_labels(testset: TestSet) -> tuple[list[str], NDArray[np.int32]]:
    """The images' ids and labels, in the index's order."""
    table = read_columns(testset.index, ["id", "label"])
    return table["id"].to_pylist(), np.array(table["label"].to_pylist(), dtype=np.int32)


def open_images(testset: TestSet) -> Iterator[tuple[int, Callable[[], Image.Image]]]:
    """Each index row once, in storage order, with a function that gives its image.

    Any thread may call that function, even after the iterator has ended.
    """
    path = testset.spec.path.expanduser().absolute()
    require(path)
    index = read_index(testset.index, path)

    def image(row: int, load: Load) -> Image.Image:
        payload = load()
        if content_digest(payload) != index.digests[row]:
            raise EffrobError(
                f"{index.places[row]} has changed since the run was planned. "
                "Run again, to index the test set as it is now."
            )
        return decode(payload, index.places[row], index.border)

    for row, load in fetch(index.places):
        yield row, partial(image, row, load)
