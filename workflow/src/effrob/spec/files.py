"""Atomic writes, content digests, and telling that a file has changed."""

import hashlib
import json
import os
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from effrob.spec.errors import EffrobError, nearest
from effrob.spec.pool import in_threads

PARTIAL_SUFFIX = ".partial"
_READERS = 4


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        yield scratch
        with scratch.open("rb") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_record(path: Path, value: object) -> None:
    """Write JSON for effrob to read back, under a line with its checksum."""
    text = json.dumps(value, default=to_jsonable_python)
    write_text(path, f"{hashlib.sha256(text.encode()).hexdigest()}\n{text}")


def read_record(path: Path) -> Any:
    """What `write_record` wrote, or None if the file is missing or damaged."""
    try:
        checksum, _, text = path.read_bytes().partition(b"\n")
    except FileNotFoundError:
        return None
    return json.loads(text) if checksum == hashlib.sha256(text).hexdigest().encode() else None


def write_checked(path: Path, content: bytes | memoryview, key: str = "") -> None:
    """Write bytes for effrob to read back, after a checksum of them and of `key`."""
    with atomic(path) as scratch, scratch.open("wb") as file:
        file.writelines([_checksum(key, content), content])


def read_checked(path: Path, key: str = "") -> bytes | None:
    """What `write_checked` wrote, or None if it is damaged or was written under another key."""
    with path.open("rb") as file:
        stored, content = file.read(hashlib.sha256().digest_size), file.read()
    return content if stored == _checksum(key, content) else None


def _checksum(key: str, content: bytes | memoryview) -> bytes:
    checksum = hashlib.sha256(key.encode())
    checksum.update(content)
    return checksum.digest()


def read_text(path: Path) -> str:
    """A user's text file, in UTF-8 with or without a BOM."""
    require(path)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise EffrobError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def require(path: Path) -> None:
    """Refuse a missing path, offering the nearest spelling of its first missing part."""
    if path.exists():
        return
    missing = next(part for part in (*reversed(path.parents), path) if not part.exists())
    siblings = sorted(missing.parent.glob("[!.]*"))
    hint = nearest(missing.name, (sibling.name for sibling in siblings))
    if not hint.startswith("Did"):
        hint = "Relative paths start at the folder where the command runs."
    raise EffrobError(f"{path} does not exist. {hint}")


def digest(value: object) -> str:
    """SHA-256 of plain data or pydantic models, whatever the order of their keys."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"), default=to_jsonable_python)
    return hashlib.sha256(text.encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def signature(path: Path | os.DirEntry[str]) -> str:
    """Changes whenever the file may have.

    ctime catches a copy that keeps size and mtime, and the inode a link that leads elsewhere.
    """
    stat = path.stat()
    return f"{stat.st_ino}:{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}"


class FileMemo:
    """Remembers each file's digest until that file changes. Losing it only costs time."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._changed = False
        self._entries: dict[str, list[str]] = read_record(path) or {}

    def file_digest(self, file: Path) -> str:
        require(file)
        return self.digests([file])[file]

    def digests(
        self, files: Iterable[Path], check: Callable[[Path], bool] | None = None
    ) -> dict[Path, str]:
        """Of the files that pass `check`. One that has passed is checked again once it changes."""
        states = {file: signature(file) + (":checked" if check else "") for file in files}
        unseen = [f for f in states if self._entries.get(str(f), [""])[0] != states[f]]

        def read(file: Path) -> str | None:
            return file_digest(file) if check is None or check(file) else None

        found = in_threads(read, unseen, _READERS, len(unseen)) if unseen[1:] else map(read, unseen)
        for file, value in zip(unseen, found, strict=True):
            if value:
                self._entries[str(file)], self._changed = [states[file], value], True
            else:
                del states[file]
        return {file: self._entries[str(file)][1] for file in states}

    def save(self) -> None:
        if self._changed:
            write_record(self._path, self._entries)
            self._changed = False
