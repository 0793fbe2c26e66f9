"""How far each pair of a run has come. Jobs append to one file, and the display reads it."""

import json
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from effrob.spec.plan import Pair, Plan

_SECONDS_BETWEEN_ENTRIES = 2


class Entry(NamedTuple):
    model: str
    testset: str
    device: str
    images: int
    is_done: bool


def _file(plan: Plan) -> Path:
    return plan.folder / "journal.jsonl"


@dataclass
class PairJournal:
    plan: Plan
    pair: Pair
    device: str
    images: int = 0
    written_at: float = 0.0

    def add(self, images: int) -> None:
        self.images += images
        if time.monotonic() - self.written_at > _SECONDS_BETWEEN_ENTRIES:
            self._write(is_done=False)

    def close(self) -> None:
        self._write(is_done=True)

    def _write(self, is_done: bool) -> None:
        entry = Entry(self.pair.model, self.pair.testset, self.device, self.images, is_done)
        with suppress(OSError), _file(self.plan).open("a") as file:  # no reason to fail a job
            file.write(json.dumps(entry) + "\n")
        self.written_at = time.monotonic()


class JournalReader:
    def __init__(self, plan: Plan) -> None:
        self._file, self._offset = _file(plan), 0
        self._latest: dict[tuple[str, str], Entry] = {}

    def latest(self) -> list[Entry]:
        """Each pair's last entry."""
        with suppress(FileNotFoundError), self._file.open("rb") as file:
            file.seek(self._offset)
            whole, end, _ = file.read().rpartition(b"\n")
            self._offset += len(whole + end)
            for line in whole.splitlines():
                with suppress(ValueError, TypeError):  # on NFS, appends can overlap
                    entry = Entry(*json.loads(line))
                    self._latest[entry.model, entry.testset] = entry
        return list(self._latest.values())
