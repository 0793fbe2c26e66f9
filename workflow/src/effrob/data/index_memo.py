"""Remembering what indexing found, so that later plannings read no image and no Parquet file."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from effrob.spec.base import Frozen
from effrob.spec.classes import ClassSpace
from effrob.spec.files import digest, file_digest, read_record, signature, write_record

if TYPE_CHECKING:
    from effrob.data.indexfile import Index


class Built(NamedTuple):
    images: "Index"
    notes: Sequence[str]
    watched: dict[str, str | None] = {}
    """The signatures of other files that it was made from, taken before they were read."""
    decode_ms: float = 0


class Indexed(Frozen):
    """Losing it only costs time."""

    state: str
    watched: dict[str, str | None]
    index: str
    index_digest: str
    digest: str
    counts: tuple[int, ...]
    notes: tuple[str, ...]
    decode_ms: float


def remembered(
    folder: Path, key: object, state: object, classes: ClassSpace, build: Callable[[], Built]
) -> Indexed:
    """What `build` gave for `key`, unless `state` or a watched file changed, or it is damaged."""
    path, current = folder / f"{digest(key)[:24]}.json", digest(state)
    with suppress(OSError, ValueError):
        found = Indexed.model_validate(read_record(path))
        if (
            found.state == current
            and found.watched == signatures(found.watched)
            and found.index_digest == file_digest(folder / found.index)
        ):
            return found

    from effrob.data.indexfile import write_index

    images, notes, watched, decode_ms = build()
    file, counts = write_index(images, folder), Counter(images.labels)
    found = Indexed(
        state=current,
        watched=watched,
        index=file.name,
        index_digest=file_digest(file),
        digest=images.digest(classes),
        counts=tuple(counts[label] for label in range(len(classes))),
        notes=tuple(notes),
        decode_ms=decode_ms,
    )
    write_record(path, found)
    return found


def signatures(files: Iterable[str]) -> dict[str, str | None]:
    """None for a file that is absent, since its coming is a change too."""
    found: dict[str, str | None] = dict.fromkeys(files)
    for file in found:
        with suppress(OSError):
            found[file] = signature(Path(file))
    return found
