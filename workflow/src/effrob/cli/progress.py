"""The display of a run: one line that moves in a terminal, and plain lines elsewhere."""

import os
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from tqdm import tqdm

from effrob.planning.steps import passes
from effrob.spec import paths
from effrob.spec.plan import Plan
from effrob.store.task_status import TaskStatus, finished_folder, last_status
from effrob.store.trained import RECORD

SECONDS_BETWEEN_PLAIN_LINES = 30
_RATE_WINDOW = 60  # readings, a second apart


class Progress:
    def __init__(self, plan: Plan) -> None:
        self._run = plan.run
        self._finished: dict[str, TaskStatus] = {}
        pending = [pair for pair in plan.pairs if plan.is_forced or not pair.done]
        self._pairs = [pair.fingerprint for pair in pending]
        self._images = sum(sum(plan.testsets[name].counts) for name in passes(plan, pending))
        trainings = (plan.models[name].training for name in plan.to_train)
        self._untrained = list({training.folder / RECORD for training in trainings if training})
        self._trainings = len(self._untrained)
        self._readings: deque[tuple[float, int]] = deque(maxlen=_RATE_WINDOW)
        self.devices: list[str] = []

    def line(self, now: float) -> str:
        self._finished |= self._read(finished_folder(self._run))
        unfinished = self._read(paths.TASKS).values()
        tasks = [*self._finished.values(), *unfinished]
        self.devices = sorted({task.device for task in tasks if task.device})
        done, pairs = sum(key in self._finished for key in self._pairs), len(self._pairs)
        images = sum(task.images for task in tasks)
        self._untrained = [record for record in self._untrained if not record.exists()]
        trained = self._trainings - len(self._untrained)
        parts = [f"{trained:,} of {self._trainings:,} models trained"] if self._untrained else []
        parts += [f"{done:,} of {pairs:,} pairs"] if pairs else []
        if images and done < pairs:
            self._readings.append((now, images))
            then, earlier = self._readings[0]
            if images > earlier:
                rate = (images - earlier) / (now - then)
                left = tqdm.format_interval(max(self._images - images, 0) / rate)
                parts += [f"{rate:,.0f} images/s", f"{left} left"]
        running = Counter(
            task.log.relative_to(paths.LOGS).parts[0] for task in unfinished if task.reason is None
        )
        if running:
            parts.append("running " + " and ".join(f"{n} {step}" for step, n in running.items()))
        return ", ".join(parts) or "starting jobs"

    def _read(self, folder: Path) -> dict[str, TaskStatus]:
        """This run's records in a folder, except those already known to be finished."""
        keys = {file.stem for file in folder.glob("*.json")} - self._finished.keys()
        found = {key: last_status(key, folder) for key in keys}
        return {key: task for key, task in found.items() if task and task.run == self._run}


@contextmanager
def showing(plan: Plan, terminal: IO[str]) -> Iterator[None]:
    stop = threading.Event()
    thread = threading.Thread(target=_show, args=(Progress(plan), terminal, stop), daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _show(progress: Progress, terminal: IO[str], stop: threading.Event) -> None:
    wipe = "\r\x1b[K" if terminal.isatty() else ""
    began = printed_at = time.monotonic()
    named: set[str] = set()
    printed = ""
    while not stop.wait(1):
        now = time.monotonic()
        line = progress.line(now)
        for device in sorted(set(progress.devices) - named):
            named.add(device)
            terminal.write(f"{wipe}Device: {device}\n")
        timed = f"[{tqdm.format_interval(now - began)}] {line}"
        if wipe:
            terminal.write(
                wipe + timed[: (os.get_terminal_size(terminal.fileno()).columns or 80) - 1]
            )
        elif line != printed and now - printed_at >= SECONDS_BETWEEN_PLAIN_LINES:
            terminal.write(f"{timed}\n")
            printed, printed_at = line, now
        terminal.flush()
    terminal.write(wipe)
    terminal.flush()
