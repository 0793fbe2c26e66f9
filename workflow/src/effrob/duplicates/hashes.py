"""The perceptual hash: an image in grey at 32×32 px, and the lowest frequencies of its DCT.

These are pHash's steps, but the coefficients keep their sizes. Their signs alone are mostly noise
for a symmetric object on a plain background.
"""

from functools import cache
from itertools import product

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import fft

from effrob.spec.duplicates import SIDE

Miniatures = NDArray[np.uint8]
"""Of shape (image, SIDE, SIDE). All zero for an image that is not to be compared."""
Floats = NDArray[np.float32]

PIXELS = ((np.arange(SIDE) + 0.5) / SIDE - 0.5).astype(np.float32)
"""The centres of a row's pixels. An image reaches from -0.5 to 0.5 on each axis."""
_FREQUENCIES = 6
_HASHED_SHARE = 0.8
"""Of each side, about the centre: what a light crop leaves alone."""
_CUT_STEP, _MOST_STEPS = 0.065, 3
_BLUR = 0.7 / SIDE
_FAINTEST_DETAIL, _FEWEST_DETAILS = 6, 40


def miniature(image: Image.Image) -> Miniatures:
    """Zeros for an image that is too small or too plain to tell from others of its kind."""
    small = np.asarray(image.convert("L").resize((SIDE, SIDE), Image.Resampling.BICUBIC))
    across, down = (np.diff(small.astype(int), 2, axis) for axis in (1, 0))
    details = np.abs(across[1:-1]) + np.abs(down[:, 1:-1]) >= _FAINTEST_DETAIL
    is_telling = min(image.size) >= SIDE and details.sum() >= _FEWEST_DETAILS
    return small if is_telling else np.zeros_like(small)


def sampler(points: Floats, zoom: Floats | float = 1) -> Floats:
    """Weights of shape (..., point, pixel) that read a slightly blurred row at these points."""
    distances = (points.clip(-0.5, 0.5)[..., None] - PIXELS) / (np.float32(_BLUR) * zoom)
    weights = np.exp(-0.5 * np.minimum(distances**2, 40))  # smaller floats are slow to multiply
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


@cache
def framings() -> Floats:
    """Where a copy may lie in an image, as (framing, axis, [centre, size]). The first is all of it.

    They are crops, the frames that it may itself be a crop of, and the mirror images of both.
    """
    steps = range(_MOST_STEPS + 1)
    cuts = _CUT_STEP * np.array([c for c in product(steps, repeat=4) if sum(c) <= _MOST_STEPS])
    cuts = cuts.reshape(-1, 2, 2)
    centres, sizes = (cuts[..., 0] - cuts[..., 1]) / 2, 1 - cuts.sum(axis=2)
    crops, frames = np.stack([centres, sizes], -1), np.stack([-centres / sizes, 1 / sizes], -1)
    plain = np.concatenate([crops, frames[1:]])
    return np.concatenate([plain, plain * [[1, 1], [1, -1]]]).astype(np.float32)


def hashes(images: Miniatures, count: int = 1) -> Floats:
    """Unit vectors of shape (image, framing, coefficient), for the first `count` framings."""
    pixels = images.reshape(len(images), SIDE * SIDE).astype(np.float32)
    found = (pixels @ _projection(count)).reshape(len(images), count, _FREQUENCIES**2 - 1)
    return np.asarray(found / np.maximum(np.linalg.norm(found, axis=2, keepdims=True), 1e-6))


@cache
def _projection(count: int) -> Floats:
    """Cropping and the DCT are both linear, so one matrix does them for every framing."""
    centres, sizes = np.moveaxis(framings()[:count, :, :, None], 2, 0)
    windows = sampler(centres + sizes * _HASHED_SHARE * PIXELS)
    waves = fft.dct(windows, axis=2, norm="ortho")[:, :, :_FREQUENCIES]
    # Photos are weaker at higher frequencies. Raising those lets each coefficient count.
    weights = np.hypot(*np.indices((_FREQUENCIES, _FREQUENCIES), np.float32))
    matrix = np.einsum("fuy,fvx,uv->yxfuv", waves[:, 0], waves[:, 1], weights)
    return np.ascontiguousarray(matrix.reshape(SIDE * SIDE, count, -1)[..., 1:]).reshape(
        SIDE**2, -1
    )
