"""The status of each task: one pair, one training, one download, and so on.

A task's record appears when it starts, and stays if it fails. When it succeeds, the record moves
into its run's folder, where only the progress line reads it.
"""

import time
from contextlib import suppress
from pathlib import Path
from typing import Self

from effrob.spec import paths
from effrob.spec.base import Frozen
from effrob.spec.errors import EffrobError
from effrob.spec.files import read_record, write_record

_SECONDS_BETWEEN_WRITES = 2


class TaskStatus(Frozen):
    run: str
    log: Path
    reason: str | None = None
    """Why it failed. None while the task runs, and after it was killed."""
    device: str = ""
    images: int = 0


class Tracker:
    """Keeps one task's record. As a context manager, it also records how the task ended."""

    def __init__(self, key: str, run: str, log: Path) -> None:
        self._key, self._status = key, TaskStatus(run=run, log=log)
        self._write(paths.TASKS)

    def advance(self, images: int, device: str | None = None) -> None:
        """Count more images as done."""
        known = self._status
        update = {"images": known.images + images, "device": device or known.device}
        self._status = known.model_copy(update=update)
        if device or time.monotonic() - self._written_at > _SECONDS_BETWEEN_WRITES:
            self._write(paths.TASKS)

    def fail(self, reason: str) -> None:
        self._status = self._status.model_copy(update={"reason": reason})
        self._write(paths.TASKS)

    def finish(self) -> None:
        self._write(finished_folder(self._status.run))
        (paths.TASKS / f"{self._key}.json").unlink(missing_ok=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if error is None:
            self.finish()
        elif isinstance(error, Exception):
            self.fail(reason_of(error))

    def _write(self, folder: Path) -> None:
        with suppress(OSError):  # on a full disk, the task's own error matters more
            write_record(folder / f"{self._key}.json", self._status)
        self._written_at = time.monotonic()


def finished_folder(run: str) -> Path:
    return paths.RUNS / run / "finished"


def last_status(key: str, folder: Path = paths.TASKS) -> TaskStatus | None:
    """A task's record. By default, that of a task that has started and not succeeded."""
    stored = read_record(folder / f"{key}.json")
    return None if stored is None else TaskStatus.model_validate(stored)


def reason_of(error: Exception) -> str:
    expected = isinstance(error, EffrobError | OSError)
    return str(error) if expected else f"{type(error).__name__}: {error}"
