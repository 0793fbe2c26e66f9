"""Resizing and cropping, equal bit for bit to the libraries' evaluation transforms with Pillow."""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from effrob.data.transforms import is_cropped
from effrob.spec.errors import EffrobError
from effrob.spec.preprocessing import Geometry

MAX_RESIZED_PIXELS = 64_000_000
"""A thin strip grows without bound when its short side is scaled up. At 256 px this is 976:1."""


def to_pixels(image: Image.Image, geometry: Geometry) -> NDArray[np.uint8]:
    """The model's input before normalisation, as (height, width, channels)."""
    if is_cropped(image):
        geometry = geometry.model_copy(update={"resize": geometry.size})
    mode = "RGB" if geometry.channels == 3 else "L"
    if geometry.library != "open_clip" and image.mode != mode:
        image = image.convert(mode)
    height, width = _resized_shape(image.height, image.width, geometry)
    if height * width > MAX_RESIZED_PIXELS:
        raise EffrobError(
            f"At {image.width}×{image.height} px it is too thin to resize: it would take "
            f"{height * width:,} pixels, and the limit is {MAX_RESIZED_PIXELS:,}. "
            "Crop it, or remove it from the test set."
        )
    if image.size != (width, height):
        image = image.resize((width, height), Image.Resampling[geometry.interpolation.upper()])
    image = _centre(image, geometry)
    if image.mode != mode:
        image = image.convert(mode)
    return np.asarray(image).reshape(*geometry.size, geometry.channels)


def _resized_shape(height: int, width: int, geometry: Geometry) -> tuple[int, int]:
    to_height, to_width = geometry.resize
    if geometry.mode == "squash":
        return to_height, to_width
    if geometry.mode == "shortest" and to_height == to_width:
        # Here the libraries call torchvision, which truncates. Their own code rounds.
        long = int(to_height * max(height, width) / min(height, width))
        return (long, to_width) if width <= height else (to_height, long)
    pick = max if geometry.mode == "longest" else min
    ratio = pick(height / to_height, width / to_width)
    return max(1, round(height / ratio)), max(1, round(width / ratio))


def _centre(image: Image.Image, geometry: Geometry) -> Image.Image:
    """Pad the sides that fall short of the final size, and crop those that exceed it."""
    height, width = geometry.size
    across, down = max(0, width - image.width), max(0, height - image.height)
    if across or down:
        border = (across // 2, down // 2, (across + 1) // 2, (down + 1) // 2)
        palette = image.getpalette() if image.mode == "P" else None
        image = ImageOps.expand(image, border, _fill(image, geometry))
        if palette:
            image.putpalette(palette)
    whole = math.floor if geometry.library == "transformers" else round
    left, top = whole((image.width - width) / 2), whole((image.height - height) / 2)
    return image.crop((left, top, left + width, top + height))


def _fill(image: Image.Image, geometry: Geometry) -> int | tuple[int, ...]:
    fill = geometry.fill if geometry.mode == "longest" else (0, 0, 0)
    if image.mode == "RGB":
        return fill
    # open_clip pads before it converts, with one value in every band.
    bands = len(image.getbands())
    return fill[0] if bands == 1 else (fill[0],) * bands
