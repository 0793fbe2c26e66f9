"""Time and peak memory of importing one file of logits, from `effrob run` to accuracy.csv.

The logits are random, which is the worst case: a ranking then holds half of the classes.

    python benchmarks/predictions.py [--images 50000] [--classes 1000] [FORM ...]
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FORMS = ("float32.npz", "float64.npz", "lists.parquet", "columns.parquet", "columns.csv")


def write_project(folder: Path, form: str, n_images: int, n_classes: int) -> None:
    """Runs in a process of its own, whose memory the measured one does not inherit."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.parquet as pq

    rng = np.random.default_rng(0)
    ids = np.array([f"image-{row:08}.jpg" for row in rng.permutation(n_images)])
    labels = rng.integers(n_classes, size=n_images)
    logits = rng.standard_normal((n_images, n_classes), np.float32)
    np.savez(folder / "labels.npz", ids=ids, labels=labels)
    (folder / "expected").write_text(str((logits.argmax(axis=1) == labels).sum()))
    if form.endswith(".npz"):
        np.savez(folder / form, id=ids, logits=logits.astype(Path(form).stem))
    elif form == "lists.parquet":
        lists = pa.FixedSizeListArray.from_arrays(logits.ravel(), n_classes)
        pq.write_table(pa.table({"id": ids, "logits": lists}), folder / form)
    else:
        table = pa.table({"id": ids} | {f"logit_{i}": own for i, own in enumerate(logits.T)})
        (pyarrow.csv.write_csv if form.endswith(".csv") else pq.write_table)(table, folder / form)
    classes = [f"class-{i}" for i in range(n_classes)]
    config = {
        "testsets": {"set": {"labels": "labels.npz", "classes": classes}},
        "models": {"model": {"predictions": {"set": form}, "classes": classes}},
    }
    (folder / "config").mkdir()
    (folder / "config/config.yaml").write_text(json.dumps(config))


def measure(folder: Path) -> tuple[float, float, float]:
    """Seconds, CPU seconds, and the peak GB of the largest process."""
    start = time.perf_counter()
    with (folder / "log").open("w") as log:
        run = subprocess.Popen(
            [sys.executable, "-m", "effrob", "run"], cwd=folder, stdout=log, stderr=log
        )
        _, status, usage = os.wait4(run.pid, 0)
    if status:
        sys.exit((folder / "log").read_text())
    seconds = time.perf_counter() - start
    header, row = (folder / "results/accuracy.csv").read_text().splitlines()
    correct = row.split(",")[header.split(",").index("correct")]
    if correct != (folder / "expected").read_text():
        sys.exit(f"{correct} correct images differ from the argmax of the logits.")
    return seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("forms", nargs="*", default=FORMS, help=", ".join(FORMS))
    parser.add_argument("--images", type=int, default=50_000)
    parser.add_argument("--classes", type=int, default=1000)
    args = parser.parse_args()
    print("| File | MB | Seconds | CPU seconds | Peak GB |\n|---|---|---|---|---|")
    for form in args.forms:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            with multiprocessing.Pool(1) as pool:
                pool.apply(write_project, (folder, form, args.images, args.classes))
            seconds, cpu, peak = measure(folder)
            size = (folder / form).stat().st_size / 1e6
            print(f"| {form} | {size:.0f} | {seconds:.1f} | {cpu:.1f} | {peak:.2f} |", flush=True)


if __name__ == "__main__":
    main()
