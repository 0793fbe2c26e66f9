"""The inference job: one pair, or a pack of them in which a failure loses only its own pair."""

import gc
import importlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from effrob.jobs.isolation import Task, Together, work_through
from effrob.models.library import process_key
from effrob.planning import steps
from effrob.spec.collecting import grouped
from effrob.spec.errors import EffrobError, some
from effrob.spec.files import write_text
from effrob.spec.plan import Pair, Plan
from effrob.store.inventory import is_sound
from effrob.store.locks import sole_worker_on
from effrob.store.task_status import Tracker, last_status

if TYPE_CHECKING:
    from effrob.jobs.worker import Worker

MOST_MODELS_IN_A_PASS = 16
"""More would save little, and a killed job loses the pass that it was in."""


def infer_pair(plan: Plan, pair: Pair, threads: int, gpu: bool) -> None:
    if pair.done and plan.is_forced:
        Path(pair.shard).unlink(missing_ok=True)  # Snakemake restores it if the job fails
    if _failed_among(plan, [pair], threads, gpu):
        status = last_status(pair.fingerprint)
        raise EffrobError(status and status.reason)


def infer_pack(plan: Plan, number: int, threads: int, gpu: bool) -> None:
    pairs = [plan.by_shard[shard] for shard in plan.packs[number]]
    if failed := _failed_among(plan, pairs, threads, gpu):
        listed = (f"{pair.model} on {pair.testset} ({steps.pair_log(pair)})" for pair in failed)
        raise EffrobError(f"{len(failed)} of {len(pairs)} pairs failed: {some(listed)}")


def _failed_among(plan: Plan, pairs: Sequence[Pair], threads: int, gpu: bool) -> list[Pair]:
    """Pairs first run together. Any that fail so run again alone, which shows whose fault it is."""

    @cache
    def worker() -> "Worker":
        from effrob.jobs.worker import Worker

        return Worker(plan, threads, gpu)

    gc.set_threshold(100_000)  # by default, importing torch and timm spends a second collecting
    by_process = grouped((process_key(plan.models[pair.model]), pair) for pair in pairs)
    if len(by_process) > 1:
        importlib.import_module("effrob.jobs.worker")  # torch, once for all the child processes
    tasks: list[Task | Together] = []
    for process, own in by_process.items():
        for group in _groups(plan, own):
            tasks.append(Together(partial(_evaluate_together, plan, group, worker), process))
        for pair in own:
            key, is_done = pair.fingerprint, partial(is_sound, Path(pair.shard))
            alone = partial(_evaluate, pair, worker)
            tasks.append(Task(key, key, steps.pair_log(pair), is_done, alone, process))
    work_through(plan, tasks)
    return [pair for pair in pairs if not Path(pair.shard).exists()]


def _groups(plan: Plan, pairs: Sequence[Pair]) -> list[list[Pair]]:
    """The pairs of models that can share their passes. Probes share their features instead."""
    # Several models would reach torch.compile's limit of recompilations, and then run eagerly.
    most = 1 if plan.inference.compile else MOST_MODELS_IN_A_PASS
    places: dict[object, dict[str, int]] = defaultdict(dict)
    groups = defaultdict(list)
    for pair in pairs:
        if not steps.is_probe(model := plan.models[pair.model]):
            alike = places[model.geometry]
            groups[model.geometry, alike.setdefault(model.name, len(alike)) // most].append(pair)
    return [group for group in groups.values() if len(group) > 1]


def _evaluate_together(plan: Plan, pairs: Sequence[Pair], worker: Callable[[], "Worker"]) -> None:
    with sole_worker_on(*(pair.fingerprint for pair in pairs)):
        trackers = {}
        for pair in pairs:
            if not is_sound(Path(pair.shard)):
                write_text(log := steps.pair_log(pair), "")
                trackers[pair] = Tracker(pair.fingerprint, plan.run, log)
        if trackers and (failed := worker().evaluate(trackers)):
            raise EffrobError(f"{len(failed)} pairs failed, and are tried again alone.")


def _evaluate(pair: Pair, worker: Callable[[], "Worker"], tracker: Tracker) -> None:
    Path(pair.shard).unlink(missing_ok=True)
    worker().evaluate({pair: tracker})
