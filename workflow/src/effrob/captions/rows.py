"""What every reader yields, and why rows are left out."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

import pyarrow as pa

MAX_LISTED_MALFORMED = 10_000


class Reason(StrEnum):
    """Each row that is read counts under exactly one of these."""

    MALFORMED = "malformed"
    VIDEO = "video"
    NO_TEXT = "no caption or tags"
    NO_CLASS = "no class matches"
    SEVERAL_CLASSES = "several classes match"
    NOT_IN_MANIFEST = "not in the manifest"
    DUPLICATE = "duplicate"
    COPIES_DISAGREE = "copies match different classes"
    CLASS_TOO_SMALL = "class too small"
    NOT_SAMPLED = "not sampled"
    SPARE = "spare"
    KEPT = "kept"


class Malformed(NamedTuple):
    file: str
    position: str
    problem: str


class Location(NamedTuple):
    """Where an image's bytes are."""

    file: str
    offset: int
    size: int


@dataclass
class Tally:
    counts: Counter[Reason] = field(default_factory=Counter)
    malformed: list[Malformed] = field(default_factory=list)

    def add_malformed(self, file: object, position: str, problem: str) -> None:
        self.counts[Reason.MALFORMED] += 1
        if len(self.malformed) < MAX_LISTED_MALFORMED:
            self.malformed.append(Malformed(str(file), position, problem))

    def merge(self, other: "Tally") -> None:
        self.counts.update(other.counts)
        self.malformed += other.malformed[: MAX_LISTED_MALFORMED - len(self.malformed)]


@dataclass
class Rows:
    """A batch of well-formed rows, as columns of text, and the tally of those that were not."""

    ids: pa.Array
    """Empty strings where the source has none."""
    urls: pa.Array
    texts: pa.Array
    tally: Tally
    are_tags: bool = False
    images: Sequence[Location] = ()
    """One per row if the source holds images, else none."""

    @classmethod
    def of(
        cls,
        rows: list[tuple[str, str, str]],
        tally: Tally,
        are_tags: bool = False,
        images: Sequence[Location] = (),
    ) -> "Rows":
        ids, urls, texts = (pa.array([row[i] for row in rows], pa.string()) for i in range(3))
        return cls(ids, urls, texts, tally, are_tags, images)


Batch = Callable[[], Rows]
"""Reads one batch. It can be pickled, so that a worker does the reading."""
