"""What a library says of a model, in one form, and the preprocessing that follows.

Planning and loading both go through here, so they agree.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from effrob.spec.base import Frozen
from effrob.spec.errors import EffrobError
from effrob.spec.models import CropMode, Interpolation, ModelSpec, Origin
from effrob.spec.preprocessing import Geometry, Preprocessing, Rules

Config = Mapping[str, Any]

_MODES = {"center": "shortest", "squash": "squash", "border": "longest"}
CROP_MODES = {mode: crop_mode for crop_mode, mode in _MODES.items()}
ONE_OUTPUT = (
    "A binary model with one sigmoid output needs a score for each class: in a `factory`, return "
    "`torch.cat([torch.zeros_like(z), z], dim=1)` for its logit z, and list the positive class "
    "second in `classes`."
)


class Card(Frozen):
    """A model's preprocessing, outputs and origin. The defaults are usual for ImageNet."""

    rules: Rules = "timm"
    size: tuple[int, int] = (224, 224)
    test_size: tuple[int, int] | None = None
    channels: int = 3
    crop_pct: float = 0.875
    test_crop_pct: float | None = None
    crop_mode: CropMode = "center"
    interpolation: Interpolation = "bicubic"
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)
    fill: int | None = None
    """The padding's grey level. By default it has the colour of the mean."""
    outputs: int | None = None
    label_space: str | None = None
    label_names: tuple[str, ...] = ()
    quick_gelu: bool = False
    cleans_underscores: bool = False
    """Whether its tokenizer reads an underscore as a space."""
    refusal: str = ""
    """Why the architecture cannot classify images here."""
    origin: Origin = Origin()

    def settings(self) -> dict[str, Any]:
        """Its preprocessing, as an entry would give it."""
        height, width = self.size
        shared = ("crop_pct", "crop_mode", "interpolation", "mean", "std")
        size = {"image_size": height if height == width else self.size}
        return size | {key: getattr(self, key) for key in shared}


def preprocessing(card: Card, spec: ModelSpec) -> Preprocessing:
    """The model's own preprocessing, under whatever the config overrides."""
    at_test = spec.resolution == "test"
    own_size = (card.test_size if at_test else None) or card.size
    size = as_pair(spec.image_size or spec.args.get("img_size") or own_size)
    crop_pct = spec.crop_pct or (card.test_crop_pct if at_test else None) or card.crop_pct
    crop_mode = spec.crop_mode or card.crop_mode
    channels = spec.args.get("in_chans", card.channels)
    if not isinstance(channels, int) or channels not in (1, 3):
        raise EffrobError(f"Images have 1 or 3 channels, but in_chans is {channels!r}.")
    mean = _per_channel("mean", card.mean if spec.mean is None else spec.mean, channels)
    std = _per_channel("std", card.std if spec.std is None else spec.std, channels)
    fill = [0] * 3
    if crop_mode == "border":
        as_mean = [round(255 * value) for value in mean] * (3 // channels)
        fill = as_mean if card.fill is None else [card.fill] * 3
    geometry = Geometry.model_validate(
        {
            "library": card.rules,
            "mode": _MODES[crop_mode],
            "resize": [math.floor(side / crop_pct) for side in size],
            "size": size,
            "interpolation": spec.interpolation or card.interpolation,
            "fill": fill,
            "channels": channels,
        }
    )
    return Preprocessing(geometry=geometry, mean=mean, std=std)


def crop_share(side: int, resize: int) -> float:
    """A short `crop_pct` under which a crop of `side` is cut from an image of `resize`."""
    shares = (round(side / resize, 3), math.floor(1e6 * side / resize) / 1e6)
    return next((s for s in shares if s and math.floor(side / s) == resize), side / (resize + 0.5))


def check_head(card: Card, name: str, declared: int | None) -> None:
    """Refuse published weights whose outputs are absent, unknown or miscounted."""
    if card.outputs == 0:
        raise EffrobError(f"{name} has no classifier head. Choose a fine-tuned tag.")
    if declared is None and not (card.label_space or card.label_names):
        raise EffrobError(
            f"effrob does not know what the {card.outputs:,} outputs of {name} stand for. Choose a "
            "tag that was fine-tuned on ImageNet or, if they are classes, list them under "
            "`classes`."
        )
    if (card.outputs, declared) == (1, 2):
        raise EffrobError(f"{name} has one output for two classes. {ONE_OUTPUT}")
    if declared not in (None, card.outputs):
        raise EffrobError(
            f"{name} has {card.outputs:,} outputs, but `classes` lists {declared:,}. "
            "A model's `classes` names all of its own outputs; subsets belong to the test set."
        )


def as_pair(size: object) -> tuple[int, int]:
    match size:
        case int(side):
            return side, side
        case [int(height), int(width)]:
            return height, width
    raise EffrobError(f"An image size is a number, or [height, width], but not {size!r}.")


def as_values(values: float | Sequence[float]) -> tuple[float, ...]:
    return tuple(values) if isinstance(values, Sequence) else (values,)


def _per_channel(key: str, given: float | Sequence[float], channels: int) -> tuple[float, ...]:
    values = as_values(given)
    if len(set(values)) == 1:
        values = values[:1] * channels
    if len(values) != channels:
        raise EffrobError(
            f"`{key}` is {list(values)}, but the model takes {channels} channel(s). "
            "Set `mean` and `std` to the values that it was trained with."
        )
    if max(values) > 1:
        raise EffrobError(f"`{key}` is {list(values)}, but pixels run from 0 to 1. Divide by 255.")
    return values
