"""Time `effrob run` against timm's and CLIP_benchmark's evaluators, and weigh its memory.

Each tool runs as whole commands, and effrob starts from an empty results folder. The exit status
is non-zero if predictions differ by more than ties. docs/speed.md describes the scenarios.
"""

import argparse
import os
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import torch

import speed_inputs as inputs
import speed_measure as measure
from effrob.data.feed import build_caches, read_batches
from effrob.data.index import ensure_index
from effrob.data.passes import Consumer, run_pass
from effrob.data.pixels import cache_bytes, cache_path
from effrob.inference.forward import upload
from effrob.models.cards import Card, preprocessing
from effrob.spec.models import ModelSpec
from effrob.spec.pool import in_threads
from effrob.spec.testsets import TestSetSpec
from effrob.store.shards import read_shard

HERE = Path(__file__).resolve().parent
LIGHT_MODELS = [
    "mobilenetv3_small_050",
    "mobilenetv3_small_075",
    "mobilenetv3_small_100",
    "tf_mobilenetv3_small_075",
    "tf_mobilenetv3_small_minimal_100",
    "lcnet_035",
    "lcnet_050",
    "lcnet_075",
]
RESNETS = ["resnet18", "resnet50"]


def light(folder: Path, options: argparse.Namespace) -> bool:
    counts = [options.models] if options.models else [4, 8]
    models = inputs.write_timm_models(folder, LIGHT_MODELS[: max(counts)])
    return measure.against_timm(folder, _testsets(folder, options, 1000), models, counts)


def uncached(folder: Path, options: argparse.Namespace) -> bool:
    """The light models in one geometry, with the pixel cache and without."""
    names = LIGHT_MODELS[: options.models]
    models = inputs.write_timm_models(folder, names, interpolation="bicubic")
    testsets, seconds, rankings = _testsets(folder, options, 1000), [], []
    for cache_gb in (50, 0):
        peak = measure.PeakMemory()
        seconds.append(measure.run_effrob(folder, testsets, models, peak, cache_gb=cache_gb))
        shards = sorted(folder.glob("results/shards/*/*.parquet"))
        rankings.append([read_shard(shard).top1 for shard in shards])
        print(f"  cache_gb {cache_gb}: {seconds[-1]:.1f} s; {peak}")
    reads = sum(1 / n_models for name in names for _, n_models in measure.passes(folder, name))
    print(
        f"  without the cache: {seconds[1] / seconds[0]:.2f} times as long, and "
        f"{reads / len(testsets):g} decodings of each image; top-1 differs in "
        f"{np.not_equal(*rankings).sum()} of {np.size(rankings[0]):,} predictions"
    )
    return True


def feed(folder: Path, options: argparse.Namespace) -> bool:
    """The pass with a consumer that does nothing, beside plain reads of the same cache file."""
    n_images, batch_size, cores = options.images or 4096, 256, options.cores
    inputs.write_folders(folder / "photos", 0, n_images, size=(100, 75))
    spec = TestSetSpec(path=folder / "photos", classes="imagenet-1k")
    testset, geometry = ensure_index(spec, folder), preprocessing(Card(), ModelSpec()).geometry
    build_caches(testset, [geometry], folder, cores)
    size = cache_bytes(batch_size, geometry)

    def plain(threads: int) -> None:
        with cache_path(folder, testset, geometry).open("rb", buffering=0) as file:

            def read(start: int) -> None:
                os.preadv(file.fileno(), [np.empty(size, np.uint8)], start)

            list(
                in_threads(read, range(0, cache_bytes(n_images, geometry), size), threads, threads)
            )

    def ours() -> None:
        batches = read_batches(testset, geometry, batch_size, folder, cores)
        run_pass(upload(batches, torch.device("cpu")), [Consumer(len, lambda *_: None)], 1)

    ways = partial(plain, 1), partial(plain, cores), ours
    for title, clock in (("a second", time.perf_counter), ("a CPU-second", time.process_time)):
        turns = [[timeit.timeit(way, timer=clock, number=1) for way in ways] for _ in range(9)]
        one, every, fed = n_images / np.median(turns, axis=0)
        print(
            f"  images {title}: a plain read {one:,.0f} on one thread and {every:,.0f} on "
            f"{cores}; the feed {fed:,.0f}, which is {fed / one:.0%} and {fed / every:.0%} of these"
        )
    return True


def resnets(folder: Path, options: argparse.Namespace) -> bool:
    models = inputs.write_timm_models(folder, RESNETS[: options.models])
    return measure.against_timm(folder, _testsets(folder, options, 512), models, [len(models)])


def forward(folder: Path, options: argparse.Namespace) -> bool:
    """What feeding and ranking take from the ResNets and from CLIP's image tower.

    Two models of a kind share a pixel cache, and keep the cores busy side by side.
    """
    testsets = {t: s | {"prompts": ["{}"]} for t, s in _testsets(folder, options, 160).items()}
    for name in (*RESNETS, options.clip_model):
        twins = {}
        for seed in range(2):
            checkpoint = str(folder / f"{seed}.safetensors")
            if name in RESNETS:
                network = inputs.write_timm_weights(name, checkpoint, seed)
                entry = {"timm": name, "classes": "imagenet-1k"}
            else:
                network = inputs.write_clip_weights(name, checkpoint, seed).visual
                entry = {"open_clip": name}
            twins[f"{name}-{seed}"] = entry | {"checkpoint": checkpoint}
        measure.run_effrob(folder, testsets, twins)
        side = getattr(network, "image_size", (224,))[0]
        measure.share_of_forward(folder, dict.fromkeys(twins, (network, side)))
    return True


def clip(folder: Path, options: argparse.Namespace) -> bool:
    n_images = options.images or 2 * options.classes
    print(
        f"  {options.clip_model} × {options.sets} sets of {n_images:,} images, "
        f"{options.classes} classes, 80 prompts"
    )
    checkpoint = folder / "clip.safetensors"
    inputs.write_clip_weights(options.clip_model, checkpoint)
    testsets = {
        f"set{seed}": inputs.write_webdataset(
            folder / f"set{seed}", seed, n_images, options.classes
        )
        for seed in range(options.sets)
    }
    models = {"clip": {"open_clip": options.clip_model, "checkpoint": str(checkpoint)}}
    ours = measure.run_effrob(folder, testsets, models)
    command = [
        *(HERE / "speed_clip_peer.py", folder, "eval", "--task", "zeroshot_classification"),
        *("--model", options.clip_model, "--pretrained", checkpoint, "--no_amp"),
        *("--dataset_root", folder / "{dataset}", "--dataset"),
        *(f"wds/{testset}" for testset in testsets),
    ]
    peer = measure.timed(command, folder, PYTHONPATH=str(options.peers.resolve()))
    print(f"  clip-benchmark {peer:.1f} s, effrob {ours:.1f} s: {peer / ours:.2f} times as fast")
    scores = {("clip", name): folder / f"{number}.npz" for number, name in enumerate(testsets)}
    return measure.compare(folder, scores)


def memory(folder: Path, options: argparse.Namespace) -> bool:
    """Two models that share a pixel cache. Random weights make the longest rankings."""
    most = options.images or 50_000
    models = inputs.write_timm_models(folder, ["mobilenetv3_small_050", "lcnet_050"], image_size=64)
    peaks = []
    for n_images in (most // 10, most):
        inputs.write_folders(folder / f"{n_images}", 0, n_images, size=(100, 75))
        testsets = {"photos": {"path": str(folder / f"{n_images}"), "classes": "imagenet-1k"}}
        peaks.append(peak := measure.PeakMemory())
        measure.run_effrob(folder, testsets, models, watch=peak)
        print(f"  {n_images:,} images: {peak}")
    print(f"  growth of the largest process: {peaks[1].largest / peaks[0].largest - 1:.1%}")
    return True


def _testsets(folder: Path, options: argparse.Namespace, usual_size: int) -> dict[str, dict]:
    print(f"  {options.sets} sets of {options.images or usual_size:,} images")
    return inputs.write_testsets(folder, options.sets, options.images or usual_size)


def main() -> None:
    every = (light, uncached, feed, resnets, forward, clip, memory)
    scenarios = {scenario.__name__: scenario for scenario in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="+", choices=scenarios)
    parser.add_argument("--images", type=int, help="images in each set (default: the scenario's)")
    parser.add_argument("--sets", type=int, default=3, help="test sets")
    parser.add_argument("--models", type=int, help="use only the first so many timm models")
    parser.add_argument("--classes", type=int, default=24, help="classes for clip; at least 4")
    parser.add_argument("--clip-model", default="ViT-B-32", help="an open_clip architecture")
    parser.add_argument("--cores", type=int, default=2, help="cores that all tools are held to")
    parser.add_argument("--peers", type=Path, help="the folder that clip-benchmark is installed in")
    parser.add_argument(
        "--keep", type=Path, help="a new folder to keep inputs, results and logs in"
    )
    options = parser.parse_args()
    if "clip" in options.scenarios and not (
        options.peers and (options.peers / "clip_benchmark").is_dir()
    ):
        parser.error("clip needs --peers DIR, with clip-benchmark installed as docs/speed.md says")
    sys.stdout.reconfigure(line_buffering=True)
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.cores])
    agree = True
    for name in options.scenarios:
        print(f"{name}:")
        with tempfile.TemporaryDirectory() as scratch:
            folder = (options.keep or Path(scratch)).resolve() / name
            folder.mkdir(parents=True)
            agree &= scenarios[name](folder, options)
    sys.exit(0 if agree else "Predictions differ by more than rounding.")


if __name__ == "__main__":
    main()
