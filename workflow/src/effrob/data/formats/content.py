"""Getting images' stored content, in the order that their storage reads fastest."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path

from effrob.data.formats.archives import fetch_tar, fetch_zip
from effrob.data.formats.arrays import fetch_arrays
from effrob.data.formats.cifar import fetch_cifar
from effrob.data.formats.listing import Load, Place, check_size
from effrob.data.formats.parquet import fetch_parquet
from effrob.spec.errors import EffrobError


def fetch(places: Sequence[Place]) -> Iterator[tuple[int, Load]]:
    """Each position once, with a loader that any thread may call at any later time."""
    order = sorted(range(len(places)), key=lambda i: (places[i].file, places[i].offset))
    for (kind, file), group in groupby(order, key=lambda i: (places[i].kind, places[i].file)):
        positions = list(group)
        loads = _FETCHERS[kind](Path(file), [places[i] for i in positions])
        yield from zip(positions, loads, strict=True)


def _fetch_file(path: Path, places: Sequence[Place]) -> Iterator[Load]:
    return (partial(_read_file, path) for _ in places)


def _read_file(path: Path) -> bytes:
    try:
        check_size(path, path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise EffrobError(f"Cannot read {path}: {error.strerror}.") from None


_FETCHERS: dict[str, Callable[[Path, Sequence[Place]], Iterator[Load]]] = {
    "file": _fetch_file,
    "zip": fetch_zip,
    "tar": fetch_tar,
    "parquet": fetch_parquet,
    "array": fetch_arrays,
    "cifar": fetch_cifar,
}
