"""Getting images' stored content, in the order that their storage reads fastest."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from effrob.data.formats.detect import FORMATS
from effrob.data.formats.listing import Load, Place


def fetch(places: Sequence[Place]) -> Iterator[tuple[int, Load]]:
    """Each position once, with a loader that any thread may call at any later time."""
    fetchers = {kind: fetcher for each in FORMATS for kind, fetcher in each.fetchers.items()}
    order = sorted(range(len(places)), key=lambda i: (places[i].file, places[i].offset))
    for (kind, file), group in groupby(order, key=lambda i: (places[i].kind, places[i].file)):
        positions = list(group)
        loads = fetchers[kind](Path(file), [places[i] for i in positions])
        yield from zip(positions, loads, strict=True)
