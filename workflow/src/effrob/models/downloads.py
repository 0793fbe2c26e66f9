"""The record of one fetch: which revision it was, and where its files are."""

from pathlib import Path
from typing import Literal

from effrob.spec.base import Frozen
from effrob.spec.errors import EffrobError
from effrob.store.pins import read_pin


class Download(Frozen):
    format: Literal[1] = 1
    revision: str | None = None
    """The commit of the model's own repository."""
    digest: str | None = None
    """SHA-256 of `weights`; or of its parts' digests, if `weights` is an index of them."""
    weights: Path | None = None
    folder: Path | None = None
    """The snapshot that holds an `hf-hub:` model's config."""
    text_folders: dict[str, Path] = {}
    """The snapshot of each repository that has a tokenizer or a text tower's config."""
    text_revisions: dict[str, str] = {}
    sizes: dict[str, int] = {}
    """Every fetched file, by absolute path."""

    def missing(self) -> list[str]:
        """The files that are gone or cut."""
        return [
            name
            for name, size in self.sizes.items()
            if not Path(name).is_file() or Path(name).stat().st_size != size
        ]


def read_download(record: Path) -> Download:
    return read_pin(record, Download, "Delete it to fetch the model anew.")


def is_fetched(record: Path) -> bool:
    """Whether the record exists and its files are still there."""
    try:
        return not read_download(record).missing()
    except (EffrobError, OSError):
        return False
