"""Which resized images are worth keeping on disk for the pending pairs."""

import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from effrob.data.pixels import cache_bytes, cache_path
from effrob.spec import paths
from effrob.spec.captions import PER_CLASS
from effrob.spec.config import Config
from effrob.spec.models import Model
from effrob.spec.plan import Pair
from effrob.spec.preprocessing import Geometry
from effrob.spec.testsets import TestSet

MOST_OF_FREE_DISK = 0.5


def plan_pixel_caches(
    pending: Sequence[Pair],
    models: Mapping[str, Model],
    testsets: Mapping[str, TestSet],
    config: Config,
) -> tuple[dict[str, tuple[Geometry, ...]], tuple[Path, ...]]:
    """The caches to build for each test set, and the files that must go to make room."""
    users = Counter(
        (pair.testset, geometry) for pair in pending if (geometry := models[pair.model].geometry)
    )
    if not users:
        return {}, ()
    stats = {file: file.stat() for file in paths.PIXELS.glob("[!.]*")}
    taken = sum(stat.st_size for stat in stats.values())
    free = shutil.disk_usage(paths.RESULTS).free
    room = min(config.inference.cache_gb * 1e9, taken + free * MOST_OF_FREE_DISK)

    def priority(key: tuple[str, Geometry]) -> tuple[bool, float]:
        """What is already there first, then the most decodes saved per byte."""
        built = cache_path(paths.PIXELS, testsets[key[0]], key[1]) in stats
        return built, (users[key] - 1) / cache_bytes(1000, key[1])

    kept: set[Path] = set()
    to_build: dict[str, tuple[Geometry, ...]] = {}
    for name, geometry in sorted(users, key=priority, reverse=True):
        file = cache_path(paths.PIXELS, testsets[name], geometry)
        size = cache_bytes(_most_images(name, testsets[name], config), geometry)
        if file not in kept and size <= room and (file in stats or users[name, geometry] > 1):
            room -= size
            kept.add(file)
            if file not in stats:
                to_build[name] = (*to_build.get(name, ()), geometry)
    to_evict = []
    for file in sorted(stats.keys() - kept, key=lambda file: -stats[file].st_mtime_ns):
        if stats[file].st_size <= room:
            room -= stats[file].st_size
        else:
            to_evict.append(file)
    return to_build, tuple(to_evict)


def _most_images(name: str, testset: TestSet, config: Config) -> int:
    captions = config.testsets[name].captions
    if captions is None or testset.counts:
        return sum(testset.counts)
    return (captions.per_class or PER_CLASS) * len(testset.classes)
