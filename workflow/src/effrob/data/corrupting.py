"""Corrupting an image as it is read, with the optional package imagecorruptions-imaug."""

import hashlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import numpy as np
from PIL import Image

from effrob.data.geometry import to_pixels
from effrob.data.transforms import is_cropped, mark_cropped
from effrob.spec.errors import EffrobError
from effrob.spec.preprocessing import Geometry

AS_IMAGENET_C = Geometry(
    library="timm", mode="shortest", resize=(256, 256), size=(224, 224), interpolation="bilinear"
)
"""The size for which the severities were chosen."""
SMALLEST_PHOTO = 128
"""A smaller image is not enlarged to 224 px: a model of its own size would average noise away."""
_SMALLEST_SIDE, _LONGEST_SIDE = 32, 1024
"""The package refuses less, and its fog takes the square of the longer side."""

_TAKE_A_SEED = {"impulse_noise", "glass_blur"}
_NOT_RANDOM = {"defocus_blur", "zoom_blur", "gaussian_blur", "brightness", "contrast", "saturate"}
_NOT_RANDOM |= {"pixelate", "jpeg_compression"}
_global_generator = threading.Lock()


def corrupt(image: Image.Image, content: bytes, corruption: str, severity: int) -> Image.Image:
    """Corrupt an image. The result depends on its content, not on its name, set or thread."""
    try:
        import imagecorruptions
    except ImportError as error:
        raise EffrobError(
            f"imagecorruptions cannot be imported ({error}). Install the extra `corruptions`. "
            "Its OpenCV needs the system's libGL, unless you install opencv-python-headless."
        ) from None
    is_photo = min(image.size) >= SMALLEST_PHOTO
    pixels = to_pixels(image, AS_IMAGENET_C) if is_photo else _at_own_size(image)
    seed = int.from_bytes(
        hashlib.sha256(content + f"{corruption}:{severity}".encode()).digest()[:4]
    )
    options = {"seed": seed} if corruption in _TAKE_A_SEED else {}
    with nullcontext() if options or corruption in _NOT_RANDOM else _seeded(seed):
        corrupted = Image.fromarray(
            imagecorruptions.corrupt(pixels, severity, corruption, **options)
        )
    return mark_cropped(corrupted, content) if is_photo or is_cropped(image) else corrupted


def _at_own_size(image: Image.Image) -> np.ndarray:
    scale = max(1, _SMALLEST_SIDE / min(image.size))
    width, height = (min(round(side * scale), _LONGEST_SIDE) for side in image.size)
    return np.asarray(image.convert("RGB").resize((width, height), Image.Resampling.BILINEAR))


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """The package draws from NumPy's global generator, so threads take turns with it."""
    with _global_generator:
        before = np.random.get_state()
        np.random.seed(seed)
        try:
            yield
        finally:
            np.random.set_state(before)
