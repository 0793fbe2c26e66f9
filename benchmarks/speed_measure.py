"""How speed.py times commands, weighs them and compares their predictions."""

import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pyarrow.parquet as pq
import timm
import torch
import yaml

from effrob.data.threads import in_threads
from effrob.inference.device import choose_device, configure, default_batch_size
from effrob.inference.tuning import tune

ROUNDING = 1e-4
"""Scores tie if they differ by less than this share of the image's largest."""


def timed(command: list[object], folder: Path, watch=None, **environment: str) -> float:
    """Seconds that a whole command takes. `watch` is given its process every 20 ms."""
    log = folder / "commands.log"
    with log.open("a") as output:
        start = time.perf_counter()
        process = psutil.Popen(
            [sys.executable, *map(str, command)],
            cwd=folder,
            env=os.environ | environment,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
        while watch and process.poll() is None:
            watch(process)
            time.sleep(0.02)
        if process.wait():
            sys.exit(f"A command failed:\n{log.read_text()[-3000:]}")
        return time.perf_counter() - start


def run_effrob(folder: Path, testsets: dict, models: dict, cores: int, watch=None) -> float:
    """`effrob run` from nothing: no index, pixel cache or prompt cache."""
    for stale in ("results", ".snakemake"):
        shutil.rmtree(folder / stale, ignore_errors=True)
    config = {
        "testsets": testsets,
        "models": models,
        "inference": {"pack": len(testsets) * len(models)},
        "resources": {"threads": cores},
    }
    (folder / "config").mkdir(exist_ok=True)
    (folder / "config/config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    return timed(["-m", "effrob", "run", "--cores", cores], folder, watch)


class PeakMemory:
    """The most resident memory in one process, and in all together, without mapped files."""

    def __init__(self) -> None:
        self.largest = self.together = 0

    def __call__(self, process: psutil.Process) -> None:
        with suppress(psutil.NoSuchProcess):
            used = [member.memory_info() for member in (process, *process.children(recursive=True))]
            private = [memory.rss - memory.shared for memory in used]
            self.largest = max(self.largest, *private)
            self.together = max(self.together, sum(private))


def compare(folder: Path, peers: dict[tuple[str, str], Path]) -> bool:
    """Print how each (model, test set) shard differs from the peer's scores. True if by ties."""
    n_images = top1_differs = beyond_rounding = 0
    predicted = set()
    for (model, testset), path in peers.items():
        (shard,) = (folder / "results/shards" / model).glob(f"{testset}.*.parquet")
        ours = pq.read_table(shard).sort_by("label")
        peer = np.load(path)
        order = np.argsort(peer["labels"], kind="stable")
        np.testing.assert_array_equal(ours["label"], peer["labels"][order])
        for ranking, scores in zip(ours["ranking"].to_pylist(), peer["scores"][order], strict=True):
            n_images += 1
            predicted.add(ranking[0])
            top1_differs += ranking[0] != scores.argmax()
            gaps = np.sort(scores)[::-1][: len(ranking)] - scores[ranking]
            beyond_rounding += np.abs(gaps).max() > ROUNDING * np.abs(scores).max()
    print(
        f"  {n_images:,} predictions of {len(predicted)} classes: top-1 differs in {top1_differs}; "
        f"{beyond_rounding} rankings differ anywhere by more than a tie"
    )
    return not beyond_rounding


def steady_rate(folder: Path, model: str) -> float:
    """The median of the rates that the model's pairs logged."""
    logs = "\n".join(log.read_text() for log in (folder / "results").rglob("*.log"))
    rates = re.findall(rf"\b{model}\b.*: ([\d.]+) images/s in steady state", logs)
    return statistics.median(map(float, rates))


def forward_rates(name: str, checkpoint: Path, cores: int, seconds: float) -> dict[str, float]:
    """Images a second through the tuned network alone, in each way of sharing the cores."""
    device = choose_device(gpu_requested=False, allow_cpu=True)
    configure(device, cores)
    network = timm.create_model(name, checkpoint_path=checkpoint).to(device).eval()
    shape = network.pretrained_cfg["input_size"]
    batch_size = default_batch_size(device, SimpleNamespace(size=shape[1:]))
    images = torch.randn(batch_size, *shape, device=device)
    images = images.contiguous(memory_format=tune(network, images[:2], device.type == "cpu"))

    @torch.inference_mode()
    def keep_running(_: int) -> float:
        network(images).cpu()
        start, batches = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < seconds:
            network(images).cpu()
            batches += 1
        return batches * batch_size / elapsed

    rates = {"all cores on one batch": keep_running(0)}
    if device.type == "cpu":
        torch.set_num_threads(1)
        rates["a batch to a core"] = sum(in_threads(keep_running, range(cores), cores, cores))
    return rates
