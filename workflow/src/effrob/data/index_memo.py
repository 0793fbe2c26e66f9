"""Remembering what indexing found, so that later plannings read no image and no Parquet file."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import NamedTuple

from pydantic import Field

from effrob.data.indexfile import Index, read_index, write_index
from effrob.spec.base import Frozen
from effrob.spec.classes import ClassSpace
from effrob.spec.files import digest, file_digest, read_record, signature, write_record
from effrob.spec.images import Images
from effrob.spec.testsets import TestSet

DERIVING_VERSION = 1
"""Raise it when the same set and settings would give another derived set."""


class Built(NamedTuple):
    rows: Index
    notes: Sequence[str] = ()
    watched: dict[str, str | None] = {}
    """The signatures of other files that it was made from, taken before they were read."""
    decode_ms: float = 0
    square_side: int = 0


class Indexed(Frozen):
    """What indexing found. It is only a cache: if it is lost, the set is indexed again."""

    state: str
    watched: dict[str, str | None]
    index: str
    index_digest: str
    images: Images
    digest: str
    counts: tuple[int, ...]
    notes: tuple[str, ...]
    decode_ms: float
    square_side: int = 0
    older_index: Path | None = Field(None, exclude=True)
    """See `TestSet.older_index`."""


def remembered(
    folder: Path, key: object, state: object, classes: ClassSpace, build: Callable[[], Built]
) -> Indexed:
    """What `build` gave for `key`, unless `state` or a watched file changed, or it is damaged."""
    path, current = folder / f"{digest(key)[:24]}.json", digest(state)
    stored = read_record(path)
    with suppress(OSError, ValueError):
        found = Indexed.model_validate(stored)
        if (
            found.state == current
            and found.watched == signatures(found.watched)
            and found.index_digest == file_digest(folder / found.index)
        ):
            return found

    index, notes, watched, decode_ms, square_side = build()
    file, counts = write_index(index, folder), Counter(index.labels)
    found = Indexed(
        state=current,
        watched=watched,
        index=file.name,
        index_digest=file_digest(file),
        images=index.images,
        digest=index.digest(classes),
        counts=tuple(counts[label] for label in range(len(classes))),
        notes=tuple(notes),
        decode_ms=decode_ms,
        square_side=square_side,
        older_index=folder / stored["index"] if stored and "images" not in stored else None,
    )
    write_record(path, found)
    return found


def derived(
    whole: TestSet, key: object, build: Callable[[Index], Built], folder: Path | None = None
) -> TestSet:
    """Some of a set's images, or the same under other labels: what `build` makes of its index.

    `key` is all else that `build` depends on. The index goes to `folder`, or beside the set's.
    """
    folder = folder or whole.index.parent
    key = [DERIVING_VERSION, whole.index.name, whole.digest, key]
    found = remembered(folder, key, None, whole.classes, lambda: build(read_index(whole.index)))
    own = {"index": folder / found.index, "notes": whole.notes + found.notes}
    same = {"images": found.images, "digest": found.digest, "counts": found.counts}
    later = whole.images.transforms[len(found.images.transforms) :]  # the index knows its border
    return reduce(TestSet.transformed, later, whole.model_copy(update=own | same))


def signatures(files: Iterable[str]) -> dict[str, str | None]:
    """Each file's signature. An absent file has None, so that its arrival counts as a change."""
    found: dict[str, str | None] = dict.fromkeys(files)
    for file in found:
        with suppress(OSError):
            found[file] = signature(Path(file))
    return found
