"""Listing a folder quickly, and telling images from the files that lie beside them."""

import fnmatch
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from effrob.spec.errors import EffrobError
from effrob.spec.files import signature

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif", ".jp2"),
    *(".bmp", ".gif", ".tif", ".tiff", ".ppm", ".pgm", ".pbm"),
)
TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_COMPANION_SUFFIXES = (
    *(".txt", ".md", ".rst", ".html", ".log", ".json", ".jsonl", ".yaml", ".yml", ".xml", ".cls"),
    *(".csv", ".tsv", ".xlsx", ".parquet", ".npy", ".npz", ".mat", ".lst", ".db", ".ini", ".zip"),
    *(".py", ".sh", ".m", ".ipynb", ".md5", ".sha256", ":zone.identifier", *TAR_SUFFIXES),
)
_COMPANION_STARTS = ("readme", "license", "licence", "copying", "citation", "icon\r")


def is_hidden(name: str) -> bool:
    return any(
        part in ("__MACOSX", "@eaDir") or (part.startswith(".") and part != "..")
        for part in name.split("/")
    )


def is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def may_be_image(name: str) -> bool:
    """Whether to try a file as an image. One of unknown type is tried, and never skipped."""
    base = name.rpartition("/")[2].lower()
    if is_image(base):
        return True
    return "/" in name and not (
        base.endswith(_COMPANION_SUFFIXES) or base.startswith(_COMPANION_STARTS)
    )


def matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    """Tells whether a name or its last part fits a pattern, or lies in a folder that one spells."""
    folders = (f"{each.rstrip('/')}/*" for each in patterns if not re.search(r"[*?[]", each))
    matches = re.compile("|".join(map(fnmatch.translate, (*patterns, *folders)))).match
    return lambda name: bool(patterns and (matches(name) or matches(name.rpartition("/")[2])))


def walk(root: Path) -> dict[str, str]:
    """Each visible file's signature, by its name below `root`. Links are followed."""
    if not root.is_dir():
        return {root.name: signature(root)}
    files: dict[str, str] = {}
    _walk(str(root), "", frozenset(), files)
    return files


def _walk(folder: str, prefix: str, above: frozenset[str], files: dict[str, str]) -> None:
    real = os.path.realpath(folder)
    if real in above:
        raise EffrobError(f"{folder} links back to a folder above it. Remove the link.")
    with os.scandir(folder) as entries:
        for entry in entries:
            if is_hidden(entry.name):
                continue
            if entry.is_dir():
                _walk(entry.path, f"{prefix}{entry.name}/", above | {real}, files)
            elif entry.is_file():
                files[prefix + entry.name] = signature(entry)
            elif entry.is_symlink():
                raise EffrobError(f"{entry.path} is a broken link. Repair or remove it.")
