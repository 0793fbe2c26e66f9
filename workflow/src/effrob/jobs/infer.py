"""The inference job: one pair, or a pack of them in which a failure loses only its own pair."""

import multiprocessing
import os
import signal
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING

from effrob.planning import steps
from effrob.spec.errors import EffrobError, some
from effrob.spec.plan import Pair, Plan
from effrob.store import attempts
from effrob.store.inventory import damage_of

if TYPE_CHECKING:
    from effrob.jobs.worker import Worker


def infer_pair(plan: Plan, pair: Pair, threads: int, gpu: bool) -> None:
    # A pair that was planned as done only gets a job when the user forces it.
    if pair.done or not _is_finished(pair):
        with attempts.attempting(pair.fingerprint, plan.run, steps.pair_log(pair)):
            _start_worker(plan, threads, gpu).evaluate(pair)


def infer_pack(plan: Plan, pairs: Sequence[Pair], threads: int, gpu: bool) -> None:
    """Evaluate in a child process, and start another for the rest if a pair takes it down."""
    context = multiprocessing.get_context("fork")
    remaining = [pair for pair in pairs if not _is_finished(pair)]
    while remaining:
        started, announce = context.Pipe(duplex=False)
        child = context.Process(target=_work, args=(plan, remaining, threads, gpu, announce))
        child.start()
        announce.close()
        last = 0
        with suppress(EOFError):
            while True:
                last = started.recv()
                print(f"{remaining[last].model} on {remaining[last].testset}", flush=True)
        child.join()
        if child.exitcode is not None and child.exitcode < 0:
            _record_crash(plan, remaining[last], signal.Signals(-child.exitcode).name)
        remaining = remaining[last + 1 :]
    if failed := [pair for pair in pairs if not Path(pair.shard).exists()]:
        listed = (f"{pair.model} on {pair.testset} ({steps.pair_log(pair)})" for pair in failed)
        raise EffrobError(f"{len(failed)} of {len(pairs)} pairs failed: {some(listed)}")


def _start_worker(plan: Plan, threads: int, gpu: bool) -> "Worker":
    from effrob.jobs.worker import Worker  # a pack's parent process stays free of torch

    return Worker(plan, threads, gpu)


def _is_finished(pair: Pair) -> bool:
    """By an earlier attempt, or by a job that outlived its run."""
    return Path(pair.shard).exists() and damage_of(Path(pair.shard)) is None


def _work(plan: Plan, pairs: Sequence[Pair], threads: int, gpu: bool, announce: Connection) -> None:
    worker = None
    for position, pair in enumerate(pairs):
        announce.send(position)
        log = steps.pair_log(pair)
        with _output_to(log):
            try:
                with attempts.attempting(pair.fingerprint, plan.run, log):
                    worker = worker or _start_worker(plan, threads, gpu)
                    worker.evaluate(pair)
            except (EffrobError, OSError) as error:
                print(f"error: {error}", file=sys.stderr)
            except Exception:
                traceback.print_exc()
                return  # a CUDA fault can spoil the whole process


def _record_crash(plan: Plan, pair: Pair, signal_name: str) -> None:
    if not Path(pair.shard).exists():
        reason = f"its process died of {signal_name}. If memory ran out, raise `resources.mem_mb`."
        attempt = attempts.Attempt(run=plan.run, log=steps.pair_log(pair), reason=reason)
        attempts.record(pair.fingerprint, attempt)


@contextmanager
def _output_to(log: Path) -> Iterator[None]:
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("w") as file:
        os.dup2(file.fileno(), sys.stdout.fileno())
        os.dup2(file.fileno(), sys.stderr.fileno())
    try:
        yield
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
