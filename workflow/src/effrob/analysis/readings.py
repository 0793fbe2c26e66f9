"""One model's accuracy on one test set, wherever it comes from."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Literal

from effrob.spec.errors import some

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
    """A model's family, and its place in it. Without a family, it is independent of all others."""

    family: str | None = None
    order: float | None = None
    """Its place along the family's path."""


@dataclass
class _Warning:
    message: str
    routine: bool
    size: float
    ood_sets: dict[str, None] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"On {some(self.ood_sets)}: {self.message}" if self.ood_sets else self.message


@dataclass
class Remarks:
    """Collects a result's warnings and notes, each once."""

    notes: list[str] = field(default_factory=list)
    left_out: list[tuple[str, str, str]] = field(default_factory=list)
    _warnings: dict[Hashable, _Warning] = field(default_factory=dict)

    @property
    def warnings(self) -> list[str]:
        """With the routine ones last."""
        return [str(one) for one in sorted(self._warnings.values(), key=lambda one: one.routine)]

    def warn(
        self,
        message: str,
        *,
        on: str = "",
        topic: Hashable = None,
        routine: bool = False,
        size: float = 0,
    ) -> None:
        """Warn once, naming every OOD set that the warning is given `on`.

        Of several messages on one `topic`, the first of the largest `size` stands for all. A
        `routine` warning is one that a sound study may have too.
        """
        warning = self._warnings.setdefault(topic or message, _Warning(message, routine, size))
        if size > warning.size:
            warning.message, warning.size = message, size
        if on:
            warning.ood_sets[on] = None

    def note(self, message: str) -> None:
        if message not in self.notes:
            self.notes.append(message)
