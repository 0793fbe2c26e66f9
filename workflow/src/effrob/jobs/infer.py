"""The inference job: one pair, or a pack of them in which a failure loses only its own pair."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from effrob.jobs.isolation import Task, work_through
from effrob.planning import steps
from effrob.spec.errors import EffrobError, some
from effrob.spec.files import write_record
from effrob.spec.plan import Pair, Plan
from effrob.store.inventory import is_sound
from effrob.store.task_status import Tracker, last_status

if TYPE_CHECKING:
    from effrob.jobs.worker import Worker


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
    write_record(Path(steps.receipt(plan, "pack", str(number))), plan.packs[number])


def _failed_among(plan: Plan, pairs: Sequence[Pair], threads: int, gpu: bool) -> list[Pair]:
    @cache
    def worker() -> "Worker":
        from effrob.jobs.worker import Worker  # the parent process stays free of torch

        return Worker(plan, threads, gpu)

    tasks = [
        Task(
            key=pair.fingerprint,
            fingerprint=pair.fingerprint,
            log=steps.pair_log(pair),
            is_done=partial(is_sound, Path(pair.shard)),
            run=partial(_evaluate, pair, worker),
        )
        for pair in pairs
    ]
    work_through(plan, tasks)
    return [pair for pair in pairs if not Path(pair.shard).exists()]


def _evaluate(pair: Pair, worker: Callable[[], "Worker"], tracker: Tracker) -> None:
    Path(pair.shard).unlink(missing_ok=True)
    tracker.advance(0, worker().device_name)
    worker().evaluate(pair, tracker.advance)
