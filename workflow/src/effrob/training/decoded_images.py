"""One model's images, decoded once into a temporary file and read back in shuffled batches."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import count

import numpy as np

from effrob.data.feed import Pixels, decode
from effrob.spec.errors import EffrobError
from effrob.spec.preprocessing import Geometry
from effrob.training.draws import Numbers, generator
from effrob.training.lists import Drawn


@dataclass(frozen=True)
class Pool:
    file: int
    shape: tuple[int, int, int]
    targets: Numbers

    def read(self, positions: Numbers) -> tuple[Pixels, Numbers]:
        pixels = np.empty((len(positions), *self.shape), np.uint8)
        for image, position in zip(pixels, positions.tolist(), strict=True):
            os.preadv(self.file, [image.data], position * image.nbytes)
        return pixels, self.targets[positions]


@contextmanager
def decoded(draws: Sequence[Drawn], geometry: Geometry, threads: int) -> Iterator[Pool]:
    shape = (*geometry.size, geometry.channels)
    size = int(np.prod(shape))
    targets = np.concatenate([drawn.targets for drawn in draws])
    _require_room(len(targets), size)
    with tempfile.TemporaryFile() as file:
        start = 0
        for drawn in draws:
            position = {row: start + i for i, row in enumerate(drawn.rows.tolist())}
            with closing(decode(drawn.trainset, list(position), [geometry], threads)) as images:
                for row, (pixels,) in images:
                    file.seek(position[row] * size)
                    file.write(pixels.tobytes())
            start += len(position)
        file.flush()
        yield Pool(file.fileno(), shape, targets)


def batches(n_images: int, size: int, key: str, start: int) -> Iterator[Numbers]:
    """From step `start` on. Shuffled epochs run into each other, so every batch is full."""
    first, skipped = divmod(start * size, n_images)
    waiting = np.empty(0, np.int64)
    for epoch in count(first):
        order = generator(key, epoch).permutation(n_images)
        waiting = np.append(waiting, order[skipped:] if epoch == first else order)
        while len(waiting) >= size:
            yield waiting[:size]
            waiting = waiting[size:]


def _require_room(n_images: int, size: int) -> None:
    folder = tempfile.gettempdir()
    if (free := shutil.disk_usage(folder).free) < n_images * size:
        raise EffrobError(
            f"The {n_images:,} resized images take {n_images * size / 1e9:.1f} GB, and {folder} "
            f"has {free / 1e9:.1f} GB free. Set TMPDIR to a larger disk, or lower `image_size`."
        )
