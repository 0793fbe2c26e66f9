"""Peak memory for a model at chance on 50,000 images of 21,841 classes: 2 GB of rankings.

Usage: many_classes.py [IMAGES]. It needs about 4 GB of disk, and fails above 2 GB of memory.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import yaml

CLASSES = 21_841
LIMIT_MB = 2000
NETWORK = f"""
from torch import manual_seed, nn

def build():
    manual_seed(0)
    return nn.Sequential(nn.Flatten(), nn.Linear(3 * 4 * 4, {CLASSES}))
"""
SCORE_VIEWS = f"""
from pathlib import Path
from effrob.jobs.scores import score_pairs
from effrob.planning.common_classes import DROPPED
from effrob.planning.planner import make_plan
from effrob.spec.config import load_config

subset = tuple(c if c < 1000 else DROPPED for c in range({CLASSES}))
merged = tuple(c % 10 for c in range({CLASSES}))
score_pairs(make_plan(load_config()).pairs, [subset, merged], Path("scores"))
"""
STEPS = {
    "effrob run: index, rank, write, verify and tabulate": ["-m", "effrob", "run"],
    "plan, and score a subset and a merge of the classes": ["-c", SCORE_VIEWS],
}


def write_project(folder: Path, n_images: int) -> None:
    random = np.random.default_rng(0)
    images = random.integers(256, size=(n_images, 4, 4, 3), dtype=np.uint8)
    np.savez(folder / "set.npz", images=images, labels=np.arange(n_images) % CLASSES)
    (folder / "classes.txt").write_text("".join(f"class{c}\n" for c in range(CLASSES)))
    (folder / "network.py").write_text(NETWORK)
    model = {"factory": "network.py:build", "classes": "classes.txt", "image_size": 4}
    config = {
        "testsets": {"wide": {"path": "set.npz", "classes": "classes.txt"}},
        "models": {"guesser": model | {"mean": [0.5] * 3, "std": [0.25] * 3}},
    }
    (folder / "config").mkdir()
    (folder / "config/config.yaml").write_text(yaml.safe_dump(config))


def peak_mb(arguments: list[str], folder: Path) -> float:
    """The kernel's own high-water mark for the largest process, mapped files included."""
    process = subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("A step failed.")
    return usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    n_images = int(sys.argv[1]) if sys.argv[1:] else 50_000
    peaks = []
    with tempfile.TemporaryDirectory() as scratch:
        write_project(folder := Path(scratch), n_images)
        for step, arguments in STEPS.items():
            start = time.perf_counter()
            peaks.append(peak_mb(arguments, folder))
            print(f"{step}: {peaks[-1]:,.0f} MB, {time.perf_counter() - start:.0f} s", flush=True)
        (shard,) = folder.glob("results/shards/*/*.parquet")
        print(f"The shard of {n_images:,} images takes {shard.stat().st_size / 1e6:,.0f} MB.")
    sys.exit(f"Over {LIMIT_MB:,} MB." if max(peaks) > LIMIT_MB else 0)


if __name__ == "__main__":
    main()
