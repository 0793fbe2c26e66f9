"""Which pending pairs share a process."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence

from effrob.spec.models import Model
from effrob.spec.plan import Pair
from effrob.spec.resources import Resources


def plan_packs(
    pending: Sequence[Pair], models: Mapping[str, Model], size: int, unlabelled: Container[str] = ()
) -> tuple[tuple[str, ...], ...]:
    """Keep a model's pairs together, and join only models that ask for the same resources.

    A set that is yet to be labelled gets its own packs, so that its failure holds back no other.
    """
    if size == 1:
        return ()
    together = defaultdict(list)
    for pair in pending:
        together[pair.model, pair.testset if pair.testset in unlabelled else None].append(
            pair.shard
        )
    packs: dict[tuple[Resources, str | None], list[list[str]]] = defaultdict(list)
    for (model, awaited), shards in together.items():
        alike = packs[models[model].spec.resources, awaited]
        for start in range(0, len(shards), size):
            chunk = shards[start : start + size]
            if alike and len(alike[-1]) + len(chunk) <= size:
                alike[-1].extend(chunk)
            else:
                alike.append(chunk)
    return tuple(tuple(pack) for alike in packs.values() for pack in alike)
