"""Which shards are on disk, and which of them are sound."""

import os
import shutil
from collections import defaultdict
from pathlib import Path

from effrob.spec import paths


def shards_on_disk() -> dict[str, list[Path]]:
    """Every shard by its fingerprint, in whatever folder and under whatever name."""
    found = defaultdict(list)
    for root in (paths.SHARDS, paths.FINISHED):
        for folder, _, names in sorted(os.walk(root, followlinks=True)):
            parent = Path(folder)
            for name in sorted(names):
                if (key := paths.shard_fingerprint(name)) and (file := parent / name).exists():
                    found[key].append(file)
    return dict(found)


def is_own(file: Path) -> bool:
    """Whether moving or deleting it changes nothing outside this project."""
    roots = (paths.SHARDS.resolve(), paths.FINISHED.resolve())
    return any(map(file.parent.resolve().is_relative_to, roots))


def is_sound(file: Path) -> bool:
    if not file.exists():
        return False
    from effrob.store.shards import DamagedShardError, read_shard  # pyarrow is slow to import

    try:
        read_shard(file)
    except DamagedShardError:
        return False
    return True


def set_aside(file: Path) -> str:
    """Move a damaged shard out of the way, and say what was done."""
    if not is_own(file):
        return f"{file} is damaged, so it is ignored."
    kept = paths.DAMAGED / file.parent.name / file.name
    kept.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(file, kept)
    return f"{file} is damaged. Moved to {kept}."
