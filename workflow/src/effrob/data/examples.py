"""A training set's images, as a trainer's list needs them."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from effrob.data.decode import decode, open_header
from effrob.data.formats.listing import Payload, Place
from effrob.data.formats.walk import is_image
from effrob.data.images import locate, open_contents
from effrob.spec.files import atomic
from effrob.spec.testsets import TestSet

_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA")
_SUFFIXES = {"JPEG": "jpg", "MPO": "jpg", "JPEG2000": "jp2"}


class Example(NamedTuple):
    id: str
    path: str
    """The image's file, or in words its place in an archive, a table or an array."""
    label: int
    caption: str
    """Empty where the source has none."""
    digest: bytes
    """Equal for identical images."""


def read_examples(trainset: TestSet) -> list[Example]:
    """In the index's order, which is that of a feed's rows."""
    index, places = locate(trainset)
    captions = index.captions or [""] * len(places)
    return list(map(Example, index.ids, map(str, places), index.labels, captions, index.digests))


def image_files(trainset: TestSet, rows: Sequence[int], folder: Path) -> list[Path]:
    """A file for each row, for trainers that read only files.

    An image that has no file of its own, or loses a border, is written once under `folder`.
    """
    index, places = locate(trainset)
    files = {row: Path(places[row].file) for row in rows if _is_usable(places[row], index.border)}
    for row, load in open_contents(index, places, sorted(set(rows) - files.keys())):
        content, suffix = _encoded(load(), places[row], index.border)
        name = index.digests[row].hex()
        file = files[row] = folder.absolute() / name[:2] / f"{name}-{index.border}.{suffix}"
        if not file.exists() or file.read_bytes() != content:
            with atomic(file) as scratch:
                scratch.write_bytes(content)
    return [files[row] for row in rows]


def _is_usable(place: Place, border: int) -> bool:
    return place.kind == "file" and is_image(place.file) and not border


def _encoded(payload: Payload, place: Place, border: int) -> tuple[bytes, str]:
    if isinstance(payload, bytes) and not border:
        kind = open_header(payload, place, border).format or ""
        return payload, _SUFFIXES.get(kind, kind.lower())
    image = decode(payload, place, border)
    (image if image.mode in _PNG_MODES else image.convert("RGB")).save(png := io.BytesIO(), "PNG")
    return png.getvalue(), "png"
