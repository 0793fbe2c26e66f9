"""How an image becomes a model's input."""

from typing import Literal

from effrob.spec.base import Frozen

Rules = Literal["timm", "open_clip", "transformers"]


class Geometry(Frozen):
    """Everything that decides the uint8 pixels. Models that agree on it share cached images."""

    library: Rules
    """Whose rules apply: open_clip converts to RGB last, and transformers rounds a crop down."""
    mode: Literal["shortest", "squash", "longest"]
    """Which side meets `resize`. timm's crop modes center, squash and border, in that order."""
    resize: tuple[int, int]
    """Height and width to resize toward: for timm, floor(size / crop_pct)."""
    size: tuple[int, int]
    """Height and width after the centre crop or padding."""
    interpolation: Literal["nearest", "bilinear", "bicubic", "box", "hamming", "lanczos"]
    fill: tuple[int, int, int] = (0, 0, 0)
    """The padding's colour in `longest` mode."""
    channels: Literal[1, 3] = 3


class Preprocessing(Frozen):
    geometry: Geometry
    mean: tuple[float, ...]
    std: tuple[float, ...]

    def describe(self) -> str:
        shape = self.geometry
        return (
            f"{shape.size[0]}×{shape.size[1]} px from {shape.resize[0]}×{shape.resize[1]} "
            f"({shape.mode}, {shape.interpolation}), mean {list(self.mean)}, std {list(self.std)}"
        )
