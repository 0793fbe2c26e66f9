"""Time `effrob run` against timm's and CLIP_benchmark's evaluators, and weigh its memory.

Each tool runs as whole commands, and effrob starts from an empty results folder. The exit status
is non-zero if predictions differ by more than ties. docs/speed.md describes the scenarios.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import speed_inputs as inputs
import speed_measure as measure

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
        measure.share_of_forward(folder, name, network, side)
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
        print(
            f"  {n_images:,} images: {peak.largest / 1e6:.0f} MB in the largest process, "
            f"{peak.together / 1e6:.0f} MB in all"
        )
    print(f"  growth of the largest process: {peaks[1].largest / peaks[0].largest - 1:.1%}")
    return True


def _testsets(folder: Path, options: argparse.Namespace, usual_size: int) -> dict[str, dict]:
    print(f"  {options.sets} sets of {options.images or usual_size:,} images")
    return inputs.write_testsets(folder, options.sets, options.images or usual_size)


def main() -> None:
    scenarios = {
        scenario.__name__: scenario for scenario in (light, resnets, forward, clip, memory)
    }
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
