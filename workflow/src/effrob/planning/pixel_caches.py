"""Which resized images are worth keeping on disk for the pending pairs."""

import math
import shutil
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from effrob.data.pixels import cache_bytes, cache_path
from effrob.planning.steps import reader
from effrob.spec import paths
from effrob.spec.captions import PER_CLASS
from effrob.spec.config import Config
from effrob.spec.models import Model
from effrob.spec.plan import Pair
from effrob.spec.preprocessing import Geometry
from effrob.spec.testsets import TestSet

Models = Mapping[str, Model]
TestSets = Mapping[str, TestSet]

MOST_OF_FREE_DISK = 0.5
_USUAL_DECODE_MS = 4.7
"""An ImageNet JPEG's, for a set that has yet to be labelled."""


class _Wanted(NamedTuple):
    """A cache file that would save time."""

    testset: str
    geometry: Geometry
    file: Path
    size: int
    pairs: int
    seconds: float
    """The CPU seconds that it saves."""


def plan_pixel_caches(
    pending: Sequence[Pair], models: Models, testsets: TestSets, config: Config
) -> tuple[dict[str, tuple[Geometry, ...]], tuple[Path, ...]]:
    """The caches to build for each test set, and the files that must go to make room."""
    if not any(models[pair.model].geometry for pair in pending):
        return {}, ()
    kept, _, room = _choose([pair[:2] for pair in pending], models, testsets, config)
    sizes = _sizes_on_disk()
    to_build: dict[str, tuple[Geometry, ...]] = {}
    for cache in kept:
        if sizes.pop(cache.file, None) != cache.size:
            to_build[cache.testset] = (*to_build.get(cache.testset, ()), cache.geometry)
    to_evict = []
    for file, size in sizes.items():
        if size <= room:
            room -= size
        else:
            to_evict.append(file)
    return to_build, tuple(to_evict)


def uncached_warning(
    pairs: Sequence[tuple[str, str]], models: Models, testsets: TestSets, config: Config
) -> str | None:
    """What a run of these pairs loses to the cache's limits, and what would mend it."""
    budget, sizes = config.inference.cache_gb, _sizes_on_disk()
    known = [(model, name) for model, name in pairs if model in models and name in testsets]
    kept, left, _ = _choose(known, models, testsets, config)
    if not left or not budget:
        return None
    needed = math.ceil(sum(cache.size for cache in (*kept, *left)) / 1e9)
    by_testset: Counter[str] = Counter()
    for cache in left:
        by_testset[cache.testset] += cache.pairs
    seconds = sum(cache.seconds for cache in left)
    cost = f"{seconds / 3600:,.1f} hours" if seconds >= 3600 else f"{seconds / 60:.1f} minutes"
    remedies = [f"set `inference.cache_gb` to {needed}"] if budget < needed else []
    if (short := (needed * 1e9 - _disk_room(sizes)) / MOST_OF_FREE_DISK) > 0:
        remedies.append(f"free {math.ceil(short / 1e9):,} GB on the disk of {paths.RESULTS}/")
    return (
        f"The pixel cache needs {needed:,} GB and has {_room(config, sizes) / 1e9:,.3g}, so "
        f"{by_testset.total():,} of {len(pairs):,} pairs have no cached images "
        f"({', '.join(f'{n:,} on {name}' for name, n in by_testset.most_common())}). "
        f"Decoding them takes up to {cost} of one core, for which a GPU may wait. "
        f"To avoid it, {' and '.join(remedies)}."
    )


def can_add(testset: TestSet, geometry: Geometry, config: Config) -> bool:
    """Whether the cache lacks these images, and has room for them beside all that it holds."""
    sizes = _sizes_on_disk()
    fits = sum(sizes.values()) + cache_bytes(sum(testset.counts), geometry) <= _room(config, sizes)
    return fits and cache_path(paths.PIXELS, testset, geometry) not in sizes


def _choose(
    pairs: Sequence[tuple[str, str]], models: Models, testsets: TestSets, config: Config
) -> tuple[list[_Wanted], list[_Wanted], float]:
    """The files that fit, by time saved for each byte; the others; and the room that is left."""
    sizes = _sizes_on_disk()
    readers: dict[tuple[str, Geometry], list[tuple[str, str]]] = defaultdict(list)
    first_name: dict[str, str] = {}  # sets with the same images share their files
    for model, asked in pairs:
        if geometry := models[model].geometry:
            name = first_name.setdefault(testsets[asked].images.key, asked)
            readers[name, geometry].append((reader(models[model]), asked))
    images = {name: _most_images(name, testsets[name], config) for name in first_name.values()}
    files = {key: cache_path(paths.PIXELS, testsets[key[0]], key[1]) for key in readers}
    needs = {key: cache_bytes(images[key[0]], key[1]) for key in readers}
    unbuilt = {key for key in readers if sizes.get(files[key]) != needs[key]}
    built_together = Counter(name for name, _ in unbuilt)
    wanted = []
    for key, users in readers.items():
        name = key[0]
        # One decoding builds all of a set's files, so even a geometry of one model can gain.
        passes = len(set(users)) - (1 / built_together[name] if key in unbuilt else 0)
        seconds = passes * images[name] * (testsets[name].decode_ms or _USUAL_DECODE_MS) / 1000
        if seconds:
            wanted.append(_Wanted(*key, files[key], needs[key], len(users), seconds))
    kept, left, room = [], [], _room(config, sizes)
    for cache in sorted(wanted, key=lambda cache: -cache.seconds / cache.size):
        if cache.size <= room:
            room -= cache.size
            kept.append(cache)
        else:
            left.append(cache)
    return kept, left, room


def _sizes_on_disk() -> dict[Path, int]:
    """The size of each cache file, the newest first."""
    stats = {file: file.stat() for file in paths.PIXELS.glob("[!.]*")}
    return {f: stats[f].st_size for f in sorted(stats, key=lambda f: -stats[f].st_mtime_ns)}


def _room(config: Config, sizes: Mapping[Path, int]) -> float:
    return min(config.inference.cache_gb * 1e9, _disk_room(sizes))


def _disk_room(sizes: Mapping[Path, int]) -> float:
    folder = next(part for part in (paths.PIXELS, *paths.PIXELS.parents) if part.exists())
    return sum(sizes.values()) + shutil.disk_usage(folder).free * MOST_OF_FREE_DISK


def _most_images(name: str, testset: TestSet, config: Config) -> int:
    if testset.counts or (captions := config.testsets[name].captions) is None:
        return sum(testset.counts)
    return (captions.per_class or PER_CLASS) * len(testset.classes)
