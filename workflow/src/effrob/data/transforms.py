"""What can be done to a set's images before any model's own preprocessing."""

from collections.abc import Sequence
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from effrob.spec.images import Transform

if TYPE_CHECKING:
    from PIL.Image import Image

TRANSFORMS = {
    "border": "effrob.data.transforms:cut_border",
    "cropped": "effrob.data.transforms:mark_cropped",
    "corrupt": "effrob.data.corrupting:corrupt",
}
"""Each is a function of an image, its content's digest and the settings. Any thread may call it.
It must give the same pixels on every run, so it seeds any randomness with that digest."""


def apply_transforms(transforms: Sequence[Transform], image: "Image", content: bytes) -> "Image":
    for transform in transforms:
        image = resolve_name(TRANSFORMS[transform.name])(image, content, **transform.settings)
    return image


def cut_border(image: "Image", _content: bytes, pixels: int) -> "Image":
    return image.crop((pixels, pixels, image.width - pixels, image.height - pixels))


def mark_cropped(image: "Image", _content: bytes) -> "Image":
    """Tell `to_pixels` to resize the image to a model's input, with no margin to crop."""
    image.info[__name__] = True
    return image


def is_cropped(image: "Image") -> bool:
    return image.info.get(__name__) is True
