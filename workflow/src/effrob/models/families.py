"""Which models are not independent of each other, and their order along a path."""

import os
import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from effrob.spec.collecting import grouped
from effrob.spec.models import Model

_SUFFIX = re.compile(r"(\.(pt|pth|tar|bin|ckpt|safetensors))+$")
_COUNTER = re.compile(
    r"(?:(?<![a-z])(?:epoch|ep|step|iter|iteration|checkpoint|ckpt)|(?<![a-z0-9.])e)[-_= ]?(\d+)"
    r"(?:-ba\d+|[-_]\d+\.\d+)?"  # then Composer's batch, or a score without a name
)
_SCORE = re.compile(
    r"(?<![a-z])((val|valid|validation|train|test|eval)[-_]?)?"
    r"(loss|acc|accuracy|top[15]|f1|auc|auroc|err|error|score)([@_]?(top)?[15](?=[=_-]\d))?"
    r"[=_-]?\d+(\.\d+)?"
)
_RUN_MARK = re.compile(r"(?<![a-z])(?:seed|run|trial|fold|version|lr|wd)[-_=]?\d[\d.]*(?:e-\d+)?")
_LAST_NUMBER = re.compile(r"(?<![^-_])(\d+)$")
_RUN_FOLDER = re.compile(r"(seed|run|trial|fold|version)[-_=]?\d+(/checkpoints)?$", re.IGNORECASE)
_ROLES = {"best", "last", "latest", "final", "checkpoint", "ckpt", "model", "ema", "swa"}

OWN_NAME = "{name}"
"""In a `family`, this stands for each model's own name."""
PERHAPS_ONE_RUN = (
    "These files lie in one folder, and their names do not show that they are separate training "
    "runs. Unless a study's `family_rules` join them, they count as independent, which can give a "
    "false verdict. If they are one run's checkpoints, give them one `family`. If each is a run "
    f"of its own, set `family: '{OWN_NAME}'`."
)


class _Run(NamedTuple):
    """One training run. A folder can hold several, so the rest of a file's name counts too."""

    folder: str
    words: tuple[str, ...]


def with_families(models: Sequence[Model], epochs: Mapping[str, float | None]) -> list[Model]:
    """The models with their families. A family that the user gave is kept.

    `epochs` has what each model's checkpoint records.

    An entry with `train` gets the family of the network that it starts from.
    """
    runs = {m.name: _run(path, epochs.get(m.name)) for m in models if (path := _weights(m))}
    families: dict[str, list[Model]] = defaultdict(list)
    for model in models:
        if model.family:
            families[model.family.replace(OWN_NAME, model.name)].append(model)
    loose = [m for m in models if not m.family and m.spec.identifier]
    evaluated, backbones = ([m for m in loose if bool(m.spec.train) == b] for b in (False, True))
    below, run_of = _names_below(models), {name: run for name, (run, _) in runs.items()}
    related = _related(evaluated, run_of)
    for members in related + _related(backbones, run_of):
        if len(members) > 1:
            families[_name(members, below)] += members
    numbers = {name: number for name, (_, number) in runs.items()}
    changed = {
        model.name: model.model_copy(update={"family": family, "order": order})
        for family, members in families.items()
        for model, order in zip(members, _orders(members, numbers, epochs), strict=True)
    }
    progress = {name: epochs.get(name) if at is None else at for name, at in numbers.items()}
    for doubtful in _perhaps_one_run(related, run_of, progress):
        for model in (changed.get(model.name, model) for model in doubtful):
            changed[model.name] = model.model_copy(
                update={"assumptions": (*model.assumptions, PERHAPS_ONE_RUN)}
            )
    return [changed.get(model.name, model) for model in models]


def _perhaps_one_run(
    families: Sequence[Sequence[Model]],
    runs: Mapping[str, _Run],
    progress: Mapping[str, float | None],
) -> Iterator[list[Model]]:
    """The models of families that share a folder, and are not clearly separate runs."""
    folders: dict[Hashable, list[Sequence[Model]]] = defaultdict(list)
    for family in families:
        if run := runs.get(family[0].name):
            marks = tuple(_RUN_MARK.findall("-".join(run.words)))
            folders[run.folder, _network(family[0]), family[0].group, marks].append(family)
    for neighbours in folders.values():
        reached = [{progress.get(model.name) for model in family} - {None} for family in neighbours]
        if len(known := list(filter(None, reached))) > 1:
            # One run passes each epoch once.
            suspects = [] if set.intersection(*known) else [neighbours]
        else:
            alike: dict[Hashable, list[Sequence[Model]]] = defaultdict(list)
            for family in neighbours:
                entry, letters = family[0].name.partition(":")[0], runs[family[0].name].words
                alike[entry, re.sub(r"[\d.]", "", "".join(letters))].append(family)
            suspects = [together for together in alike.values() if len(together) > 1]
        yield from ([model for family in together for model in family] for together in suspects)


def _weights(model: Model) -> Path | None:
    return model.spec.checkpoint or model.spec.folder


def _network(model: Model) -> Hashable:
    spec = model.spec
    return spec.kind, "" if spec.folder else spec.identifier, spec.pretrained


def _run(path: Path, epoch: float | None) -> tuple[_Run, float | None]:
    """The run that a path is from, and the epoch or step in its name."""
    folder, name = os.path.split(os.path.abspath(path.expanduser()))  # noqa: PTH100
    words, number = _without_marks(name, epoch, in_a_run=bool(_RUN_FOLDER.search(folder)))
    above, own = os.path.split(folder)
    if (step := _without_marks(own, None))[1] is not None and not step[0]:
        folder, number = above, step[1]  # as in run/checkpoint-500/model.safetensors
    return _Run(folder, words), number


def _without_marks(
    name: str, epoch: float | None, *, in_a_run: bool = False
) -> tuple[tuple[str, ...], float | None]:
    text = _SUFFIX.sub("", name.lower())
    counter = _COUNTER
    # In model_12, the number can be a seed, unless the file or its folder says otherwise.
    bare = None if _COUNTER.search(text) else _LAST_NUMBER.search(text)
    if bare and (in_a_run or (epoch is not None and abs(int(bare[1]) - epoch) <= 1)):
        counter = _LAST_NUMBER
    found = counter.search(text)
    words = re.split(r"[-_ ]+", _SCORE.sub(" ", counter.sub(" ", text)))
    kept = tuple(word for word in words if word and word not in _ROLES)
    return kept, float(found[1]) if found else None


def _related(models: Sequence[Model], runs: Mapping[str, Hashable]) -> list[list[Model]]:
    """Join the models that have the same weights, or come from one run."""
    parent = list(range(len(models)))

    def root(index: int) -> int:
        while parent[index] != index:
            parent[index] = index = parent[parent[index]]
        return index

    first: dict[Hashable, int] = {}
    for index, model in enumerate(models):
        spec = model.spec
        weights = runs.get(model.name) or (spec.revision, repr(spec.args))
        keys: list[Hashable] = [(_network(model), weights)]
        if spec.checkpoint:
            keys.append(model.files[str(spec.checkpoint.expanduser())])
        for key in keys:
            parent[root(index)] = root(first.setdefault(key, index))
    return list(grouped((root(index), model) for index, model in enumerate(models)).values())


def _names_below(models: Sequence[Model]) -> dict[str, int]:
    """How many models have each name, or start with it and a colon."""
    counts: dict[str, int] = defaultdict(int)
    for name in [model.name for model in models] + [m.family for m in models if m.family]:
        parts = name.split(":")
        for end in range(len(parts)):
            counts[":".join(parts[: end + 1])] += 1
    return counts


def _name(members: Sequence[Model], below: Mapping[str, int]) -> str:
    """The start that their names alone share, or else the first one's name."""
    columns = zip(*(model.name.split(":") for model in members), strict=False)
    shared = ":".join(parts[0] for parts in takewhile(lambda parts: len(set(parts)) == 1, columns))
    return shared if below.get(shared) == len(members) else members[0].name


def _orders(
    members: Sequence[Model],
    numbers: Mapping[str, float | None],
    epochs: Mapping[str, float | None],
) -> Sequence[float | None]:
    """Each member's order, all by one measure. A family of several paths gets no order."""
    alphas = [m.spec.wise_ft.alphas[0] if m.spec.wise_ft else None for m in members]
    recorded, named = ([found.get(m.name) for m in members] for found in (epochs, numbers))
    mixes = any(alpha is not None for alpha in alphas)
    for orders in [alphas] if mixes else [*([] if None in recorded else [recorded]), named]:
        known = [order for order in orders if order is not None]
        if len(set(known)) > max(1, len(known) / 2):
            return orders
    return [None] * len(members)
