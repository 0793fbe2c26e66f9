"""Keeping the folders of the author's machine out of an export."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from effrob.spec.errors import EffrobError

# A folder's name may hold spaces, but not the punctuation that ends a clause.
_FOLDERS = re.compile(
    r"(?<![^\s'\"`(=:])(?:~\w*|\.\.)?/(?:(?:(?![,.:;] | ~| \.\./)[^/\n])*[^/\s]/)*(?=[^/\s])"
)
_URL = re.compile(r"(\w+://\S+)")


def without_folders(value: Any) -> Any:
    """JSON data in whose text each path that leaves the project is cut to its last part."""
    if isinstance(value, dict):
        return {key: without_folders(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(without_folders, value))
    if isinstance(value, str):
        parts = _URL.split(value)
        return "".join(p if i % 2 else _FOLDERS.sub("", p) for i, p in enumerate(parts))
    return value


def ids_without_folder(ids: Sequence[str]) -> list[str]:
    """Where a manifest names images by full paths, their common folder is cut."""
    full = [name for name in ids if name.startswith("/")]
    folder = os.path.commonpath([name.rpartition("/")[0] or "/" for name in full] or ["/"]) + "/"
    return [name.removeprefix(folder) for name in ids]


def refuse_folders(files: Iterable[Path], folders: Iterable[Path]) -> None:
    """Refuse a file of the author's that names a private folder, since it is copied as it is."""
    known = {f"{each}/" for folder in folders for each in (folder.absolute(), folder.resolve())}
    for file in files:
        content = file.read_bytes()
        for folder in sorted(known - {"//"}):
            if re.search(rb"(?<![\w.])" + re.escape(os.fsencode(folder)), content):
                raise EffrobError(
                    f"{file} names the folder {folder}, and an export holds no path of your "
                    "machine. Remove it from that file, run again, and export."
                )
