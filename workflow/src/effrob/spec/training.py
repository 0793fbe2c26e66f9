"""How a model is trained, as the config declares it and as planning resolved it."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from effrob.spec.base import Frozen
from effrob.spec.classes import ImageClass
from effrob.spec.errors import nearest
from effrob.spec.resources import Resources

MOST_MODELS = 5_000
"""The most models that one config may train."""

PLACEHOLDER = re.compile(r"(?<!\$)\{(\w+)\}")
"""Not `${name}`, which belongs to a shell or to Hydra."""
PLACEHOLDERS = ("list", "seed", "output", "images", "class_map", "n_classes", "threads", "python")
"""Besides {batch_size}, whose near misses are too often a program's own words to be refused."""

Method = Literal["probe", "finetune", "scratch"]
Augmentation = Literal["crop", "flip", "shift", "rotate", "color"]

_LOOP = {"epochs", "steps", "batch_size", "learning_rate", "weight_decay", "label_smoothing"}
_LOOP |= {"augment", "mixed_precision", "save_every"}
_SETTINGS: dict[Method | None, set[str]] = {
    "probe": {"l2"},
    "finetune": _LOOP | {"pack"},
    "scratch": _LOOP | {"pack"},
    None: {"checkpoint", "caption", "pack"},
}
_DEFAULTS: dict[Method | None, dict[str, float]] = {
    "finetune": {"epochs": 10, "learning_rate": 1e-4},
    "scratch": {"epochs": 50, "learning_rate": 2e-3},
}


class TrainSpec(Frozen):
    """A model's `train` key. The entry becomes one model per fraction, share and seed."""

    sets: Annotated[list[str], Field(min_length=1)]
    """Names from `trainsets`. Each is trained on alone, and they are mixed as `mixtures` says."""
    method: Method | None = None
    """`probe` trains a linear head on the frozen network, `finetune` all its weights, and `scratch`
    all its weights from a random start."""
    command: Annotated[list[str], Field(min_length=1)] | None = None
    """In place of `method`: a trainer and its arguments, with {list}, {seed} and {output}."""
    inputs: list[str] = []
    """More files, folders or globs that decide the weights. `!` before one leaves it untracked."""

    fractions: Annotated[list[float], Field(min_length=1)] = [1.0]
    """How much of the data a model gets, each above 0 and at most 1."""
    mixtures: list[float | list[float]] = []
    """The first set's share in a mixture of two; or a list with a share for each set."""
    alone: bool = True
    """Whether each set is also trained on alone. With false, only the `mixtures` are trained."""
    seeds: PositiveInt | Annotated[list[NonNegativeInt], Field(min_length=1)] = 1
    """How many models to train for each fraction and mixture, or a list of their seeds."""

    l2: PositiveFloat = 1.0
    """The penalty on a probe's weights: 1 / C in scikit-learn."""

    epochs: PositiveFloat | None = None
    """Passes over the model's images. By default 10 for finetune and 50 for scratch."""
    steps: PositiveInt | None = None
    """In place of `epochs`: the number of batches, whatever the number of images."""
    batch_size: Annotated[int, Field(ge=2)] = 64
    """Images per training step. A command gets it as {batch_size}, or less if it has fewer."""
    learning_rate: PositiveFloat | None = None
    """AdamW's peak rate. By default 1e-4 for finetune and 2e-3 for scratch."""
    weight_decay: NonNegativeFloat = 0.05
    """AdamW's decay, on all but biases and normalisation layers."""
    label_smoothing: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The share of the target that is spread over all classes."""
    augment: list[Augmentation] = ["crop", "flip"]
    """Random changes to each training image. An empty list makes none."""
    mixed_precision: bool = True
    """On a GPU, compute in bf16, or in fp16 where the card lacks it."""
    save_every: NonNegativeFloat = 120
    """Seconds between the checkpoints that a killed job resumes from."""

    checkpoint: str | None = None
    """The file under {output} to evaluate, or a glob of it, where a command writes several."""
    caption: str = "a photo of a {}"
    """For a command, the caption of an image that has none, with `{}` for its class."""

    pack: PositiveInt | None = None
    """The most models trained in one job. By default, as many as fit in `inference.pack` pairs."""
    resources: Resources = Resources()
    """Overrides the model's `resources` for training. `runtime` is per model."""

    @field_validator("fractions")
    @classmethod
    def _check_fractions(cls, fractions: list[float]) -> list[float]:
        for fraction in fractions:
            if not 0 < fraction <= 1:
                raise ValueError(
                    f"{fraction:g} is outside (0, 1]. Write 5% of the data as 0.05, and all as 1."
                )
        return fractions

    @field_validator("command", mode="before")
    @classmethod
    def _refuse_shell_text(cls, command: object) -> object:
        if isinstance(command, str):
            raise ValueError(
                "it is not run by a shell, so list the arguments one by one, as in [python, "
                "train.py, '{list}', '{output}']."
            )
        return command

    @field_validator("command")
    @classmethod
    def _check_command(cls, command: list[str] | None) -> list[str] | None:
        if command is None:
            return None
        used = {name for word in command for name in PLACEHOLDER.findall(word)}
        for name in sorted(used - set(PLACEHOLDERS)):
            if (hint := nearest(name, PLACEHOLDERS)).startswith("Did"):
                raise ValueError(f"{{{name}}} is no placeholder. {hint}")
        if "output" not in used or not used & {"list", "images"}:
            raise ValueError(
                "the trainer must be given '{output}', and '{list}' or '{images}'. Put quotes "
                "around each, and list the arguments one by one."
            )
        if PLACEHOLDER.findall(command[0]) not in ([], ["python"]):
            raise ValueError("list the arguments one by one, as in [python, train.py, '{list}'].")
        return command

    @field_validator("caption")
    @classmethod
    def _check_caption(cls, caption: str) -> str:
        if "{}" not in caption:
            raise ValueError("it needs {} where the class goes, as in 'a photo of a {}'.")
        return caption

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.method is None) == (self.command is None):
            raise ValueError("give either `method` (probe, finetune or scratch) or `command`.")
        for key in sorted(set().union(*_SETTINGS.values()) - self._keys()):
            if getattr(self, key) != TrainSpec.model_fields[key].default:
                used = f"`method: {self.method}`" if self.method else "a `command`"
                raise ValueError(f"`{key}` does not apply to {used}. Remove it.")
        if self.epochs and self.steps:
            raise ValueError("give either `epochs` or `steps`.")
        if not (self.alone or self.mixtures):
            raise ValueError(
                "`alone: false` leaves nothing to train. Add `mixtures`, or remove it."
            )
        for mixture in self.mixtures:
            _check_mixture(mixture, self.sets)
        seeds = self.seeds if isinstance(self.seeds, list) else []
        for key, values in ("sets", self.sets), ("fractions", self.fractions), ("seeds", seeds):
            if len(set(values)) < len(values):
                raise ValueError(f"`{key}` has a value twice. Remove one.")
        return self

    def uses(self, placeholder: str) -> bool:
        return any(placeholder in PLACEHOLDER.findall(word) for word in self.command or ())

    def _keys(self) -> set[str]:
        """The keys that apply to this method or command."""
        return _SETTINGS[self.method] | ({"batch_size"} if self.uses("batch_size") else set())

    def settings(self) -> dict[str, object]:
        """The settings that can change the weights, apart from the data and the seed.

        Defaults are left out, so that a key added in a later release keeps old fingerprints.
        """
        keys = self._keys() - {"save_every", "pack", "checkpoint"} | {"method", "command"}
        recipe = self.model_dump(include=keys, exclude_defaults=True)
        if set(recipe.pop("augment", ("crop", "flip"))) != {"crop", "flip"}:
            recipe["augment"] = sorted(set(self.augment))
        usual = _DEFAULTS.get(self.method, {})
        return {key: value for key, value in recipe.items() if value != usual.get(key)}

    @property
    def from_scratch(self) -> bool:
        """Whether effrob loads no weights to start from."""
        return self.method in ("scratch", None)

    @property
    def peak_rate(self) -> float:
        return self.learning_rate or _DEFAULTS[self.method]["learning_rate"]

    def steps_for(self, n_images: int) -> int:
        epochs = self.epochs or _DEFAULTS[self.method]["epochs"]
        return self.steps or math.ceil(epochs * max(1, n_images / self.batch_size))


def caption_words(image_class: ImageClass) -> str:
    """What stands for a class in the captions that a command gets."""
    return (*image_class.prompt_names, image_class.name)[0]


def filled(word: str, values: Mapping[str, object]) -> str:
    """A command's argument, with those placeholders replaced that `values` has."""
    return PLACEHOLDER.sub(lambda found: str(values.get(found[1], found[0])), word)


def _check_mixture(mixture: float | list[float], sets: list[str]) -> None:
    if len(sets) == 1:
        raise ValueError("`mixtures` needs two `sets` or more. Add one, or remove `mixtures`.")
    if not isinstance(mixture, list):
        if not 0 < mixture < 1:
            raise ValueError(
                f"the mixture {mixture:g} is outside (0, 1). Write an even one as 0.5; "
                "each set is also trained on alone, unless `alone` is false."
            )
    elif len(mixture) != len(sets) or min(mixture) < 0 or not 0.985 < sum(mixture) < 1.015:
        raise ValueError(
            f"the mixture {mixture} needs a share for each of {', '.join(sets)}, "
            "none negative, that add up to 1."
        )
    elif sum(share > 0 for share in mixture) < 2:
        raise ValueError(f"{mixture} is one set alone. Remove it, and leave `alone` on.")


class Training(Frozen):
    """How one model of a `train` entry is trained."""

    zoo: str
    """The entry that it comes from."""
    recipe: TrainSpec
    portions: dict[str, float]
    """How much it takes of each training set: its fraction times that set's share."""
    seed: int
    backbone: str
    """The digest of the model that it starts from. Probes that agree on it share features."""
    fingerprint: str = ""
    """Covers all that the weights are made from. Known once the sets are indexed."""
    random_key: str = ""
    """Seeds its draws and its training. Release 0.2.0 had this as the fingerprint."""
    folder: Path = Path()
    """Its folder under results/trained."""
    files: dict[str, str] = {}
    """The SHA-256 of each file that the command reads or that `inputs` lists, as planned."""

    def draw_key(self, trainset: str) -> str:
        """Seeds its draw from that set. No name is in it, so a renamed model is the same."""
        return f"{self.random_key}:{list(self.portions).index(trainset)}"
