"""Times the recipe in docs/tables.md against an earlier commit, and compares their tables.

    python benchmarks/recipe.py PUBLISHED [--against COMMIT] [--repeats 3]

PUBLISHED is a folder with timm's results-*.csv and open_clip's openclip_results.csv. The earlier
commit's dependencies must be installed.
"""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).parents[1]


def cpu_seconds() -> float:
    """Of finished child processes. Unlike the clock, it hardly depends on the machine's load."""
    return os.times().children_user + os.times().children_system


def run(source: Path, folder: Path) -> float:
    page = (ROOT / "docs" / "tables.md").read_text("utf-8")
    command = re.search(r"^effrob (fit results-imagenet\.csv.*?)\n```", page, re.S | re.M)[1]
    start = cpu_seconds()
    subprocess.run(
        [sys.executable, "-m", "effrob", *shlex.split(command.replace("\\\n", ""))],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(source / "workflow" / "src")},
        stdout=subprocess.DEVNULL,
        check=True,
    )
    return cpu_seconds() - start


def compare(then: Path, now: Path) -> None:
    for path in sorted(then.rglob("*.csv")):
        old, new = (pd.read_csv(folder / path.relative_to(then)) for folder in (then, now))
        changed = [name for name in old if name not in new or not old[name].equals(new[name])]
        print(f"{path.relative_to(then)}: changed columns: {', '.join(changed) or 'none'}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("published", type=Path)
    parser.add_argument("--against", default="105b43a")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        source, then, now = (Path(scratch, name) for name in ("source", "then", "now"))
        archive = Path(scratch, "source.tar")
        subprocess.run(["git", "-C", ROOT, "archive", "-o", archive, args.against], check=True)
        shutil.unpack_archive(archive, source, filter="data")
        for folder in (then, now):
            shutil.copytree(args.published, folder, copy_function=shutil.copyfile)
            folder.chmod(0o700)
        times = [(run(source, then), run(ROOT, now)) for _ in range(args.repeats)]
        before, after = map(min, zip(*times, strict=True))
        print(f"{args.against}: {before:.1f} CPU s. Now: {after:.1f}, {after / before:.2f} times.")
        compare(then / "published", now / "published")


if __name__ == "__main__":
    main()
