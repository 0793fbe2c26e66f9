"""Where everything lives under results/. All paths are relative, so the folder can move."""

import re
from pathlib import Path

from effrob.spec.files import digest

CONFIG = Path("config/config.yaml")
RESULTS = Path("results")
SHARDS = RESULTS / "shards"
DAMAGED = RESULTS / "damaged"
PARTIAL = RESULTS / "partial"
LOGS = RESULTS / "logs"
INDEXES = RESULTS / "index"
HOLDOUTS = RESULTS / "holdouts"
LABELS = RESULTS / "labels"
MODELS = RESULTS / "models"
TRAINED = RESULTS / "trained"
SEARCHES = RESULTS / "searches"

CACHE = RESULTS / "cache"
PIXELS = CACHE / "pixels"
TEXT_FEATURES = CACHE / "text"
SCORES = CACHE / "scores"
FEATURES = CACHE / "features"
HASHES = CACHE / "hashes"
IMAGE_FILES = CACHE / "images"
FILE_DIGESTS = CACHE / "file-digests.json"

STATE = RESULTS / ".state"
LOCK = STATE / "lock"
JOB_LOCKS = STATE / "job-locks"
RUNS = STATE / "runs"
TASKS = STATE / "attempts"
FINISHED = STATE / "finished"
"""Where a killed run of an earlier release may have left shards."""

RUN_LOG = LOGS / "run.log"
MANIFEST = ".manifest"
OUTDATED_NOTICE = "OUTDATED.txt"

_MAX_SLUG = 48


def slug(name: str) -> str:
    """The name itself where it is safe as one part of a path, else a unique stand-in."""
    safe = re.sub(r"[^\w.+-]|^[.+-]", "_", name)[:_MAX_SLUG]
    return name if safe == name and name else f"{safe}-{digest(name)[:8]}"


def shard(model: str, testset: str, fingerprint: str) -> Path:
    return SHARDS / slug(model) / f"{slug(testset)}.{fingerprint}.parquet"


def shard_fingerprint(file_name: str) -> str | None:
    found = re.fullmatch(r"[^.].*\.([0-9a-f]{20})\.parquet", file_name)
    return found[1] if found else None


def study_folder(name: str, root: Path = RESULTS) -> Path:
    return root / "studies" / slug(name)


def download_record(key: str) -> Path:
    return MODELS / "downloads" / f"{key}.json"
