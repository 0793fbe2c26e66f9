"""Who is using results/. The kernel frees a lock with its process, even after SIGKILL."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import cycle
from pathlib import Path

from effrob.spec import paths
from effrob.spec.errors import EffrobError
from effrob.spec.gpus import VISIBLE
from effrob.spec.plan import Plan


def lock_results(run: str) -> None:
    """Keep other runs out, for as long as this process lives."""
    if (descriptor := _take(paths.LOCK)) is None:
        raise EffrobError(f"Another run is writing to {paths.RESULTS}/. Wait for it, or stop it.")
    os.ftruncate(descriptor, 0)
    os.write(descriptor, run.encode())


def active_run() -> str | None:
    """The run that holds the results."""
    return paths.LOCK.read_text(errors="replace") if _is_held(paths.LOCK) else None


def register_job(plan: Plan) -> None:
    """Show, for as long as this process lives, that its run still has a job."""
    _take(plan.folder / "alive", fcntl.LOCK_SH)


def runs_with_live_jobs() -> list[str]:
    return [file.parent.name for file in paths.RUNS.glob("*/alive") if _is_held(file)]


def claim_card(plan: Plan) -> None:
    """Wait for a GPU that no other job of this run has, and hide the others from this process."""
    for number, card in cycle(enumerate(plan.cards)):
        if _take(plan.folder / f"card-{number}") is not None:
            os.environ[VISIBLE] = card
            return
        time.sleep(0.05)


@contextmanager
def sole_worker_on(*fingerprints: str) -> Iterator[None]:
    """Wait for any job of a killed run that is still at this work. Each has one byte to lock."""
    paths.STATE.mkdir(parents=True, exist_ok=True)
    with paths.JOB_LOCKS.open("ab") as file:
        with suppress(OSError):  # Lustre can be mounted without locks
            for fingerprint in sorted(fingerprints):  # in one order, so that no two jobs deadlock
                fcntl.lockf(file, fcntl.LOCK_EX, 1, int(fingerprint[:15], 16))
        yield


def _take(file: Path, kind: int = fcntl.LOCK_EX) -> int | None:
    file.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(file, os.O_CREAT | os.O_RDWR, 0o666)
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    except OSError:
        pass  # as above
    return descriptor


def _is_held(file: Path) -> bool:
    if not file.exists():
        return False
    if (descriptor := _take(file)) is not None:
        os.close(descriptor)
    return descriptor is None
