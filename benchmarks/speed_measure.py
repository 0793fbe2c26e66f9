"""How speed.py and gpu.py time commands, weigh them and compare their predictions."""

import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pyarrow.parquet as pq
import torch
import yaml

from effrob.inference.device import choose_device, configure, default_batch_size
from effrob.inference.tuning import tune
from effrob.spec.gpus import visible_cards
from effrob.spec.pool import in_threads, usable_cores

TIMM_PEER = Path(__file__).resolve().with_name("speed_timm_peer.py")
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
            env=os.environ | {"OMP_NUM_THREADS": str(usable_cores())} | environment,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
        while watch and process.poll() is None:
            watch(process)
            time.sleep(0.02)
        if process.wait():
            sys.exit(f"A command failed:\n{log.read_text()[-3000:]}")
        return time.perf_counter() - start


def run_effrob(folder: Path, testsets: dict, models: dict, watch=None) -> float:
    """`effrob run` with no flag or setting, and no index, catalogue or cache to start from."""
    for stale in ("results", ".snakemake"):
        shutil.rmtree(folder / stale, ignore_errors=True)
    config = {"testsets": testsets, "models": models}
    (folder / "config").mkdir(exist_ok=True)
    (folder / "config/config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    return timed(["-m", "effrob", "run"], folder, watch)


def against_timm(folder: Path, testsets: dict, models: dict, counts: Sequence[int]) -> bool:
    """Print the ratio for the first so many models. The peer's times for a pair serve them all."""
    agree, peer = True, {}
    for count in counts:
        some = dict(list(models.items())[:count])
        ours = run_effrob(folder, testsets, some)
        scores = {(name, t): folder / f"{name}.{t}.npz" for name in some for t in testsets}
        for (name, testset), out in scores.items():
            if out not in peer:
                checkpoint = models[name]["checkpoint"]
                peer[out] = timed([TIMM_PEER, name, checkpoint, testset, out], folder)
        theirs = sum(peer[out] for out in scores.values())
        print(
            f"  {len(some)} models: timm {theirs:.1f} s, effrob {ours:.1f} s: "
            f"{theirs / ours:.2f} times as fast"
        )
        agree &= compare(folder, scores)
    return agree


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


def share_of_forward(folder: Path, name: str, network, side: int, seconds: float = 5) -> None:
    """Print the rate that the last run's models of this name logged, beside the network's own."""
    logs = (folder / "results/logs/infer").glob(f"{name}*/*.log")
    rates = re.findall(r"([\d.]+) images/s in steady state", "".join(map(Path.read_text, logs)))
    side_by_side = len(list(folder.glob("results/logs/pack/*.log")))
    steady = statistics.median(map(float, rates)) * (1 if visible_cards() else side_by_side)
    alone = _forward_rates(network, (3, side, side), seconds)
    ways = ", ".join(f"{rate:.1f} with {way}" for way, rate in alone.items())
    print(
        f"  {name}: {steady:.1f} images/s in steady state, {steady / max(alone.values()):.0%} "
        f"of the best forward-only rate ({ways})"
    )


def _forward_rates(network, shape: tuple[int, ...], seconds: float) -> dict[str, float]:
    """Images a second through the tuned network alone, in each way of sharing the cores."""
    device = choose_device(gpu_requested=False, allow_cpu=False)
    cores = usable_cores()
    configure(device, cores)
    network = network.to(device).eval()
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

    rates = {"one batch at a time": keep_running(0)}
    if device.type == "cpu":
        torch.set_num_threads(1)
        rates["a batch to a core"] = sum(in_threads(keep_running, range(cores), cores, cores))
    return rates
