"""What a trained model is made from, once its training sets are indexed."""

from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path

from effrob.models.families import OWN_NAME
from effrob.planning.former_results import (
    FormerResults,
    mark_former_outputs,
    training_is_up_to_date,
)
from effrob.spec.config import Config
from effrob.spec.errors import EffrobError, Problems, some
from effrob.spec.files import FileMemo, digest
from effrob.spec.fingerprints import Former
from effrob.spec.models import Model
from effrob.spec.plan import precision_of
from effrob.spec.testsets import TestSet
from effrob.spec.training import Training, caption_words
from effrob.store.trained import folders_above, folders_on_disk, new_folder
from effrob.training.command_files import CommandFiles, command_files, command_of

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
    mark_former_outputs(models.values(), folders_on_disk().values())
    binder = _Binder(trainsets, config, memo)
    bound = dict(models)
    for name, model in models.items():
        training = None if model.spec.exported else model.training  # an export trains nothing
        if training and training.portions.keys() <= trainsets.keys():
            with problems.collect(f"models.{training.zoo}"):
                bound[name] = binder.bind(model, training)
    binder.former_results.save()
    memo.save()
    return _with_families_of_trainings(bound)


def _with_families_of_trainings(models: Mapping[str, Model]) -> dict[str, Model]:
    """An entry that loads weights from a training's folder is that run again."""
    runs = {m.training.folder.name: m.family for m in models.values() if m.training}
    joined = dict(models)
    for name, model in models.items():
        if runs and not (model.training or model.spec.family):
            folders = (folder.name for folder in folders_above(model.files))
            if family := next(filter(None, map(runs.get, folders)), None):
                joined[name] = model.model_copy(update={"family": family, "order": None})
    return joined


class _Binder:
    def __init__(self, trainsets: Mapping[str, TestSet], config: Config, memo: FileMemo) -> None:
        self._trainsets = trainsets
        self._inference = config.inference
        self._memo = memo
        self._folders = folders_on_disk()
        self._families: dict[str, str] = {}
        self._files_of = cache(command_files)
        self.former_results = FormerResults()

    def bind(self, model: Model, training: Training) -> Model:
        recipe = training.recipe
        files = self._files_of(
            command_of(training), tuple(recipe.command or ()), tuple(recipe.inputs)
        )
        network = model.former or Former(digest=training.backbone)
        random_key, fingerprint = self._fingerprints(model, training, network, files)
        tracked = (*files.plain, *files.listed, *files.further)
        found = {
            "fingerprint": fingerprint,
            "random_key": random_key,
            "folder": self._folders.setdefault(fingerprint, new_folder(model.name, fingerprint)),
            "files": {str(file): self._memo.file_digest(file) for file in tracked},
        }
        former = {"digest": digest([fingerprint, network.digest, recipe.checkpoint])}
        model = model.model_copy(
            update={
                "training": training.model_copy(update=found),
                "digest": digest([fingerprint, training.backbone, recipe.checkpoint]),
                "former": model.former and model.former.model_copy(update=former),
                "classes": self._trainsets[next(iter(training.portions))].classes,
                "label_space": None,
            }
        )
        given = model.spec.family
        family = given.replace(OWN_NAME, model.name) if given else self._family(model)
        return model.model_copy(update={"family": family, "order": None})

    def _fingerprints(
        self, model: Model, training: Training, network: Former, files: CommandFiles
    ) -> tuple[str, str]:
        """The one that release 0.2.0 gave this training, and the one to use."""
        recipe, sets = training.recipe, [self._trainsets[name] for name in training.portions]
        made_from = [
            TRAINING_VERSION,
            [(self._trainsets[name].digest, part) for name, part in training.portions.items()],
            training.seed,
            recipe.settings(),
            # A command is told nothing of the entry, whose settings only say how to load its work.
            network.digest if recipe.method else list(map(self._memo.file_digest, files.plain)),
            precision_of(model, self._inference) if recipe.method == "probe" else None,
            *self._contents(files.listed),
        ]
        fingerprint = former = digest(made_from)[:20]
        if recipe.command or model.former:
            # What release 0.2.0 overlooked is added apart, so that its results can be taken over.
            overlooked: list[object] = [*self._contents(files.further)]
            if recipe.method and network.overlooked:
                overlooked.append(training.backbone)
            if recipe.uses("list"):
                overlooked += self._reworded(sets)
            inputs = [*map(str, files.further), *(network.overlooked if recipe.method else ())]
            earlier = self._folders.get(former)
            fingerprint = self.former_results.choose(
                former,
                digest([former, overlooked])[:20] if overlooked else former,
                partial(training_is_up_to_date, model, earlier, inputs, self._trainsets),
            )
        return former, fingerprint

    def _contents(self, files: list[Path]) -> list[tuple[str, str]]:
        return [(file.name, self._memo.file_digest(file)) for file in files]

    @staticmethod
    def _reworded(sets: list[TestSet]) -> list[tuple[str, str]]:
        """The words in a command's captions, where they are not the classes' names."""
        words = ((one.name, caption_words(one)) for each in sets for one in each.classes)
        return [(name, word) for name, word in words if word != name]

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
