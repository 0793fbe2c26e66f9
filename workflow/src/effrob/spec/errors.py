"""The one error that users see, and help with its wording."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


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


def some(names: Iterable[object], most: int = 8) -> str:
    """The first few names, and how many more there are."""
    listed = [str(name) for name in names]
    rest = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest


def nearest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest valid spelling, or else the choices."""
    by_folded = {name.casefold(): name for name in known}
    if close := difflib.get_close_matches(word.casefold(), by_folded, n=1):
        return f"Did you mean '{by_folded[close[0]]}'?"
    return f"Known: {some(by_folded.values(), 20) or 'none'}."
