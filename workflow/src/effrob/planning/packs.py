"""Which pending pairs share a process."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from effrob.planning import steps
from effrob.spec.plan import Pair, Plan

MOST_CPU_JOBS = 8
IMAGES_PER_CPU_PACK = 100_000
IMAGES_PER_GPU_PACK = 500_000
"""Enough to make a process's start-up small, and few enough that the last job ends soon."""


@dataclass(frozen=True)
class Machine:
    cores: int
    cards: int


def with_packs(plan: Plan, machine: Machine | None) -> Plan:
    """Pack as the config says, or else so that a few long jobs fill the machine."""
    pending = [p for p in plan.pairs if not (p.done or plan.models[p.model].spec.predictions)]
    if machine is None or not pending:
        size = plan.inference.pack
        return plan.model_copy(update={"packs": _packs(plan, pending, size) if size > 1 else ()})
    models = len({pair.model for pair in pending})
    threads = plan.resources.threads
    at_once = machine.cards or (machine.cores // threads if threads else MOST_CPU_JOBS)
    at_once = max(min(at_once, machine.cores, models), 1)
    images = sum(sum(plan.testsets[pair.testset].counts) for pair in pending)
    per_pack = IMAGES_PER_GPU_PACK if machine.cards else IMAGES_PER_CPU_PACK
    jobs = at_once * max(math.ceil(images / per_pack / at_once), 1)
    size = math.ceil(models / jobs) * math.ceil(len(pending) / models)
    resources = plan.resources.model_copy(update={"threads": threads or machine.cores // at_once})
    return plan.model_copy(update={"packs": _packs(plan, pending, size), "resources": resources})


def _packs(plan: Plan, pending: Sequence[Pair], size: int) -> tuple[tuple[str, ...], ...]:
    """Keep a model's pairs together, and join only models that ask for the same resources.

    Pairs that wait for different jobs stay apart, so that a failure holds back no other pair.
    """
    together = defaultdict(list)
    for pair in pending:
        together[pair.model, steps.preparations(plan, pair)].append(pair.shard)
    packs: dict[object, list[list[str]]] = defaultdict(list)
    for (model, awaited), shards in together.items():
        alike = packs[plan.models[model].spec.resources, awaited]
        for start in range(0, len(shards), size):
            chunk = shards[start : start + size]
            if alike and len(alike[-1]) + len(chunk) <= size:
                alike[-1].extend(chunk)
            else:
                alike.append(chunk)
    return tuple(tuple(pack) for alike in packs.values() for pack in alike)
