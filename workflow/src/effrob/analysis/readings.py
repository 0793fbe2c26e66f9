"""One model's accuracy on one test set, wherever it comes from."""

from dataclasses import dataclass, field
from typing import Literal

EVALUATED = "evaluated"
SAVED_FIT = "saved fit"

ClassMatch = Literal["common", "unknown", "other"]
"""Whether an accuracy was measured on the comparison's classes, from best to worst."""


@dataclass(frozen=True)
class Reading:
    top1: float
    source: str
    n: int | None = None
    n_classes: int | None = None
    classes: ClassMatch = "unknown"
    digest: str = ""
    """Identifies the test set's images and labels, where that is known."""


@dataclass(frozen=True)
class Lineage:
    """What a model shares with others. Without a family, it is its own."""

    family: str | None = None
    order: float | None = None
    """Its place along the family's path."""


@dataclass
class Remarks:
    """Collects a result's warnings and notes, each once."""

    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    left_out: list[tuple[str, str, str]] = field(default_factory=list)
    _routine: set[str] = field(default_factory=set)

    def warn(self, message: str, *, routine: bool = False) -> None:
        """A `routine` warning is one that a sound study may have too."""
        if message not in self.warnings:
            self.warnings.append(message)
        if routine:
            self._routine.add(message)

    def routine_last(self) -> tuple[str, ...]:
        return tuple(sorted(self.warnings, key=self._routine.__contains__))

    def note(self, message: str) -> None:
        if message not in self.notes:
            self.notes.append(message)
