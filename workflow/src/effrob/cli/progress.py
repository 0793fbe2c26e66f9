"""The display of a run: one line that moves in a terminal, and plain lines elsewhere."""

import os
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from tqdm import tqdm

from effrob.planning.steps import passes
from effrob.spec import paths
from effrob.spec.plan import Plan
from effrob.store.attempts import attempts_of
from effrob.store.journal import JournalReader
from effrob.store.trained import RECORD

SECONDS_BETWEEN_PLAIN_LINES = 30
_RATE_WINDOW = 60  # readings, a second apart


class Progress:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._journal = plan, JournalReader(plan)
        pending = [pair for pair in plan.pairs if plan.is_forced or not pair.done]
        self._pairs = len(pending)
        self._images = sum(sum(plan.testsets[name].counts) for name in passes(plan, pending))
        trainings = (plan.models[name].training for name in plan.to_train)
        self._untrained = list({training.folder / RECORD for training in trainings if training})
        self._trainings = len(self._untrained)
        self._readings: deque[tuple[float, int]] = deque(maxlen=_RATE_WINDOW)
        self.devices: list[str] = []

    def line(self, now: float) -> str:
        entries = self._journal.latest()
        self.devices = sorted({entry.device for entry in entries})
        done, images = sum(e.is_done for e in entries), sum(e.images for e in entries)
        self._untrained = [record for record in self._untrained if not record.exists()]
        trained = self._trainings - len(self._untrained)
        parts = [f"{trained:,} of {self._trainings:,} models trained"] if self._untrained else []
        parts += [f"{done:,} of {self._pairs:,} pairs"] if self._pairs else []
        if images and done < self._pairs:
            self._readings.append((now, images))
            then, earlier = self._readings[0]
            if images > earlier:
                rate = (images - earlier) / (now - then)
                left = tqdm.format_interval(max(self._images - images, 0) / rate)
                parts += [f"{rate:,.0f} images/s", f"{left} left"]
        running = Counter(
            attempt.log.relative_to(paths.LOGS).parts[0]
            for attempt in attempts_of(self._plan.run)
            if attempt.reason is None
        )
        if running:
            parts.append("running " + " and ".join(f"{n} {step}" for step, n in running.items()))
        return ", ".join(parts) or "starting jobs"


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
