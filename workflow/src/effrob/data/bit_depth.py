"""Noticing 16-bit files that use only 10 to 14 of their bits, as scanners and microscopes save."""

import re
from collections.abc import Sequence

import numpy as np
from PIL import Image

from effrob.data.decode import decode
from effrob.data.formats.detect import fetch
from effrob.data.formats.listing import Place
from effrob.spec.errors import EffrobError

_SAMPLE = 50
_BRIGHT = 99
"""The percentile that counts as an image's brightest level. A few hot pixels lie above it."""


def has_16_bits(header: Image.Image) -> bool:
    """Pillow opens 16-bit colour in an 8-bit mode, so only its decoder's settings tell."""
    settings = str([tile.args for tile in getattr(header, "tile", ())])
    return header.mode.startswith("I;16") or re.search(";16[BLN]", settings) is not None


def bit_depth_notes(places: Sequence[Place]) -> list[str]:
    """A warning if most of a sample of these 16-bit images become nearly black in 8 bits."""
    sample, levels = places[:: len(places) // _SAMPLE + 1], []
    for row, load in fetch(sample):
        try:
            pixels = np.asarray(decode(load(), sample[row]).convert("RGB"))
        except EffrobError:
            continue  # inference and `effrob check` name a broken image
        levels.append(np.percentile(pixels, _BRIGHT))
    if not levels or (level := int(np.median(levels))) >= 64:
        return []
    return [
        f"{len(places):,} images have 16 bits, but most use only about {level.bit_length() + 8}. "
        f"Models get the top 8 bits, so they see nearly black images (levels 0 to {level} of 255). "
        "Rescale the images to the full range, or save them with 8 bits."
    ]
