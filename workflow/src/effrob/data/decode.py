"""From stored content to an image, within limits, or to an error that names it."""

import hashlib
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import Image, ImageFile, UnidentifiedImageError

from effrob.data.formats.listing import Payload
from effrob.spec.errors import EffrobError

MAX_PIXELS = 150_000_000
MAX_ASPECT = 1000
"""The thinnest image allowed. Models scale the short side up, so a strip would take gigabytes."""
# Named, because some of Pillow's other decoders start outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "JPEG2000", "AVIF")
_REMEDY = "Replace it, or leave it out with `exclude:`."
_RESIZING_NS = 9
_DECODING_NS = {"JPEG": (4, 22), "PNG": (10, 10), "BMP": (1, 1), "PPM": (1, 1), None: (0, 0)}
"""For each pixel and each stored byte: 4.7 ms for ImageNet's JPEGs, 77 for ObjectNet's PNGs."""

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # MAX_PIXELS decides


def content_digest(payload: Payload) -> bytes:
    if isinstance(payload, bytes):
        return hashlib.sha256(payload).digest()[:16]
    return hashlib.sha256(str(payload.shape).encode() + payload.tobytes()).digest()[:16]


def open_header(payload: Payload, name: object, border: int = 0) -> Image.Image:
    """The image with its size and mode checked, and its pixels not yet decoded."""
    with _naming(name):
        if isinstance(payload, bytes):
            image: Image.Image = Image.open(io.BytesIO(payload), formats=_FORMATS)
        else:
            image = Image.fromarray(payload)
    short, long = sorted(image.size)
    size = f"{name} is {image.width:,}×{image.height:,} pixels"
    if short <= 2 * border:
        raise EffrobError(f"{size}, too small to lose a border of {border}. {_REMEDY}")
    if short * long > MAX_PIXELS:
        raise EffrobError(f"{size}, over the limit of {MAX_PIXELS:,}. {_REMEDY}")
    if long > MAX_ASPECT * short:
        raise EffrobError(f"{size}, thinner than the limit of 1 to {MAX_ASPECT:,}. {_REMEDY}")
    if image.mode in ("I", "F"):
        raise EffrobError(
            f"{name} has 32-bit or float pixels, whose range is unknown. Save it with 8 bits."
        )
    return image


def cost_ms(image: Image.Image, payload: Payload) -> float:
    """An estimate of one core's time to read, decode and resize it. Nothing is timed."""
    per_pixel, per_byte = _DECODING_NS.get(image.format, _DECODING_NS["PNG"])
    stored = len(payload) if isinstance(payload, bytes) else 0
    return 0.1 + (image.width * image.height * (_RESIZING_NS + per_pixel) + stored * per_byte) / 1e6


def decode(payload: Payload, name: object) -> Image.Image:
    """The whole image, in its own mode. EXIF rotation is ignored, as timm and open_clip do."""
    image = open_header(payload, name)
    ImageFile.LOAD_TRUNCATED_IMAGES = False  # a model's own code may have switched it on
    with _naming(name):
        image.load()
    if image.mode.startswith("I;16"):  # Pillow's conversion would clip at 255, not scale
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return image


@contextmanager
def _naming(name: object) -> Iterator[None]:
    try:
        yield
    except UnidentifiedImageError:
        raise EffrobError(f"{name} is not an image in a known format. {_REMEDY}") from None
    except Image.DecompressionBombError:
        raise EffrobError(f"{name} is over the limit of {MAX_PIXELS:,} pixels. {_REMEDY}") from None
    except Exception as error:  # decoders raise many kinds of error
        raise EffrobError(f"{name} is a broken image ({error}). {_REMEDY}") from None
