"""The config's resources, as a Snakemake rule declares them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from effrob.planning import steps
from effrob.spec.plan import Pair, Plan
from effrob.spec.resources import Resources

_SNAKEMAKE_NAMES = {"account": "slurm_account", "partition": "slurm_partition"}
_GROWING = ("mem_mb", "runtime")


@dataclass(frozen=True)
class Requests:
    """A rule's threads and resources: constants if possible, as Snakemake's functions are slow."""

    threads: Any
    resources: dict[str, Any]


def cpu_requests(plan: Plan, retried: bool) -> Requests:
    request = plan.resources.for_cpu()
    return _declared([request], lambda _: request, retried)


def gpu_requests(plan: Plan, retried: bool, pairs_of: Callable[[Any], Sequence[Pair]]) -> Requests:
    overrides = {model.spec.resources for model in plan.models.values()} | {Resources()}
    packs = ([plan.by_shard[shard] for shard in pack] for pack in plan.packs)
    sizes = {1, *(len(steps.passes(plan, pack)) for pack in packs)}
    requests = {
        (override, size): plan.resources.for_inference(override, size)
        for override in overrides
        for size in sizes
    }

    def of_job(wildcards: Any) -> Resources:
        pairs = pairs_of(wildcards)
        return requests[plan.models[pairs[0].model].spec.resources, len(steps.passes(plan, pairs))]

    return _declared(list(requests.values()), of_job, retried)


def train_requests(plan: Plan, retried: bool) -> Requests:
    """`runtime` is for each model, or for each training set of the probes on a backbone."""
    requests = []
    for pack in plan.train_packs:
        first, trainings = plan.models[pack[0]], [plan.models[name].training for name in pack]
        own = first.spec.train.resources if first.spec.train else Resources()
        sets = {name for training in trainings if training for name in training.portions}
        count = len(sets) if steps.is_probe(first) else len(pack)
        count = count if first.name in plan.to_train else 1
        requests.append(plan.resources.for_inference(own.over(first.spec.resources), count))
    possible = requests or [plan.resources.for_inference(Resources(), 1)]
    return _declared(possible, lambda wildcards: requests[int(wildcards.pack)], retried)


def _declared(
    possible: Sequence[Resources], of_job: Callable[[Any], Resources], retried: bool
) -> Requests:
    def declare(key: str) -> Any:
        if key in _GROWING and retried:
            return lambda wildcards, attempt: getattr(of_job(wildcards), key) * attempt
        values = {getattr(request, key) for request in possible}
        return (
            values.pop() if len(values) == 1 else lambda wildcards: getattr(of_job(wildcards), key)
        )

    declared = {_SNAKEMAKE_NAMES.get(key, key): declare(key) for key in Resources.model_fields}
    threads = declared.pop("threads")
    return Requests(threads, {key: value for key, value in declared.items() if value is not None})
