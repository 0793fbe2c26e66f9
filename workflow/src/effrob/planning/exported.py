"""Planning's checks and lookups for the models and sets of an export."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from effrob.data.exported import RESTORE
from effrob.models.exported_library import restored
from effrob.spec.config import Config
from effrob.spec.errors import EffrobError, Problems, some
from effrob.spec.models import Model
from effrob.spec.plan import Pair
from effrob.spec.testsets import TestSet


def restore_models(models: Iterable[Model], config: Config, problems: Problems) -> list[Model]:
    """Give exported models their records, and refuse to train on a set that has no images."""
    found = []
    for model in models:
        with problems.collect(f"models.{model.name}"):
            if model.spec.train:
                for name in model.spec.train.sets:
                    if name in config.trainsets and not config.trainsets[name].images:
                        raise EffrobError(f"To train on {name}, give it your copy's `path`.")
            folder = model.spec.exported
            found.append(restored(model, folder.expanduser()) if folder else model)
    return found


def refuse_other_images(
    pairs: Iterable[tuple[str, str]],
    models: Mapping[str, Model],
    testsets: Mapping[str, TestSet],
    problems: Problems,
) -> None:
    differing = {
        name
        for model, name in pairs
        if (exported := models[model].exported.get(name))
        and name in testsets
        and exported.data_digest != testsets[name].digest
    }
    for name in sorted(differing):
        problems.add(
            f"testsets.{name}: the exported models were tested on other images, labels or classes. "
            "Put the set's `exported` back, and give your copy beside it as `path`."
        )


def with_exported_shards(
    on_disk: dict[str, list[Path]], models: Iterable[Model]
) -> dict[str, list[Path]]:
    """Point exported pairs at their shards, which lie outside results/ and are never pruned."""
    pairs = (pair for model in models for pair in model.exported.values())
    return on_disk | {pair.fingerprint: [pair.shard] for pair in pairs if pair.shard.exists()}


def require_shards(pairs: Iterable[Pair], models: Mapping[str, Model]) -> None:
    lost = [
        exported.shard
        for pair in pairs
        if not pair.done and (exported := models[pair.model].exported.get(pair.testset))
    ]
    if lost:
        raise EffrobError(
            "A shard is missing or damaged, and its model's weights are not here: "
            f"{some(lost, 3)}. {RESTORE}"
        )
