"""What can be done to a set's images before any model's own preprocessing."""

from collections.abc import Sequence
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from effrob.spec.images import Transform

if TYPE_CHECKING:
    from PIL.Image import Image

TRANSFORMS = {
    "border": "effrob.data.transforms:cut_border",
}
"""Each is a function of an image, its content's digest and the settings. Any thread may call it.
It must give the same pixels on every run, so it seeds any randomness with that digest."""


def apply_transforms(transforms: Sequence[Transform], image: "Image", content: bytes) -> "Image":
    for transform in transforms:
        image = resolve_name(TRANSFORMS[transform.name])(image, content, **transform.settings)
    return image


def cut_border(image: "Image", _content: bytes, pixels: int) -> "Image":
    return image.crop((pixels, pixels, image.width - pixels, image.height - pixels))
