"""Writes a library's registry as cards. Run as a module, with LIBRARY and FILE."""

import gc
import importlib
import os
import sys
from pathlib import Path
from typing import Any

from effrob.models.catalogue import Catalogue
from effrob.spec.files import write_record


def installed_catalogue(library: str) -> Catalogue:
    """The catalogue from the library itself. Only jobs call this, since it imports torch."""
    return Catalogue(library, _entries(library))


def write_catalogue(library: str, path: Path) -> None:
    write_record(path, _entries(library))


def _entries(library: str) -> dict[str, dict[str, Any]]:
    adapter = importlib.import_module(f"effrob.inference.{library}_adapter")
    return {
        name: {tag: card.model_dump(exclude_defaults=True) for tag, card in cards.items()}
        for name, cards in adapter.registry().items()
    }


if __name__ == "__main__":
    # Planning waits for this. Collecting and tearing down PyTorch's objects would take 2 s of 5.
    gc.disable()
    write_catalogue(sys.argv[1], Path(sys.argv[2]))
    os._exit(0)
