"""Slices of a test set: the images that have the same values in some columns of its label table.

They are kept in an index of their own, as its captions, so that no shard depends on them.
"""

import numpy as np
from numpy.typing import NDArray

from effrob.data.formats.detect import list_images
from effrob.data.formats.listing import Place, Source
from effrob.data.index_memo import Built, signatures
from effrob.data.indexfile import NO_IMAGE, Index, read_index
from effrob.spec.errors import EffrobError, some
from effrob.spec.testsets import TestSet


def build_slices(source: Source, kept: Index) -> Built:
    listing = list_images(source)
    slice_of = {entry.id: entry.caption for entry in listing.entries}
    if lacking := [name for name in kept.ids if not slice_of.get(name)]:
        raise EffrobError(
            f"`slices` needs a value of {some(source.spec.slices)} for each image, and "
            f"{len(lacking):,} have none ({some(lacking, 3)}). Fill in the table of labels, or "
            "name it as `labels`."
        )
    watched = signatures(str(file.absolute()) for file in listing.watched)
    return Built(slices_index(kept, [slice_of[name] for name in kept.ids]), watched=watched)


def slices_index(images: Index, slices: list[str]) -> Index:
    n = len(slices)
    return Index(images.ids, [0] * n, [NO_IMAGE] * n, [Place("none", "")] * n, 0, slices)


def slices_by_id(testset: TestSet) -> dict[str, str]:
    """Each image's slice. This may include images that a holdout or a sample left out."""
    assert testset.slices
    index = read_index(testset.slices)
    return dict(zip(index.ids, index.captions, strict=True))


def read_slices(testset: TestSet) -> tuple[list[str], NDArray[np.int32]]:
    """The slices' names, and each image's place among them."""
    slice_of = slices_by_id(testset)
    own = [slice_of[name] for name in read_index(testset.index).ids]
    names, numbers = np.unique(own, return_inverse=True)
    return names.tolist(), numbers.astype(np.int32)
