"""Which pending pairs, and which models to train, share a process."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import cycle

from effrob.data.pixels import cache_path
from effrob.models.library import process_key
from effrob.planning import steps
from effrob.spec import paths
from effrob.spec.collecting import batched, grouped
from effrob.spec.models import Model
from effrob.spec.plan import Pair, Plan

MOST_CPU_JOBS = 8
CORES_PER_DECODING_JOB = 8
"""Without the pixel cache, jobs are few and wide, so that many models share each decoding."""
IMAGES_PER_CPU_PACK = 100_000
IMAGES_PER_GPU_PACK = 500_000
"""Enough to make a process's start-up small, and few enough that the last job ends soon."""


@dataclass(frozen=True)
class Machine:
    cores: int
    cards: int


def with_packs(plan: Plan, machine: Machine | None, to_list: Collection[str] = ()) -> Plan:
    """Pack as the config says, or else so that a few long jobs fill the machine.

    `to_list` has the trained models that lack only their list of images.
    """
    pending = [p for p in plan.pairs if not (p.done or plan.models[p.model].spec.predictions)]
    probing = [pair for pair in pending if steps.is_probe(plan.models[pair.model])]
    others = [pair for pair in pending if not steps.is_probe(plan.models[pair.model])]
    models = len({pair.model for pair in others})
    per_model = math.ceil(len(others) / max(models, 1)) or 1
    size, resources, at_once = plan.inference.pack, plan.resources, None
    if machine and pending:
        threads = resources.threads
        readers = len({steps.reader(plan.models[pair.model]) for pair in pending})
        is_decoding = _decodes_twice(plan, others)
        usual = math.ceil(machine.cores / CORES_PER_DECODING_JOB) if is_decoding else MOST_CPU_JOBS
        at_once = machine.cards or (machine.cores // threads if threads else usual)
        at_once = max(min(at_once, machine.cores, readers), 1)
        images = sum(sum(plan.testsets[pair.testset].counts) for pair in others)
        per_pack = IMAGES_PER_GPU_PACK if machine.cards else IMAGES_PER_CPU_PACK
        jobs = at_once * (1 if is_decoding else max(math.ceil(images / per_pack / at_once), 1))
        size, others = math.ceil(models / jobs) * per_model, _dealt(others, jobs)
        resources = resources.model_copy(update={"threads": threads or machine.cores // at_once})
    else:  # models of one geometry become neighbours, so that they share their passes
        others.sort(key=lambda pair: str(plan.models[pair.model].geometry))
    trainings = _train_packs(plan, max(size // per_model, 1), at_once)
    trainings += (tuple(to_list),) if to_list else ()
    plan = plan.model_copy(update={"train_packs": trainings, "resources": resources})
    packs = _packs(plan, others, size) if at_once or size > 1 else ()
    return plan.model_copy(update={"packs": packs + _probe_packs(plan, probing)})


def _decodes_twice(plan: Plan, pairs: Sequence[Pair]) -> bool:
    """Whether models could share a pass over images that the pixel cache will not have."""
    reads = ((pair.testset, plan.models[pair.model]) for pair in pairs)
    readers = Counter((name, model.geometry, process_key(model)) for name, model in reads)
    return any(
        not cache_path(paths.PIXELS, plan.testsets[name], geometry).exists()
        for (name, geometry, _), n in readers.items()
        if n > 1 and geometry and geometry not in plan.to_cache.get(name, ())
    )


def _dealt(pairs: Sequence[Pair], jobs: int) -> list[Pair]:
    """Deal the models to jobs in snake order, since configs tend to go from small to large."""
    turns = cycle([*range(jobs), *reversed(range(jobs))])
    job_of = dict(zip(dict.fromkeys(pair.model for pair in pairs), turns, strict=False))
    return sorted(pairs, key=lambda pair: job_of[pair.model])


def _train_packs(plan: Plan, size: int, at_once: int | None) -> tuple[tuple[str, ...], ...]:
    """The probes on a backbone share a job. Other models are dealt out, the longest first."""
    alike: dict[object, list[Model]] = defaultdict(list)
    models = [plan.models[name] for name in plan.to_train]
    for model in {model.training.fingerprint: model for model in models if model.training}.values():
        recipe = model.spec.train
        assert recipe
        awaited = model.download if model.download in plan.to_fetch else None
        backbone = steps.reader(model) if steps.is_probe(model) else None
        resources = recipe.resources.over(model.spec.resources)
        alike[resources, recipe.pack, awaited, backbone].append(model)
    packs = []
    for members in alike.values():
        recipe = members[0].spec.train
        assert recipe
        jobs = math.ceil(len(members) / (recipe.pack or size))
        if steps.is_probe(members[0]):
            jobs = 1
        elif at_once and not recipe.pack:
            jobs = min(at_once, len(members))
        names = [m.name for m in sorted(members, key=lambda m: -_effort(plan, m))]
        packs += [tuple(names[first::jobs]) for first in range(jobs)]
    return tuple(packs)


def _effort(plan: Plan, model: Model) -> float:
    assert model.training
    recipe, portions = model.training.recipe, model.training.portions
    images = sum(part * sum(plan.trainsets[name].counts) for name, part in portions.items())
    return recipe.steps * recipe.batch_size if recipe.steps else images * (recipe.epochs or 1)


def _probe_packs(plan: Plan, pending: Sequence[Pair]) -> tuple[tuple[str, ...], ...]:
    """One process for the heads on a backbone, which then reads each set once."""
    packs = defaultdict(list)
    for pair in pending:
        model, awaited = plan.models[pair.model], steps.preparations(plan, pair)
        packs[steps.reader(model), model.spec.resources, awaited].append(pair.shard)
    return tuple(map(tuple, packs.values()))


def _packs(plan: Plan, pending: Sequence[Pair], size: int) -> tuple[tuple[str, ...], ...]:
    """Keep a model's pairs together, and join only models that ask for the same resources.

    Pairs that wait for different jobs stay apart, so that a failure holds back no other pair.
    """
    together = grouped(((p.model, steps.preparations(plan, p)), p.shard) for p in pending)
    packs: dict[object, list[list[str]]] = defaultdict(list)
    for (model, awaited), shards in together.items():
        alike = packs[plan.models[model].spec.resources, awaited, plan.training_jobs.get(model)]
        for chunk in batched(shards, size):
            if alike and len(alike[-1]) + len(chunk) <= size:
                alike[-1].extend(chunk)
            else:
                alike.append(chunk)
    return tuple(tuple(pack) for alike in packs.values() for pack in alike)
