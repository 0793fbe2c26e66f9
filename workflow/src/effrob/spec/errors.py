"""The one error that users see, and help with its wording."""

import difflib
import errno
import lzma
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path


class EffrobError(Exception):
    """A refusal. The message names the cause and the remedy, and is shown with no traceback."""


class NeedsNewProcessError(EffrobError):
    """Memory ran out, and this process cannot get it back. A new one may succeed."""


class Problems:
    """Collects refusals, so that a user sees them all at once."""

    def __init__(self) -> None:
        self.messages: list[str] = []

    def add(self, message: str) -> None:
        if message not in self.messages:
            self.messages.append(message)

    @contextmanager
    def collect(self, where: str = "") -> Iterator[None]:
        try:
            yield
        except (EffrobError, OSError) as error:
            self.add(f"{where}: {error}" if where else str(error))

    def raise_any(self) -> None:
        if self.messages:
            raise EffrobError("\n".join(self.messages))


@contextmanager
def prefixing(words: str) -> Iterator[None]:
    """Put these words, such as a file's name, before the message of a refusal in the block."""
    try:
        yield
    except EffrobError as error:
        raise EffrobError(f"{words} {error}") from None


@contextmanager
def refusing_damage(path: Path, *also: type[Exception]) -> Iterator[None]:
    """Turn the errors of reading or decompressing a file into a message that names it."""
    kinds: tuple[type[Exception], ...] = (EOFError, OSError, lzma.LZMAError, zlib.error, *also)
    try:
        yield
    except kinds as error:
        if getattr(error, "errno", None) not in (None, errno.ENOENT):  # a full disk, for example
            raise
        raise EffrobError(
            f"{path} is missing, cut short or damaged ({error}). Download or copy it again."
        ) from None


def some(names: Iterable[object], most: int = 8) -> str:
    """The first few names, and how many more there are."""
    listed = [str(name) for name in names]
    rest = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest


def nearest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest valid spelling, or else the choices."""
    names = list(known)
    started = [name for name in names if re.split(r"[\W_]", name.casefold())[0] == word.casefold()]
    if close := meant(word, names) or (len(started) == 1 and started[0]):
        return f"Did you mean '{close}'?"
    return f"Known: {some(names, 20) or 'none'}."


def meant(word: str, known: Iterable[str]) -> str | None:
    """The name of which `word` is likely a typo."""
    by_folded = {_folded(name): name for name in known}
    typed = _folded(word)
    alike = difflib.get_close_matches(typed, by_folded, n=10, cutoff=0.5)
    for name in sorted(alike, key=partial(_slips, typed)):
        longest = max(len(typed), len(name))
        if _slips(typed, name) <= (longest > 2) + (longest > 8) + (longest > 20):
            return by_folded[name]
    return None


def _folded(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold())) or name


def _slips(one: str, other: str) -> int:
    """The fewest letters to add, drop, change or swap with the next."""
    before, last = [0], list(range(len(other) + 1))
    for i, mine in enumerate(one):
        row = [i + 1]
        for j, theirs in enumerate(other):
            row.append(min(last[j + 1] + 1, row[j] + 1, last[j] + (mine != theirs)))
            if i and j and mine == other[j - 1] and one[i - 1] == theirs:
                row[-1] = min(row[-1], before[j - 1] + 1)
        before, last = last, row
    return last[-1]
