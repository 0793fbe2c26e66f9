"""JSON records of a choice that must last, such as a hub commit. They cannot be rebuilt."""

import json
from pathlib import Path
from typing import TypeVar

from effrob.spec.base import Frozen
from effrob.spec.errors import EffrobError
from effrob.spec.files import digest, write_text

Pin = TypeVar("Pin", bound=Frozen)


def write_pin(path: Path, pin: Frozen) -> None:
    content = pin.model_dump(mode="json")
    write_text(path, json.dumps(content | {"checksum": digest(content)}, indent=1))


def read_pin(path: Path, kind: type[Pin], remedy: str) -> Pin:
    """Read a record. One from the first release has no checksum, and is accepted."""
    try:
        content = json.loads(path.read_bytes())
        if content.pop("checksum", None) in (None, digest(content)):
            return kind.model_validate(content)
    except (AttributeError, TypeError, ValueError):
        pass
    raise EffrobError(f"{path} is damaged, or from a newer effrob. {remedy}")
