"""Seeded JPEGs that cost as much to decode as photos do, for measuring without any data."""

import io
from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image

PHOTO = (500, 375)


def photo(seed: list[int], size: tuple[int, int] = PHOTO) -> bytes:
    """Coloured blobs under grain. At the default size it takes about 100 kB, as ImageNet's do."""
    random = np.random.default_rng(seed)
    width, height = (side + int(random.integers(-side // 12, side // 12)) for side in size)
    if random.random() < 0.25:
        width, height = height, width
    blobs = random.integers(256, size=(*random.integers(2, 12, size=2), 3), dtype=np.uint8)
    pixels = np.asarray(Image.fromarray(blobs).resize((width, height), Image.Resampling.BILINEAR))
    grainy = (pixels + _grain()[:height, :width]).clip(0, 255).astype(np.uint8)
    file = io.BytesIO()
    Image.fromarray(grainy).save(file, "JPEG", quality=94)
    return file.getvalue()


@cache
def _grain() -> NDArray[np.int16]:
    return np.random.default_rng(0).normal(0, 12, (600, 600, 3)).astype(np.int16)
