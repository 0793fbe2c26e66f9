"""The formats: telling which one a source is in, and getting its images' stored content."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from pkgutil import resolve_name

from effrob.data.formats.labels_alone import list_labels
from effrob.data.formats.listing import Format, Listing, Load, Place, Source
from effrob.spec.errors import EffrobError

_REGISTERED = (
    "containers:FOLDERS",
    "containers:TARS",
    "embedded:PARQUET",
    "embedded:ARROW",
    "containers:ZIP",
    "arrays:FORMAT",
    "manifests:FORMAT",
    "cifar:FORMAT",
)
"""Each is a module of this package and a `Format` in it. The first that knows a source reads it."""
FORMATS: list[Format] = [resolve_name(f"{__package__}.{name}") for name in _REGISTERED]


def list_images(source: Source) -> Listing:
    if not source.spec.images:
        return list_labels(source)
    for each in FORMATS:
        if (listing := each.read(source)) is not None:
            return listing
    problem = "holds no images" if source.root.is_dir() else "is in no known format"
    raise EffrobError(f"{source.root} {problem}. Give {'; '.join(f.title for f in FORMATS)}.")


def fetch(places: Sequence[Place]) -> Iterator[tuple[int, Load]]:
    """Each position once, in storage order, with a loader that any thread may call later."""
    fetchers = {kind: fetcher for each in FORMATS for kind, fetcher in each.fetchers.items()}
    order = sorted(range(len(places)), key=lambda i: (places[i].file, places[i].offset))
    for (kind, file), group in groupby(order, key=lambda i: (places[i].kind, places[i].file)):
        positions = list(group)
        loads = fetchers[kind](Path(file), [places[i] for i in positions])
        yield from zip(positions, loads, strict=True)
