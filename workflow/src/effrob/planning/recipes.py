"""What a trained model is made from, once its training sets are indexed."""

import os
from collections.abc import Mapping
from pathlib import Path

from effrob.models.families import OWN_NAME
from effrob.spec.config import Config
from effrob.spec.errors import EffrobError, Problems, some
from effrob.spec.files import FileMemo, digest
from effrob.spec.models import Model
from effrob.spec.plan import precision_of
from effrob.spec.testsets import TestSet
from effrob.spec.training import TrainSpec
from effrob.store.trained import folders_on_disk, new_folder

TRAINING_VERSION = 1
"""Raise this when a change to the code can change the weights. Every model is then retrained."""


def with_recipes(
    models: Mapping[str, Model],
    trainsets: Mapping[str, TestSet],
    config: Config,
    memo: FileMemo,
    problems: Problems,
) -> dict[str, Model]:
    """The same models, the trained ones with their classes, fingerprint, folder and family."""
    if not trainsets:
        return dict(models)
    mixed = {tuple(model.spec.train.sets) for model in models.values() if model.spec.train}
    for names in sorted(mixed):
        indexed = [name for name in names if name in trainsets]
        for name in indexed:
            with problems.collect(f"trainsets.{name}"):
                _require_two_classes(trainsets[name])
                _require_same_classes(trainsets[name], trainsets[indexed[0]], indexed[0])
    binder = _Binder(trainsets, config, memo)
    bound = {name: binder.bind(model) for name, model in models.items()}
    memo.save()
    return bound


class _Binder:
    def __init__(self, trainsets: Mapping[str, TestSet], config: Config, memo: FileMemo) -> None:
        self._trainsets = trainsets
        self._inference = config.inference
        self._memo = memo
        self._folders = folders_on_disk()
        self._families: dict[str, str] = {}

    def bind(self, model: Model) -> Model:
        recipe, training = model.spec.train, model.training
        if not (recipe and training) or not training.portions.keys() <= self._trainsets.keys():
            return model
        scripts = {name: self._memo.file_digest(Path(name)) for name in _scripts(recipe)}
        made_from = [
            TRAINING_VERSION,
            [(self._trainsets[name].digest, part) for name, part in training.portions.items()],
            training.seed,
            recipe.settings(),
            # A command is told nothing of the entry, whose settings only say how to load its work.
            training.backbone if recipe.method else list(scripts.values()),
            precision_of(model, self._inference) if recipe.method == "probe" else None,
        ]
        fingerprint = digest(made_from)[:20]
        folder = self._folders.setdefault(fingerprint, new_folder(model.name, fingerprint))
        found = {"fingerprint": fingerprint, "folder": folder, "scripts": scripts}
        model = model.model_copy(
            update={
                "training": training.model_copy(update=found),
                "digest": digest([fingerprint, training.backbone, recipe.checkpoint]),
                "classes": self._trainsets[next(iter(training.portions))].classes,
                "label_space": None,
            }
        )
        given = model.spec.family
        family = given.replace(OWN_NAME, model.name) if given else self._family(model)
        return model.model_copy(update={"family": family, "order": None})

    def _family(self, model: Model) -> str | None:
        """Each training run is a family. A probe's result does not depend on its seed, so probes
        of one network on the same images are one run, named after the first of them.
        """
        from effrob.training.draws import WHOLE, identity  # numpy is slow to import

        assert model.training
        if model.training.recipe.method != "probe":
            return self._families.setdefault(model.training.fingerprint, model.name)
        images = {
            name: identity(self._trainsets[name].counts, part, model.training.draw_key(name))
            for name, part in model.training.portions.items()
        }
        # So far, `family` is that of the network that it starts from.
        network = model.family or model.training.zoo
        key = digest([network, {self._trainsets[name].digest: own for name, own in images.items()}])
        title = f"all of {'+'.join(images)}"
        is_free = set(images.values()) == {WHOLE} and title not in self._families.values()
        return self._families.setdefault(key, title if is_free else model.name)


def _scripts(recipe: TrainSpec) -> list[str]:
    """The arguments that name a file. An installed program is no part of a recipe."""
    program, *arguments = recipe.command or [""]
    words = [word.rpartition("=")[2] if word.startswith("-") else word for word in arguments]
    words += [] if Path(program).is_absolute() else [program]
    return [word for word in words if os.path.isfile(word)]  # noqa: PTH113 (any text may come)


def _require_two_classes(trainset: TestSet) -> None:
    if sum(map(bool, trainset.counts)) < 2:
        raise EffrobError("A classifier needs training images of two classes or more.")


def _require_same_classes(one: TestSet, first: TestSet, first_name: str) -> None:
    own, wanted = ({c.name for c in each.classes} for each in (one, first))
    if own != wanted:
        lacks = [f"lacks {some(sorted(wanted - own), 5)}"] if wanted - own else []
        adds = [f"has {some(sorted(own - wanted), 5)} besides"] if own - wanted else []
        raise EffrobError(
            f"Its classes do not match those of {first_name}, with which it is trained: it "
            f"{' and '.join(lacks + adds)}. Give both the same `classes`, or `relabel` them."
        )
