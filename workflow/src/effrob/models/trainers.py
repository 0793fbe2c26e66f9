"""How each trainer prepares its validation images, from the options that it records.

A trainer is one row. Settings have the config's names, with `args.KEY` for one of `args`, and
`resize` for the side that an image has before its crop.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

Options = Mapping[str, Any]
"""By their names in lower case, with dots between the levels."""


class Doubt(NamedTuple):
    """In place of a value that the options do not settle. The entry must then give it."""

    reason: str


@dataclass(frozen=True)
class Trainer:
    name: str
    marks: tuple[str, ...]
    """Options that no trainer below it in the table has. One of them is enough."""
    always: Mapping[str, Any] = field(default_factory=dict)
    """The settings that its code fixes."""
    reads: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For each setting, the options that give it. They win over `always`."""
    when: tuple[tuple[Callable[[Options], object], Mapping[str, Any]], ...] = ()
    """Conditions, with settings that win over both."""
    library: str | None = None
    """Whose registry gives what it leaves unset, for its options `model` and `pretrained`."""
    file: str | None = None
    """Where it keeps its options, beside the checkpoints or their folder."""


def _side(options: Options) -> int:
    side = options.get("input_size", options.get("data.img_size"))
    return side if isinstance(side, int) else 224


_IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
_USUAL = _IMAGENET | {"crop_pct": 0.875, "crop_mode": "center", "interpolation": "bicubic"}
_WHOLE = {"crop_pct": 1, "crop_mode": "squash"}
_UNRESIZED = (
    lambda options: _side(options) <= 32,
    {"crop_pct": Doubt("it does not resize at 32 px or less; for images of that size, set 1")},
)
_INCEPTION = (
    lambda options: options.get("imagenet_default_mean_and_std") is False,
    {"mean": 0.5, "std": 0.5},
)
_COMMON_NAMES = {
    "image_size": ("input_size", "img_size", "image_size", "data.img_size", "data.image_size"),
    "crop_pct": ("crop_pct",),
    "crop_mode": ("crop_mode",),
    "interpolation": ("interpolation",),
    "mean": ("mean", "image_mean", "data.mean"),
    "std": ("std", "image_std", "data.std"),
    "args": ("model_kwargs",),
    "args.global_pool": ("gp",),
    "args.bn_eps": ("bn_eps",),
}

TRAINERS = (
    Trainer(
        "torchvision's trainer",
        marks=("val_crop_size", "val_resize_size"),
        always=_IMAGENET | {"crop_mode": "center", "interpolation": "bilinear"},
        reads={
            "image_size": ("val_crop_size",),
            "resize": ("val_resize_size",),
            "interpolation": ("interpolation",),
        },
    ),
    Trainer(
        "BEiT's trainer",
        marks=("use_mean_pooling", "rel_pos_bias"),
        always=_USUAL,
        reads={"image_size": ("input_size",), "crop_pct": ("crop_pct",)},
        when=(
            (
                lambda options: _side(options) >= 384 and not options.get("crop_pct"),
                {"crop_pct": 1},
            ),
            _INCEPTION,
            _UNRESIZED,
        ),
    ),
    Trainer(
        "ConvNeXt's trainer",
        marks=("imagenet_default_mean_and_std", "model_ema_eval"),
        always=_USUAL,
        reads={"image_size": ("input_size",), "crop_pct": ("crop_pct",)},
        when=((lambda options: _side(options) >= 384, _WHOLE), _INCEPTION, _UNRESIZED),
    ),
    Trainer(
        "MAE's trainer",
        marks=("blr",),
        always=_USUAL,
        reads={"image_size": ("input_size",)},
        when=(
            (lambda options: _side(options) > 224, {"crop_pct": 1}),
            (lambda options: options.get("global_pool") is True, {"args.global_pool": "avg"}),
        ),
    ),
    Trainer(
        "DeiT's trainer",
        marks=("eval_crop_ratio", "distillation_type", "repeated_aug"),
        always=_USUAL | {"ema": False},
        reads={"image_size": ("input_size",), "crop_pct": ("eval_crop_ratio",)},
        when=(_UNRESIZED,),
    ),
    Trainer(
        "Swin's trainer",
        marks=("test.crop",),
        always=_USUAL,
        reads={"image_size": ("data.img_size",), "interpolation": ("data.interpolation",)},
        when=((lambda options: not options["test.crop"], _WHOLE), _UNRESIZED),
    ),
    Trainer(
        "open_clip's trainer",
        marks=("force_quick_gelu", "force_image_size", "image_resize_mode", "zeroshot_frequency"),
        library="open_clip",
        file="params.txt",
        reads={
            "image_size": ("force_image_size",),
            "crop_mode": ("image_resize_mode",),
            "interpolation": ("image_interpolation",),
            "mean": ("image_mean",),
            "std": ("image_std",),
        },
        when=(
            (
                # `loss_dist_impl` is younger than that change.
                lambda options: (
                    options.get("pretrained") == "openai"
                    and "quickgelu" not in str(options.get("model"))
                    and "loss_dist_impl" not in options
                ),
                {"args.force_quick_gelu": Doubt("only its older versions kept OpenAI's QuickGELU")},
            ),
            (lambda options: options.get("force_quick_gelu"), {"args.force_quick_gelu": True}),
        ),
    ),
    Trainer(
        "timm's trainer",
        marks=("gp", "model_kwargs"),
        library="timm",
        file="args.yaml",
        reads=_COMMON_NAMES,
    ),
)
UNKNOWN = Trainer("its trainer", marks=(), reads=_COMMON_NAMES)


def trainer_of(options: Options) -> Trainer:
    return next((one for one in TRAINERS if not options.keys().isdisjoint(one.marks)), UNKNOWN)


def settings_of(trainer: Trainer, options: Options) -> dict[str, Any]:
    settings = dict(trainer.always)
    for key, names in trainer.reads.items():
        if given := [options[name] for name in names if options.get(name) not in (None, "", [])]:
            settings[key] = given[0]
    for condition, special in trainer.when:
        if condition(options):
            settings |= special
    return settings
