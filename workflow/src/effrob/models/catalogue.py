"""Each library's registry of models, read from a file so that planning does not import torch."""

import importlib.metadata
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from effrob.models.cards import Card
from effrob.spec.errors import EffrobError, nearest, some
from effrob.spec.files import read_record

FORMAT = 3


class Catalogue:
    """Cards by architecture and tag. The tag "" is the architecture's own card."""

    def __init__(self, library: str, entries: dict[str, dict[str, Any]]) -> None:
        self.library = library
        self._entries = entries
        self._cards: dict[str, dict[str, Card]] = defaultdict(dict)

    def pairs(self) -> list[tuple[str, str]]:
        return [(name, tag) for name in self._entries for tag in self.tags(name)]

    def has(self, architecture: str, tag: str = "") -> bool:
        return tag in self._entries.get(architecture, ())

    def tags(self, architecture: str) -> list[str]:
        if architecture not in self._entries:
            hint = nearest(architecture, self._entries)
            if "/" in architecture:
                hint += " Start a repository with `hf-hub:` and a folder with `local-dir:`."
            raise EffrobError(f"{self.library} has no model '{architecture}'. {hint}")
        return [tag for tag in self._entries[architecture] if tag]

    def card(self, architecture: str, tag: str) -> Card:
        cards = self._cards[architecture]
        if tag not in cards:
            tags = self.tags(architecture)
            if tag and tag not in tags:
                hint = nearest(tag, tags)
                hint += f" Its tags: {some(tags, 30)}." if hint.startswith("Did") else ""
                raise EffrobError(f"{architecture} has no tag '{tag}'. {hint}")
            cards[tag] = Card.model_validate(self._entries[architecture][tag])
        return cards[tag]


class Catalogues:
    """Each library's catalogue, written on first use for the installed version."""

    def __init__(self, folder: Path, version_of: Callable[[str], str]) -> None:
        self.folder = folder
        self._version_of = version_of
        self._opened: dict[str, Catalogue | str] = {}

    def path(self, library: str) -> Path:
        return self.folder / f"catalogue-v{FORMAT}-{library}-{self._version_of(library)}.json"

    def get(self, library: str) -> Catalogue | None:
        opened = self._open(library)
        return opened if isinstance(opened, Catalogue) else None

    def require(self, library: str) -> Catalogue:
        opened = self._open(library)
        if isinstance(opened, Catalogue):
            return opened
        raise EffrobError(
            f"A pattern needs {library}'s list of models, but reading it failed: {opened}. "
            f"Run `effrob check` once on a machine that can import {library}."
        )

    def _open(self, library: str) -> Catalogue | str:
        """The catalogue, or why there is none."""
        if library not in self._opened:
            try:
                self._opened[library] = Catalogue(library, self._entries(library))
            except subprocess.CalledProcessError as error:
                last = error.stderr.strip().rpartition("\n")[2]
                self._opened[library] = last or f"exit status {error.returncode}"
            except (OSError, importlib.metadata.PackageNotFoundError) as error:
                self._opened[library] = str(error)
        return self._opened[library]

    def _entries(self, library: str) -> Any:
        path = self.path(library)
        if (entries := read_record(path)) is None:
            module = "effrob.inference.write_catalogue"
            command = [sys.executable, "-P", "-m", module, library, str(path)]
            subprocess.run(command, check=True, capture_output=True, text=True)
            entries = read_record(path)
        return entries
