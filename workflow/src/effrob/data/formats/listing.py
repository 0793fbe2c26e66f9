"""What every reader is given, and what it gives back."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from effrob.spec.errors import EffrobError
from effrob.spec.testsets import TestSetSpec
from effrob.spec.trainsets import TrainSetSpec

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from effrob.data.labelling import Labelling
    from effrob.data.presets import Preset

MAX_IMAGE_BYTES = 256 * 2**20
MAX_ARRAY_BYTES = 8 * 2**30

Payload: TypeAlias = "bytes | NDArray[np.uint8]"
"""An encoded image, or the pixels of one."""
Load: TypeAlias = Callable[[], Payload]


class Place(NamedTuple):
    """Where an image is stored."""

    kind: str
    """Which of a format's fetchers reads it."""
    file: str
    member: str = ""
    """The name in an archive, the table's column, or the array's key."""
    offset: int = 0
    """The first byte in a tar, or the row."""
    size: int = 0

    def __str__(self) -> str:
        if self.kind not in ("file", "zip", "tar"):
            return f"{self.file}, row {self.offset}"
        return f"{self.member} in {self.file}" if self.member else self.file


class Entry(NamedTuple):
    id: str
    label: str | int | None
    """Text is a class or a number, as a folder's name is. An int is always a position."""
    place: Place
    caption: str = ""
    """Or the name of its slice, where the source is listed for its `slices`."""


@dataclass(frozen=True)
class Source:
    spec: TestSetSpec
    preset: "Preset | None"
    path: Path
    """The spec's path, made absolute."""
    root: Path
    """The part of `path` that holds this set's images."""
    files: dict[str, str]
    """The signature of each file under `root`, by its relative name."""
    labelling: "Labelling"

    @property
    def is_training(self) -> bool:
        return isinstance(self.spec, TrainSetSpec)

    @property
    def pending_split(self) -> str | None:
        """The split that was asked for, unless a folder of that name is already the root."""
        return self.spec.split if self.root == self.path else None

    def ending(self, *suffixes: str) -> list[str]:
        """The names of the files with one of these endings, but for ImageNet's devkit."""
        return sorted(n for n in self.files if n.lower().endswith(suffixes) and "devkit" not in n)

    def refuse(self, *keys: str) -> None:
        """Refuse the settings that a format would otherwise ignore."""
        for key in keys:
            if self.pending_split if key == "split" else getattr(self.spec, key):
                raise EffrobError(
                    f"`{key}` has no meaning for the format of {self.root}. Remove it."
                )


@dataclass
class Listing:
    entries: list[Entry]
    origin: str = ""
    """The folder or shard name that says which split or variant this is."""
    class_names: list[str] | None = None
    """The source's own names for its numeric labels."""
    watched: list[Path] = field(default_factory=list)
    """Files outside the walk on which the listing depends."""
    notes: list[str] = field(default_factory=list)


Fetch: TypeAlias = Callable[[Path, Sequence[Place]], Iterator[Load]]
"""Given a file and places in it, by offset, a loader for each that any thread may call later."""


class Format(NamedTuple):
    title: str
    read: Callable[[Source], Listing | None]
    """The source's images, or None if it is in another format."""
    fetchers: Mapping[str, Fetch] = {}
    """For each kind of place that is this format's own."""


def check_size(what: object, size: int, most: int = MAX_IMAGE_BYTES) -> None:
    if size > most:
        raise EffrobError(
            f"{what} holds {size / 2**20:,.0f} MiB, over the limit of {most // 2**20:,} MiB. "
            "Make it smaller, or leave it out."
        )
