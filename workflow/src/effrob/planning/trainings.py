"""Which models a run must train, from what is under results/trained."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from effrob.spec import paths
from effrob.spec.errors import some
from effrob.spec.files import FileMemo
from effrob.spec.models import Model
from effrob.spec.plan import Pair
from effrob.spec.training import Training
from effrob.store.inventory import shards_on_disk
from effrob.store.trained import Condition, condition_of, has_list


@dataclass
class Untrained:
    to_train: set[str] = field(default_factory=set)
    """Models that get new weights. Any shards that they have are from other weights."""
    to_list: list[str] = field(default_factory=list)
    """Models that lack only their train.csv."""


def find_untrained(
    models: Mapping[str, Model], unevaluated: Container[str], memo: FileMemo
) -> Untrained:
    """Weights that were deleted to save room are trained again only when a pair needs them."""
    found = Untrained()
    # Entries that differ only in name or group are trained once.
    sharing: dict[str, dict[str, Training]] = defaultdict(dict)
    for name, model in models.items():
        if model.training:
            sharing[model.training.fingerprint][name] = model.training
    for trainings in sharing.values():
        states = {name: condition_of(one, memo.file_digest) for name, one in trainings.items()}
        first = next(iter(trainings))
        if any(
            state is Condition.DAMAGED or (state is Condition.ABSENT and name in unevaluated)
            for name, state in states.items()
        ):
            found.to_train |= trainings.keys()
        elif not has_list(trainings[first], memo.file_digest):
            found.to_list.append(first)
    memo.save()
    return found


def without_shards(
    pairs: Sequence[Pair], retrained: Container[str]
) -> tuple[list[Pair], tuple[Path, ...]]:
    """Mark the pairs of retrained models as not done. Also returns their shards, to set aside."""
    stale = {pair.fingerprint for pair in pairs if pair.done and pair.model in retrained}
    on_disk = shards_on_disk() if stale else {}
    renewed = [
        pair._replace(shard=str(paths.shard(*pair[:3])), done=False)
        if pair.fingerprint in stale
        else pair
        for pair in pairs
    ]
    return renewed, tuple(sorted(file for key in stale for file in on_disk[key]))


def retraining_warning(models: Mapping[str, Model], memo: FileMemo) -> str | None:
    """Names the models whose weights are damaged."""
    if names := sorted(find_untrained(models, (), memo).to_train):
        return f"The trained weights of {some(names)} are damaged. A run trains them again."
    return None
