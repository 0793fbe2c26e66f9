"""Writes a library's registry as cards. Run as a module, with LIBRARY and FILE."""

import gc
import importlib
import os
import sys
from pathlib import Path

from effrob.models.cards import Card
from effrob.spec.files import write_record


def registry(library: str) -> dict[str, dict[str, Card]]:
    """Cards by architecture and tag. The tag "" is the architecture's own card."""
    adapter = importlib.import_module(f"effrob.inference.{library}_adapter")
    cards: dict[str, dict[str, Card]] = adapter.registry()
    return cards


def write_catalogue(library: str, path: Path) -> None:
    entries = {
        name: {tag: card.model_dump(exclude_defaults=True) for tag, card in cards.items()}
        for name, cards in registry(library).items()
    }
    write_record(path, entries)


if __name__ == "__main__":
    # Planning waits for this. Collecting and tearing down PyTorch's objects would take 2 s of 5.
    gc.disable()
    write_catalogue(sys.argv[1], Path(sys.argv[2]))
    os._exit(0)
