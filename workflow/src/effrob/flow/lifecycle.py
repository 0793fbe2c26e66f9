"""The start and the end of a run."""

import fcntl
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from effrob.planning import stamps
from effrob.planning.status import failures
from effrob.spec import paths
from effrob.spec.errors import EffrobError
from effrob.spec.plan import PLAN_VARIABLE, Plan

MOST_FAILURES_SHOWN = 20


def lock() -> int:
    """Take the results folder. The kernel frees the lock with the process, even after SIGKILL."""
    paths.STATE.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(paths.LOCK, os.O_CREAT | os.O_RDWR)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise EffrobError(
            f"Another run is writing to {paths.RESULTS}/. Wait for it, or stop it."
        ) from None
    except OSError:
        pass  # Lustre can be mounted without locks
    return descriptor


def active_run() -> str | None:
    """The run that holds the lock."""
    try:
        os.close(lock())
    except EffrobError:
        return paths.LOCK.read_text()
    return None


def start(plan: Plan) -> None:
    descriptor = lock()
    os.ftruncate(descriptor, 0)
    os.write(descriptor, plan.run.encode())
    plan.save()
    for file in plan.to_evict:
        file.unlink(missing_ok=True)


def running_plan() -> Plan:
    if not (file := os.environ.get(PLAN_VARIABLE)):
        raise EffrobError(
            f"This job was started without {PLAN_VARIABLE}. Run Snakemake without --no-hooks, "
            "and let jobs inherit its environment."
        )
    return Plan.load(Path(file))


def is_complete(plan: Plan) -> bool:
    studies = (stamps.study_is_current(plan, name) for name in plan.studies)
    return stamps.tables_are_current(plan) and all(studies)


def finish(plan: Plan) -> None:
    """Print the answer, or what stands in its way."""
    shutil.rmtree(plan.folder, ignore_errors=True)
    if not is_complete(plan):
        _print_failures(plan)
        return
    with suppress(FileNotFoundError):
        print(f"\n{(paths.RESULTS / 'warnings.txt').read_text('utf-8')}", end="")
        print(f"Pairs evaluated: {len(plan.pairs):,}. Accuracies: {paths.RESULTS}/accuracy.csv")
        for name in plan.studies:
            folder = paths.study_folder(name)
            print(f"\n{(folder / 'summary.txt').read_text('utf-8')}")
            print(f"Report: {(folder / 'report.html').absolute()}")
        if not plan.studies:
            print(f"Report: {(paths.RESULTS / 'index.html').absolute()}")


def _print_failures(plan: Plan) -> None:
    failed = [failure for failure in failures(plan, active=None) if failure.run == plan.run]
    if not failed:
        return
    lines = [f"\nerror: {len(failed):,} failed, so the tables and reports are not up to date."]
    lines += [str(failure) for failure in failed[:MOST_FAILURES_SHOWN]]
    lines.append("Mend the cause and run again. `effrob status` lists every pair;")
    lines.append("`effrob partial` reports on those that are done.")
    print("\n".join(lines), file=sys.stderr)
