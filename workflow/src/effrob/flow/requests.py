"""The config's resources, as a Snakemake rule declares them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from effrob.spec.plan import Pair, Plan
from effrob.spec.resources import Resources

_SNAKEMAKE_NAMES = {"account": "slurm_account", "partition": "slurm_partition"}
_GROWING = ("mem_mb", "runtime")


@dataclass(frozen=True)
class Requests:
    """Constants where every job asks for the same, since Snakemake pays for a function per job."""

    threads: Any
    resources: dict[str, Any]


def cpu_requests(plan: Plan, retried: bool) -> Requests:
    request = plan.resources.for_cpu()
    return _declared([request], lambda _: request, retried)


def gpu_requests(plan: Plan, retried: bool, pairs_of: Callable[[Any], Sequence[Pair]]) -> Requests:
    overrides = {model.spec.resources for model in plan.models.values()} | {Resources()}
    sizes = {1, *map(len, plan.packs)}
    requests = {
        (override, size): plan.resources.for_inference(override, size)
        for override in overrides
        for size in sizes
    }

    def of_job(wildcards: Any) -> Resources:
        pairs = pairs_of(wildcards)
        return requests[plan.models[pairs[0].model].spec.resources, len(pairs)]

    return _declared(list(requests.values()), of_job, retried)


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
