"""A training set's images, as a trainer's list needs them."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from effrob.data.decode import content_digest, decode, open_header
from effrob.data.formats.listing import Payload, Place
from effrob.data.images import locate, open_contents
from effrob.data.transforms import apply_transforms
from effrob.spec.files import atomic, digest
from effrob.spec.images import Transform
from effrob.spec.testsets import TestSet

_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA")
_SUFFIXES = {"JPEG": "jpg", "MPO": "jpg", "PNG": "png"}
_BIT_DEPTH = 24
"""Its place in a PNG file."""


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
    """A set's examples in the index's order, which is also that of a feed's rows."""
    index, places = locate(trainset)
    captions = index.captions or [""] * len(places)
    return list(map(Example, index.ids, map(str, places), index.labels, captions, index.digests))


def image_files(trainset: TestSet, rows: Sequence[int], folder: Path) -> list[Path]:
    """A JPEG or 8-bit PNG file for each row. timm, for one, passes over other files in silence.

    An image that is transformed, or has no such file of its own, is written once under `folder`.
    """
    index, places = locate(trainset)
    transforms = trainset.images.transforms
    version = digest(transforms)[:8] if transforms else "0"
    files = {
        row: Path(places[row].file) for row in rows if not transforms and _is_usable(places[row])
    }
    for row, load in open_contents(index, places, sorted(set(rows) - files.keys())):
        content, suffix = _encoded(load(), places[row], transforms)
        name = index.digests[row].hex()
        file = files[row] = folder.absolute() / name[:2] / f"{name}-{version}.{suffix}"
        if not file.exists() or file.read_bytes() != content:
            with atomic(file) as scratch:
                scratch.write_bytes(content)
    return [files[row] for row in rows]


def _is_usable(place: Place) -> bool:
    suffix = Path(place.file).suffix.lower() if place.kind == "file" else ""
    if suffix == ".png":
        with Path(place.file).open("rb") as file:
            return not _has_16_bits(file.read(_BIT_DEPTH + 1))
    return suffix in (".jpg", ".jpeg")


def _has_16_bits(content: bytes) -> bool:
    """Whether it is a 16-bit PNG, most of which a trainer's `convert("RGB")` would turn white."""
    return content.startswith(b"\x89PNG") and content[_BIT_DEPTH : _BIT_DEPTH + 1] == b"\x10"


def _encoded(payload: Payload, place: Place, transforms: Sequence[Transform]) -> tuple[bytes, str]:
    is_as_stored = isinstance(payload, bytes) and not transforms and not _has_16_bits(payload)
    if is_as_stored and (suffix := _SUFFIXES.get(open_header(payload, place).format or "")):
        return bytes(payload), suffix
    image = apply_transforms(transforms, decode(payload, place), content_digest(payload))
    (image if image.mode in _PNG_MODES else image.convert("RGB")).save(png := io.BytesIO(), "PNG")
    return png.getvalue(), "png"
