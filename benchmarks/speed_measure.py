"""How speed.py and gpu.py time commands, weigh them and compare their predictions."""

import os
import re
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import contextmanager, suppress
from functools import cache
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
ROUNDING = {"fp32": 1e-4, "fp16": 0.05}
"""Scores tie if they differ by less than this share of the image's largest."""


def timed(command: list[object], folder: Path, watch=None, **environment: str) -> float:
    """Seconds that a whole command takes. `watch` is given its process every 100 ms."""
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
            time.sleep(0.1)
        if process.wait():
            sys.exit(f"A command failed:\n{log.read_text()[-3000:]}")
        return time.perf_counter() - start


def run_effrob(folder: Path, testsets: dict, models: dict, watch=None, **inference) -> float:
    """`effrob run` with no flag, and no index, catalogue or cache to start from."""
    for stale in ("results", ".snakemake"):
        shutil.rmtree(folder / stale, ignore_errors=True)
    config = {"testsets": testsets, "models": models, "inference": inference}
    (folder / "config").mkdir(exist_ok=True)
    (folder / "config/config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    return timed(["-m", "effrob", "run"], folder, watch)


def against_timm(
    folder: Path,
    testsets: dict,
    models: dict,
    counts: Sequence[int],
    precision: str = "fp32",
    peer_flags: Sequence[str] = (),
) -> bool:
    """Print the ratio for the first so many models. The peer's times for a pair serve them all."""
    agree, peer = True, {}
    for count in counts:
        some = dict(list(models.items())[:count])
        with card_use("effrob"):
            ours = run_effrob(folder, testsets, some, precision=precision)
        scores = {(name, t): folder / f"{name}.{t}.npz" for name in some for t in testsets}
        with card_use("timm"):
            for (name, testset), out in scores.items():
                if out not in peer:
                    arguments = [name, models[name]["checkpoint"], testset, out, *peer_flags]
                    peer[out] = timed([TIMM_PEER, *arguments], folder)
        theirs = sum(peer[out] for out in scores.values())
        print(
            f"  {len(some)} models: timm {theirs:.1f} s, effrob {ours:.1f} s: "
            f"{theirs / ours:.2f} times as fast"
        )
        agree &= compare(folder, scores, precision)
    return agree


@contextmanager
def card_use(tool: str):
    """Print for how much of the block's time the first card ran a kernel, as nvidia-smi says."""
    if not (cards := visible_cards()) or not shutil.which("nvidia-smi"):
        yield
        return
    query = ["--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", f"--id={cards[0]}"]
    samples, stop = [], threading.Event()

    def sample() -> None:
        while not stop.wait(0.5):
            said = subprocess.run(["nvidia-smi", *query], capture_output=True, text=True).stdout
            if said.strip().isdigit():
                samples.append(int(said))

    (sampler := threading.Thread(target=sample)).start()
    try:
        yield
    finally:
        stop.set()
        sampler.join()
    if not any(samples):
        print(f"  {tool}: nvidia-smi reported no use of the card")
        return
    print(
        f"  {tool}: the card was busy {np.mean(samples):.0f}% of the time, and "
        f"{np.mean(np.trim_zeros(samples)):.0f}% between its first and last work"
    )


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

    def __str__(self) -> str:
        largest, together = self.largest / 1e6, self.together / 1e6
        return f"{largest:,.0f} MB in the largest process, {together:,.0f} MB in all"


def compare(folder: Path, peers: dict[tuple[str, str], Path], precision: str = "fp32") -> bool:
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
            beyond_rounding += np.abs(gaps).max() > ROUNDING[precision] * np.abs(scores).max()
    print(
        f"  {n_images:,} predictions of {len(predicted)} classes: top-1 differs in {top1_differs}; "
        f"{beyond_rounding} rankings differ anywhere by more than a tie"
    )
    return not beyond_rounding


def passes(folder: Path, model: str) -> list[tuple[float, int]]:
    """For each of a model's pairs in the last run: its pass's images a second, and its models."""
    logs = "".join(map(Path.read_text, (folder / "results/logs/infer" / model).glob("*.log")))
    found = re.findall(r"([\d.]+) images/s. Models in this pass: (\d+)", logs)
    return [(float(rate), int(n_models)) for rate, n_models in found]


def share_of_forward(
    folder: Path, networks: dict[str, tuple], seconds: float = 5, precision: str = "fp32"
) -> None:
    """Print how much of the last run's passes the networks alone would have taken.

    `networks` has each model's network and input side. The run's sets must be equally large.
    """
    jobs = 1 if visible_cards() else len(list(folder.glob("results/logs/pack/*.log")))
    forward_rate, needed, taken = cache(_forward_rate), 0.0, 0.0
    for name, (network, side) in networks.items():
        alone = forward_rate(network, side, seconds, precision)
        print(f"  {name}: {alone:,.1f} images/s through the network alone")
        for rate, n_models in passes(folder, name):
            needed += 1 / alone
            taken += 1 / (rate * n_models * jobs)
    print(f"  the passes held {needed / taken:.0%} of the best forward-only rate")


def _forward_rate(network, side: int, seconds: float, precision: str) -> float:
    """Images a second through the tuned network alone, in the best way of sharing the cores."""
    device = choose_device(gpu_requested=False, allow_cpu=False)
    cores, is_half = usable_cores(), precision == "fp16"
    configure(device, cores)
    network = network.to(device).eval()
    batch_size = default_batch_size(device, SimpleNamespace(size=(side, side)))
    images = torch.randn(batch_size, 3, side, side, device=device)
    layout = tune(network, images[:2], device.type == "cpu" or is_half)
    images = images.contiguous(memory_format=layout)

    @torch.inference_mode()
    def forward() -> torch.Tensor:
        with torch.autocast(device.type, torch.float16, enabled=is_half):
            return network(images)

    def keep_running(_: int) -> float:
        outputs = forward().cpu()
        start, batches = time.perf_counter(), 0
        while time.perf_counter() - start < seconds:
            outputs = forward()
            batches += 1
        outputs.cpu()  # waits for a GPU
        return batches * batch_size / (time.perf_counter() - start)

    rate = keep_running(0)
    if device.type == "cpu":
        torch.set_num_threads(1)
        rate = max(rate, sum(in_threads(keep_running, range(cores), cores, cores)))
    return rate
