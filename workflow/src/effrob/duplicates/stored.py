"""Each set's miniatures on disk, from which its hashes follow. An image is decoded only once."""

import sys
import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from effrob.data.decode import decode
from effrob.data.feed import Rows
from effrob.data.formats.listing import Load
from effrob.data.images import locate, open_contents
from effrob.data.indexfile import read_index
from effrob.data.passes import Consumer, run_pass
from effrob.data.transforms import apply_transforms
from effrob.duplicates.hashes import Miniatures, miniature
from effrob.spec.collecting import batched
from effrob.spec.duplicates import SIDE, hashes_path
from effrob.spec.errors import EffrobError
from effrob.spec.files import atomic
from effrob.spec.testsets import TestSet

Digests = NDArray[np.void]
_BATCH = 16
_DAMAGE = (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile)


def miniatures_of(testset: TestSet, threads: int) -> tuple[Digests, Miniatures]:
    """The digests of the set's distinct images, and their miniatures."""
    listed = np.frombuffer(b"".join(read_index(testset.index).digests), "V16")
    digests, rows = np.unique(listed, return_index=True)
    path = hashes_path(testset.images)
    with suppress(*_DAMAGE):
        return digests, read_miniatures(path)
    images, lacking = np.zeros((len(digests), SIDE, SIDE), np.uint8), np.ones(len(digests), bool)
    # A holdout, `without` or one new image makes another set, mostly of images already hashed.
    for other in path.parent.glob(f"{path.name.partition('.')[0]}.*.npz"):
        with suppress(*_DAMAGE), np.load(other) as stored:
            theirs = stored["digests"]
            places = np.searchsorted(theirs, digests).clip(max=len(theirs) - 1)
            if len(shared := np.flatnonzero(lacking & (theirs[places] == digests))):
                known = stored["miniatures"]
                for part in np.array_split(shared, 100):  # in parts, to spare a third copy
                    images[part], lacking[part] = known[places[part]], False

    def collect(done: Rows, made: Miniatures) -> None:
        images[np.searchsorted(digests, listed[done])] = made

    if lacking.any():
        print(f"Hashing {lacking.sum():,} images of {testset.spec.path}.", file=sys.stderr)
        _hash(testset, sorted(rows[lacking].tolist()), collect, threads)
    write_miniatures(path, digests, images)
    return digests, images


def read_miniatures(path: Path) -> Miniatures:
    """The zip format's checksum catches damage."""
    with np.load(path) as stored:
        return np.asarray(stored["miniatures"])


def write_miniatures(path: Path, digests: Digests, images: Miniatures) -> None:
    with atomic(path) as scratch, scratch.open("wb") as file:
        np.savez(file, digests=digests, miniatures=images)


def _hash(
    testset: TestSet, rows: Sequence[int], collect: Callable[[Rows, Miniatures], None], threads: int
) -> None:
    index, places = locate(testset)

    def one(row: int, load: Load) -> Miniatures:
        content = load()
        try:
            image = decode(content, places[row])
        except EffrobError as error:  # no model may ever read this one, so it must not stop a run
            print(f"Not compared: {error}", file=sys.stderr)
            return np.zeros((SIDE, SIDE), np.uint8)
        return miniature(apply_transforms(testset.images.transforms, image, index.digests[row]))

    def compute(batch: list[tuple[int, Load]]) -> Miniatures:
        return np.stack([one(*image) for image in batch])

    batches = batched(open_contents(index, places, rows), _BATCH)
    numbered = ((np.array([row for row, _ in batch]), batch) for batch in batches)
    run_pass(numbered, [Consumer(compute, collect)], threads)
