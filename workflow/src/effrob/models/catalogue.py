"""timm's and open_clip's registries, read from a file so that planning does not import torch."""

import importlib.metadata
import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from effrob.models.cards import Card
from effrob.spec.errors import EffrobError, nearest, some
from effrob.spec.models import Library

FORMAT = 1
_DISTRIBUTIONS = {"timm": "timm", "open_clip": "open_clip_torch"}


class Catalogue:
    """Cards by architecture and tag. The tag "" is the architecture's own card."""

    def __init__(self, library: Library, entries: dict[str, dict[str, Any]]) -> None:
        self.library = library
        self._entries = entries
        self._cards: dict[str, dict[str, Card]] = defaultdict(dict)

    def pairs(self) -> list[tuple[str, str]]:
        return [(name, tag) for name in self._entries for tag in self.tags(name)]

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

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._opened: dict[Library, Catalogue | str] = {}

    def get(self, library: Library) -> Catalogue | None:
        opened = self._open(library)
        return opened if isinstance(opened, Catalogue) else None

    def require(self, library: Library) -> Catalogue:
        opened = self._open(library)
        if isinstance(opened, Catalogue):
            return opened
        raise EffrobError(
            f"A pattern needs {library}'s list of models, but reading it failed: {opened}. "
            f"Run `effrob check` once on a machine that can import {library}."
        )

    def _open(self, library: Library) -> Catalogue | str:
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

    def _entries(self, library: Library) -> Any:
        path = catalogue_path(self.folder, library)
        try:
            return json.loads(path.read_bytes())
        except (OSError, ValueError):
            command = [
                sys.executable,
                "-P",
                "-m",
                "effrob.inference.write_catalogue",
                library,
                str(path),
            ]
            subprocess.run(command, check=True, capture_output=True, text=True)
            return json.loads(path.read_bytes())


def catalogue_path(folder: Path, library: Library) -> Path:
    version = importlib.metadata.version(_DISTRIBUTIONS[library])
    return folder / f"catalogue-v{FORMAT}-{library}-{version}.json"


def split_name(library: Library, name: str, pretrained: str | None) -> tuple[str, str]:
    """The architecture and tag, spelled as the registry has them."""
    if library == "timm":
        architecture, _, tag = name.partition(".")
        return architecture, tag
    return name.replace("/", "-"), (pretrained or "").lower().replace("-", "_")
