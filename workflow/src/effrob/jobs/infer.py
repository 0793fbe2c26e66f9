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
from effrob.store import attempts, finished
from effrob.store.inventory import is_sound
from effrob.store.journal import PairJournal

if TYPE_CHECKING:
    from effrob.jobs.worker import Worker


def infer_pair(plan: Plan, pair: Pair, threads: int, gpu: bool) -> None:
    shard = Path(pair.shard)
    if not (pair.done and plan.is_forced) and is_sound(shard):
        return  # a job of a killed run has finished it meanwhile
    if _failed_among(plan, [(pair, finished.home(shard))], threads, gpu):
        attempt = attempts.last_attempt(pair.fingerprint)
        raise EffrobError(attempt and attempt.reason)
    finished.restore(shard)


def infer_pack(plan: Plan, number: int, threads: int, gpu: bool) -> None:
    pairs = [plan.by_shard[shard] for shard in plan.packs[number]]
    work = [(pair, Path(pair.shard)) for pair in pairs]
    if failed := _failed_among(plan, work, threads, gpu):
        listed = (f"{pair.model} on {pair.testset} ({steps.pair_log(pair)})" for pair in failed)
        raise EffrobError(f"{len(failed)} of {len(pairs)} pairs failed: {some(listed)}")
    write_record(Path(steps.receipt(plan, "pack", str(number))), plan.packs[number])


Work = Sequence[tuple[Pair, Path]]
"""Each pair, with the file to write."""


def _failed_among(plan: Plan, work: Work, threads: int, gpu: bool) -> list[Pair]:
    @cache
    def worker() -> "Worker":
        from effrob.jobs.worker import Worker  # the parent process stays free of torch

        return Worker(plan, threads, gpu)

    tasks = [
        Task(
            key=pair.fingerprint,
            fingerprint=pair.fingerprint,
            log=steps.pair_log(pair),
            is_done=partial(is_sound, file),
            run=partial(_evaluate, plan, pair, file, worker),
        )
        for pair, file in work
    ]
    work_through(plan, tasks)
    return [pair for pair, file in work if not file.exists()]


def _evaluate(plan: Plan, pair: Pair, file: Path, worker: Callable[[], "Worker"]) -> None:
    file.unlink(missing_ok=True)
    journal = PairJournal(plan, pair, worker().device_name)
    worker().evaluate(pair._replace(shard=str(file)), journal.add)
    journal.close()
