"""Which settings go together. A setting that would be ignored is refused."""

from collections.abc import Iterable

from effrob.models.library import library_of
from effrob.spec.errors import EffrobError
from effrob.spec.models import KINDS, ModelSpec

_FOR_ALL = {*KINDS, "sheet", "group", "family"}
_DEFAULTS = {key: field.default for key, field in ModelSpec.model_fields.items()}
_NOT_WITH_TRAIN = {
    "classes": "The training sets give the classes.",
    "wise_ft": "Mix the trained checkpoints in an entry of their own.",
}


def check_settings(spec: ModelSpec) -> None:
    if len(kinds := spec.kinds) != 1:
        found = f"has both `{kinds[0]}` and `{kinds[1]}`" if kinds else "names no model"
        raise EffrobError(f"The entry {found}. Give one of {', '.join(KINDS)} and sheet.")
    library = library_of(spec)
    for key in _given(spec, spec.model_fields_set - _FOR_ALL - library.takes):
        remedy = library.instead.get(key, "Remove it.")
        raise EffrobError(f"`{key}` does not apply to a model from {spec.kind}. {remedy}")
    if spec.train:
        _check_training(spec, spec.train.from_scratch)
    if spec.checkpoint is None and not (spec.train and spec.train.command):
        for key in _given(spec, ("ema", "weights_under", "wise_ft")):
            raise EffrobError(f"`{key}` needs a `checkpoint`.")
    if spec.weights_under and spec.ema is not None:
        raise EffrobError("`weights_under` says which weights to load already. Remove `ema`.")
    library.check(spec)


def _given(spec: ModelSpec, keys: Iterable[str]) -> list[str]:
    return sorted(key for key in keys if getattr(spec, key) != _DEFAULTS[key])


def _check_training(spec: ModelSpec, from_scratch: bool) -> None:
    remedies = dict(_NOT_WITH_TRAIN)
    if spec.is_backbone:
        remedies |= dict.fromkeys(("prompts", "class_names"), "A trained head needs no prompts.")
    if from_scratch:
        remedies["checkpoint"] = "To start from it, use `method: finetune` or `probe`."
    for key in _given(spec, remedies):
        raise EffrobError(f"`{key}` does not go with this `train`. {remedies[key]}")


def check_own_args(spec: ModelSpec, own: Iterable[str]) -> None:
    """Refuse `args` that would take over the loading of the weights."""
    for key in spec.args:
        if key in own or key.startswith("pretrained_"):
            raise EffrobError(f"args: effrob sets `{key}` itself. Remove it.")


def require_classes(spec: ModelSpec) -> None:
    if spec.checkpoint and not (spec.classes or spec.train or spec.uses_published_weights):
        raise EffrobError(
            "effrob does not know what the checkpoint's outputs stand for. Set `classes` to "
            "imagenet-1k, cifar-10, a file, or a list of names in the order of the outputs."
        )
