"""Giving an entry the settings that its checkpoint's trainer used, and naming what is assumed.

A setting in the entry always wins. A recorded one is added only if it changes the model, so the
digest equals that of an entry with the same setting written out.
"""

import json
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from pydantic import ValidationError

from effrob.models.cards import CROP_MODES, Card, as_pair, as_values, crop_share
from effrob.models.catalogue import Catalogue
from effrob.models.checkpoint_facts import Facts, options_beside
from effrob.models.library import library_of
from effrob.models.trainers import Doubt, Options, Trainer, settings_of, trainer_of
from effrob.spec.collecting import grouped
from effrob.spec.errors import EffrobError, some
from effrob.spec.models import Model, ModelSpec

Settings = dict[str, Any]
"""In the config's form."""
CatalogueOf = Callable[[str], Catalogue | None]

_PREPROCESSING = tuple(Card().settings())


def as_trained(
    spec: ModelSpec, card: Card | None, facts: Facts, catalogue_of: CatalogueOf
) -> tuple[ModelSpec, tuple[str, ...]]:
    """The completed entry, and what its user must be told."""
    trainer, used = _recorded(spec, facts, catalogue_of)
    notes = []
    if taken := _changes(spec, card, trainer, used, facts):
        notes.append(f"Taken from what {trainer.name} recorded: {_lines(taken)}.")
        spec = spec.model_copy(update=taken | {"args": spec.args | taken.get("args", {})})
        library_of(spec).check(spec)
    if facts.takes_averaged is not None and spec.ema is None and spec.weights_under is None:
        notes.append(
            "The checkpoint has plain and averaged (EMA) weights, and the "
            f"{'averaged' if facts.takes_averaged else 'plain'} ones are evaluated. "
            "Choose with `ema: true` or `ema: false`."
        )
    if card and (assumed := _assumed(spec, card, used)):
        notes.append(
            f"Nothing records how it was trained, so this is assumed: {_lines(assumed)}. "
            "Set what was used in validation, in the model's entry."
        )
    return spec, tuple(notes)


def require_as_trained(
    spec: ModelSpec, card: Card, facts: Facts, catalogue_of: CatalogueOf
) -> None:
    """Refuse recorded settings that planning could not see, as the digest is fixed by now."""
    trainer, used = _recorded(spec, facts, catalogue_of)
    if needed := _changes(spec, card, trainer, used, facts):
        raise EffrobError(
            f"{spec.checkpoint} records other settings than this model would be evaluated with. "
            f"Add these to its entry, or give the values that you want: {_lines(needed)}"
        )


def assumptions(models: Iterable[Model]) -> list[str]:
    """A warning for each thing that was assumed, with the models that it holds for."""
    names = grouped((note, model.name) for model in models for note in model.assumptions)
    return [f"{some(each, 10)}: {note}" for note, each in names.items()]


def _recorded(spec: ModelSpec, facts: Facts, catalogue_of: CatalogueOf) -> tuple[Trainer, Settings]:
    options = facts.options or options_beside(spec)
    trainer = trainer_of(options)
    raw = settings_of(trainer, options)
    if trainer.library == spec.kind and (catalogue := catalogue_of(spec.kind)):
        raw = library_of(spec).trainer_defaults(spec, options, catalogue) | raw
    return trainer, _in_config_form(raw)


def _in_config_form(raw: Options) -> Settings:
    used = {key: _valid(key, raw[key]) for key in (*_PREPROCESSING, "ema") if key in raw}
    if used.get("image_size") and isinstance(resize := raw.get("resize"), int) and resize > 0:
        used["crop_pct"] = _valid("crop_pct", crop_share(as_pair(used["image_size"])[0], resize))
    args = {key.removeprefix("args."): raw[key] for key in raw if key.startswith("args.")}
    args |= raw["args"] if isinstance(raw.get("args"), dict) else {}
    return {key: value for key, value in used.items() if value is not None} | {"args": args}


def _valid(key: str, value: Any) -> Any:
    """The value as the config would have it, or None if it is of another kind of setting."""
    if isinstance(value, Doubt):
        return value
    if isinstance(value, str):
        value = CROP_MODES.get(value, value.lower())
    if key == "image_size" and isinstance(value, list | tuple) and value:
        height, width = (value * 2)[-2:]  # from [side], or [channels, height, width]
        value = height if height == width else (height, width)
    try:
        return getattr(ModelSpec.model_validate({key: value}), key)
    except ValidationError:
        return None


def _changes(
    spec: ModelSpec, card: Card | None, trainer: Trainer, used: Settings, facts: Facts
) -> Settings:
    changes = _differences(spec, card, used) if card else {}
    args = {f"args: {{{key}: ...}}": value for key, value in changes.get("args", {}).items()}
    for key, value in (changes | args).items():
        if isinstance(value, Doubt):
            raise EffrobError(
                f"Set `{key}`: {spec.checkpoint} is from {trainer.name}, and {value.reason}."
            )
    if changes and spec.wise_ft and spec.uses_published_weights:
        raise EffrobError(
            f"{spec.checkpoint} was trained with other settings than the base that WiSE-FT mixes "
            f"it with. Add these to the entry, or give the base's values: {_lines(changes)}"
        )
    if facts.takes_averaged and used.get("ema") is False and spec.ema is None:
        changes |= {} if spec.weights_under else {"ema": False}
    return changes


def _differences(spec: ModelSpec, card: Card, used: Settings) -> Settings:
    own, keys = card.settings(), [key for key in _open_settings(spec) if key in used]
    size = spec.image_size or spec.args.get("img_size") or used.get("image_size") or card.size
    found = {key: used[key] for key in keys if not _is_same(key, used[key], own[key], size)}
    args = library_of(spec).lacking_args(spec, card, used["args"])
    return found | ({"args": args} if args else {})


def _open_settings(spec: ModelSpec) -> list[str]:
    """The preprocessing settings that apply to this model and that its entry leaves unset."""
    decided = {"image_size"} if "img_size" in spec.args else set()
    decided |= {"image_size", "crop_pct"} if spec.resolution == "test" else set()
    takes = library_of(spec).takes - decided
    return [key for key in _PREPROCESSING if key in takes and getattr(spec, key) is None]


def _is_same(key: str, theirs: Any, ours: Any, size: object) -> bool:
    if isinstance(theirs, str | Doubt):
        return bool(theirs == ours)
    if key == "crop_pct":
        return all(math.floor(side / theirs) == math.floor(side / ours) for side in as_pair(size))
    each = zip(as_values(theirs) * 3, as_values(ours) * 3, strict=False)
    return all(math.isclose(one, other, abs_tol=1e-6) for one, other in each)


def _assumed(spec: ModelSpec, card: Card, used: Settings) -> Settings:
    if spec.is_backbone and spec.checkpoint is None:
        return {}  # effrob trains it with the settings that it is evaluated with
    guessed = library_of(spec).guessed(spec, card)
    keys = [key for key in _open_settings(spec) if key in guessed and key not in used]
    assumed = {key: guessed[key] for key in keys}
    if assumed.get("crop_mode") == "center":
        del assumed["crop_mode"]  # few trainers know another way
    args = {key: value for key, value in guessed.get("args", {}).items() if key not in used["args"]}
    return assumed | ({"args": args} if args else {})


def _lines(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}: {json.dumps(value)}" for key, value in settings.items())
