"""The inference job: one pair, or a pack of them in which a failure loses only its own pair."""

import multiprocessing
import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING

from effrob.planning import steps
from effrob.spec.errors import EffrobError, NeedsNewProcessError, some
from effrob.spec.files import write_record
from effrob.spec.plan import Pair, Plan
from effrob.store import attempts, finished
from effrob.store.inventory import is_sound
from effrob.store.journal import PairJournal
from effrob.store.locks import sole_worker_on

if TYPE_CHECKING:
    from effrob.jobs.worker import Worker

_TRY_AGAIN = 75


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
    """Evaluate in a child process, and start another for the rest if a pair takes it down."""
    context = multiprocessing.get_context("fork")
    remaining, retried = work, set()
    while remaining:
        started, announce = context.Pipe(duplex=False)
        child = context.Process(target=_work, args=(plan, remaining, threads, gpu, announce))
        child.start()
        announce.close()
        last = 0
        with suppress(EOFError):
            while True:
                last = started.recv()
        child.join()
        pair, file = remaining[last]
        if child.exitcode == _TRY_AGAIN and pair not in retried:
            retried.add(pair)
            remaining = remaining[last:]
            continue
        if child.exitcode is not None and child.exitcode < 0 and not file.exists():
            _record_crash(plan, pair, signal.Signals(-child.exitcode).name)
        remaining = remaining[last + 1 :]
    return [pair for pair, file in work if not file.exists()]


def _work(plan: Plan, work: Work, threads: int, gpu: bool, announce: Connection) -> None:
    @cache
    def worker() -> "Worker":
        from effrob.jobs.worker import Worker  # the parent process stays free of torch

        return Worker(plan, threads, gpu)

    for position, (pair, file) in enumerate(work):
        announce.send(position)
        with sole_worker_on(pair.fingerprint):
            if is_sound(file):  # by an earlier attempt, or by a job that outlived its run
                continue
            file.unlink(missing_ok=True)
            with _output_to(steps.pair_log(pair)):
                try:
                    _evaluate(plan, pair, file, worker)
                except (EffrobError, OSError) as error:
                    print(f"error: {error}", file=sys.stderr)
                    if isinstance(error, NeedsNewProcessError):
                        sys.exit(_TRY_AGAIN)
                except Exception:
                    traceback.print_exc()
                    return  # a CUDA fault can spoil the whole process


def _evaluate(plan: Plan, pair: Pair, file: Path, worker: Callable[[], "Worker"]) -> None:
    with attempts.attempting(pair.fingerprint, plan.run, steps.pair_log(pair)):
        journal = PairJournal(plan, pair, worker().device_name)
        worker().evaluate(pair._replace(shard=str(file)), journal.add)
        journal.close()


def _record_crash(plan: Plan, pair: Pair, signal_name: str) -> None:
    reason = f"its process died of {signal_name}. If memory ran out, raise `resources.mem_mb`."
    attempt = attempts.Attempt(run=plan.run, log=steps.pair_log(pair), reason=reason)
    attempts.record(pair.fingerprint, attempt)


@contextmanager
def _output_to(log: Path) -> Iterator[None]:
    log.parent.mkdir(parents=True, exist_ok=True)
    log.write_text("")
    with log.open("a") as file:  # the job's own output may be appended to it too
        os.dup2(file.fileno(), sys.stdout.fileno())
        os.dup2(file.fileno(), sys.stderr.fileno())
    try:
        yield
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
