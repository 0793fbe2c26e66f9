"""A head on the device: from what a network returns to a row of outputs for each image."""

import torch

from effrob.inference.classifier import Head
from effrob.spec.errors import EffrobError


class Scorer:
    def __init__(self, head: Head, device: torch.device, width: int | None = None) -> None:
        """`width` is the exact number of outputs, for a network that has not been checked."""
        self._text = None if head.text_features is None else head.text_features.to(device)
        self._n_outputs = 1 + max(max(outputs, default=-1) for outputs in head.outputs_of_class)
        self._width = width if self._text is None else len(self._text)

    def __call__(self, outputs: object, n_images: int) -> torch.Tensor:
        if not isinstance(outputs, torch.Tensor):
            raise self._misshapen(f"a {type(outputs).__name__}", n_images)
        if outputs.ndim != 2 or len(outputs) != n_images or not self._fits(outputs.shape[1]):
            raise self._misshapen(f"shape {tuple(outputs.shape)}", n_images)
        values = outputs.float()
        if self._text is None:
            return values
        # Not F.normalize: features of length zero must end as NaN, not as a tie of all classes.
        return values.div(values.norm(dim=1, keepdim=True)) @ self._text

    def _misshapen(self, found: str, n_images: int) -> EffrobError:
        return EffrobError(
            f"For {n_images} images the model returned {found}, where a tensor of shape "
            f"({n_images}, {self._width or self._n_outputs}) is needed. "
            "Check that it has its head, and that `classes` lists one class for each output."
        )

    def _fits(self, width: int) -> bool:
        return width == self._width if self._width else width >= self._n_outputs
