"""A set's images apart from their names and labels, which is all that a cache depends on."""

from pydantic import JsonValue

from effrob.spec.base import Frozen
from effrob.spec.files import digest


class Transform(Frozen):
    """A change to each image before any model's own preprocessing."""

    name: str
    """One of `TRANSFORMS` in `data/transforms.py`."""
    settings: dict[str, JsonValue] = {}


class Images(Frozen):
    content: str
    """Covers the stored images, whatever their names, labels and order."""
    transforms: tuple[Transform, ...] = ()

    @classmethod
    def stored(cls, content: str, border: int) -> "Images":
        cut = Transform(name="border", settings={"pixels": border})
        return cls(content=content, transforms=(cut,) if border else ())

    @property
    def key(self) -> str:
        """Names the caches of these images. Their records follow `data.images.image_order`."""
        return digest(self)
