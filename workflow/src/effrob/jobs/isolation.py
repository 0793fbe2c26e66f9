"""A job's tasks in a child process, so that one which fails or takes it down loses only itself."""

import multiprocessing
import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

from effrob.spec.errors import EffrobError, NeedsNewProcessError
from effrob.spec.plan import Plan
from effrob.store.locks import sole_worker_on
from effrob.store.task_status import Tracker

_TRY_AGAIN = 75


@dataclass(frozen=True)
class Task:
    key: str
    """The key of its status record."""
    fingerprint: str
    log: Path
    is_done: Callable[[], bool]
    """Whether an earlier attempt, or a job that outlived its run, has done it."""
    run: Callable[[Tracker], None]
    process: str = ""
    """Neighbours share a process only if this is equal."""


@dataclass(frozen=True)
class Together:
    """Does the work of several later tasks at once. If it fails, they start in a new process."""

    run: Callable[[], None]
    process: str = ""


def work_through(plan: Plan, tasks: Sequence[Task | Together]) -> bool:
    """Run the tasks. Returns whether a retry may help: a process was killed or lacked memory."""
    context = multiprocessing.get_context("fork")
    remaining, retried, was_cut_short = tasks, set(), False
    while remaining:
        started, announce = context.Pipe(duplex=False)
        child = context.Process(target=_work, args=(plan, remaining, announce))
        child.start()
        announce.close()
        last = 0
        with suppress(EOFError):
            while True:
                last = started.recv()
        child.join()
        task = remaining[last]
        if isinstance(task, Task):
            if child.exitcode == _TRY_AGAIN and task.key not in retried:
                retried.add(task.key)
                remaining = remaining[last:]
                continue
            if child.exitcode is not None and child.exitcode < 0 and not task.is_done():
                _record_crash(plan, task, signal.Signals(-child.exitcode).name)
            was_cut_short |= bool(child.exitcode)
        remaining = remaining[last + 1 :]
    return was_cut_short


def _work(plan: Plan, tasks: Sequence[Task | Together], announce: Connection) -> None:
    for position, task in enumerate(tasks):
        if task.process != tasks[0].process:
            return
        announce.send(position)
        if isinstance(task, Together):
            try:
                task.run()
            except (EffrobError, OSError) as error:
                sys.exit(str(error))
            continue
        with sole_worker_on(task.fingerprint):
            if task.is_done():
                continue
            with _output_to(task.log):
                try:
                    with Tracker(task.key, plan.run, task.log) as tracker:
                        task.run(tracker)
                except (EffrobError, OSError) as error:
                    print(f"error: {error}", file=sys.stderr)
                    if isinstance(error, NeedsNewProcessError):
                        sys.exit(_TRY_AGAIN)
                except Exception:
                    traceback.print_exc()
                    return  # a CUDA fault can spoil the whole process


def _record_crash(plan: Plan, task: Task, signal_name: str) -> None:
    reason = (
        f"its process was killed by {signal_name}. If memory ran out, raise `resources.mem_mb`."
    )
    Tracker(task.key, plan.run, task.log).fail(reason)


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
