"""Random changes to a batch of images, on the device, with one resampling for all of them."""

import math
from collections.abc import Collection

import torch
from torch import Tensor
from torch.nn import functional

from effrob.spec.training import Augmentation

LEAST_AREA = 0.35
MOST_STRETCH = 4 / 3
MOST_SHIFT = 1 / 8
MOST_TURN = math.radians(15)
MOST_COLOR = 0.4


def augment(images: Tensor, kinds: Collection[Augmentation], size: tuple[int, int]) -> Tensor:
    """(n, channels, height, width) in 0 to 1. Only with `crop` may they differ from `size`."""
    if "color" in kinds:
        images = _recolor(images)
    if not set(kinds) - {"color"}:
        return images
    shape = [len(images), images.shape[1], *size]
    grid = functional.affine_grid(_views(images, kinds), shape, align_corners=False)
    return functional.grid_sample(images, grid, align_corners=False)


def _views(images: Tensor, kinds: Collection[Augmentation]) -> Tensor:
    """For each image, the map from the output to the input. Both run from -1 to 1."""
    n, _, height, width = images.shape
    area, stretch, mirror, turn, *places = torch.rand(8, n, device=images.device) * 2 - 1
    across = down = torch.ones_like(area)
    right = below = torch.zeros_like(area)
    if "crop" in kinds:
        side = (LEAST_AREA + (1 - LEAST_AREA) * area.abs()).sqrt()
        aspect = MOST_STRETCH ** (stretch / 2)
        across, down = (side * aspect).clamp(max=1), (side / aspect).clamp(max=1)
        right, below = places[0] * (1 - across), places[1] * (1 - down)
    if "shift" in kinds:  # by whole pixels, which does not blur
        right = right + (places[2] * MOST_SHIFT * width).round() * (2 / width)
        below = below + (places[3] * MOST_SHIFT * height).round() * (2 / height)
    if "flip" in kinds:
        across = across.copysign(mirror)
    angle = turn * (MOST_TURN if "rotate" in kinds else 0)
    cos, sin = angle.cos(), angle.sin()
    top = [across * cos, -down * sin * (height / width), right]
    bottom = [across * sin * (width / height), down * cos, below]
    return torch.stack([*top, *bottom], dim=1).view(n, 2, 3)


def _recolor(images: Tensor) -> Tensor:
    factors = torch.rand(3, len(images), 1, 1, 1, device=images.device) * 2 - 1
    brightness, contrast, saturation = 1 + factors * MOST_COLOR
    images = images.mean(dim=1, keepdim=True).lerp(images, saturation)
    images = images.mean(dim=(1, 2, 3), keepdim=True).lerp(images, contrast)
    return images.mul(brightness).clamp_(0, 1)
