"""Check and measure the whole CUDA path in one go, with no data and no network.

The exit status is non-zero if any result is wrong. Rates are printed, not judged.
"""

import argparse
import math
import os
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

import timm
import torch

import speed_inputs as inputs
import speed_measure as measure
from effrob.inference import device_check
from effrob.inference.device import choose_device, configure
from effrob.inference.memory import release
from effrob.spec.errors import EffrobError
from effrob.spec.gpus import VISIBLE, visible_cards
from effrob.spec.pool import usable_cores
from effrob.spec.training import TrainSpec
from effrob.training.step import Stepper


class Sweep(NamedTuple):
    models: list[str]
    sets: int
    images: int
    is_tuned: bool
    """Whether timm runs as its users tune it. On a GPU, both tools then compute in fp16."""


class Size(NamedTuple):
    checked: dict[str, Callable[[], torch.nn.Module]]
    sweeps: list[Sweep]
    side: int
    seconds: float
    training_batch: int


SIX = ["resnet18", "resnet50", "efficientnet_b0", "convnext_tiny"]
SIX += ["vit_small_patch16_224", "vit_base_patch32_224"]
SWEEPS = [Sweep(["resnet50", "vit_base_patch32_224"], 3, 5000, False), Sweep(SIX, 1, 50_000, True)]
FULL = Size(device_check.NETWORKS, SWEEPS, 224, 2, 126)
TINY = {"test_resnet": partial(timm.create_model, "test_resnet")}
SMALL = Size(TINY, [Sweep(list(TINY), 1, 16, True)], 32, 0.05, 7)
CORES = usable_cores()
STEPS = 30


def agreement(size: Size, device: torch.device) -> bool:
    device_check.check_device(CORES, size.checked, size.side, size.seconds)
    return True


def out_of_memory(size: Size, device: torch.device) -> bool:
    """The allocator itself refuses the default batch, and the scores must still be right."""
    model = _first_model(size)
    is_tiny = size.checked is TINY
    if is_tiny:  # no limit is so low that it would meet it
        model.network.register_forward_pre_hook(_ask_too_much_beyond_four_images)
    forward = model.on(device, "fp32")
    usual = forward.batch_size
    with ExitStack() as stack:
        if not is_tiny:  # ResNet-50 needs about 3 GB at 256 images
            torch.cuda.empty_cache()
            allowed = torch.cuda.memory_reserved() + 1e9
            torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
            stack.callback(torch.cuda.set_per_process_memory_fraction, 1.0)
        difference, _ = device_check.measure(model, forward, CORES, size.seconds)
    print(f"  batch {usual} became {forward.batch_size}; scores differ by {difference:.1e}")
    return forward.batch_size < usual and difference <= device_check.TOLERANCES["fp32"]


def compiled(size: Size, device: torch.device) -> bool:
    """`inference.compile`, which only a GPU heeds."""
    model = _first_model(size)
    forward = model.on(device, "bf16", compile=True)
    difference, rate = device_check.measure(model, forward, CORES, size.seconds)
    print(f"  bf16: {rate:,.0f} images/s; scores differ by {difference:.1e}")
    return difference <= device_check.TOLERANCES["bf16"]


def training(size: Size, device: torch.device) -> bool:
    """The recipe's own step must learn a few images by heart."""
    model = _first_model(size)
    labels = torch.arange(size.training_batch) % len(model.images)
    pixels = torch.from_numpy(model.images)[labels]
    recipe = TrainSpec(sets=["made-up"], method="scratch", learning_rate=0.003)
    step = Stepper(model.network, model.preprocessing, recipe, device, STEPS)
    first, start = step(pixels, labels).item(), time.perf_counter()
    last = [step(pixels, labels) for _ in range(STEPS - 1)][-1].item()
    rate = (STEPS - 1) * len(labels) / (time.perf_counter() - start)
    print(f"  {step.dtype}: {rate:,.0f} images/s; the loss went from {first:.2f} to {last:.2f}")
    return math.isfinite(last) and last < 0.9 * first


def sweeps(size: Size, device: torch.device) -> bool:
    """Whole runs beside timm's evaluator, and beside the forward pass alone."""
    agree = True
    for sweep in size.sweeps:
        precision = "fp16" if sweep.is_tuned and device.type == "cuda" else "fp32"
        flags = ["--tuned"] if sweep.is_tuned else []
        peer = "tuned" if sweep.is_tuned else "default"
        print(f"  {sweep.sets} × {sweep.images:,} images in {precision}, beside the {peer} timm")
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            models = inputs.write_timm_models(folder, sweep.models)
            testsets = inputs.write_testsets(folder, sweep.sets, sweep.images)
            agree &= measure.against_timm(folder, testsets, models, [len(models)], precision, flags)
            networks = {}
            for name, entry in models.items():
                network = timm.create_model(name, checkpoint_path=entry["checkpoint"])
                networks[name] = network, network.pretrained_cfg["input_size"][-1]
            measure.share_of_forward(folder, networks, size.seconds, precision)
    return agree


def _first_model(size: Size) -> device_check.Seeded:
    return device_check.seeded(next(iter(size.checked.values())), size.side)


def _ask_too_much_beyond_four_images(_: object, arguments: tuple[torch.Tensor]) -> None:
    if len(arguments[0]) > 4:
        torch.empty(1 << 60, dtype=torch.uint8, device=arguments[0].device)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="a tiny model; runs on a CPU too")
    parser.add_argument("--images", type=int, help="images in each of the sweeps' sets")
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    os.environ["HF_HUB_OFFLINE"] = "1"
    if cards := visible_cards():
        os.environ[VISIBLE] = cards[0]  # effrob would use them all, and its peer one
    try:
        device = choose_device(gpu_requested=False, allow_cpu=False)
    except EffrobError as error:
        sys.exit(str(error))
    if device.type == "cpu" and not options.small:
        sys.exit("PyTorch finds no GPU. To try this on the CPU, pass --small.")
    size = SMALL if options.small else FULL
    resized = [sweep._replace(images=options.images or sweep.images) for sweep in size.sweeps]
    size = size._replace(sweeps=resized)
    configure(device, CORES)
    failed = []
    for part in (agreement, out_of_memory, compiled, training, sweeps):
        print(f"{part.__name__}:")
        try:
            passed = part(size, device)
        except Exception:  # the other parts still have something to say
            traceback.print_exc()
            passed = False
        if not passed:
            failed.append(part.__name__)
        release(device)
    sys.exit(f"Wrong: {', '.join(failed)}." if failed else 0)


if __name__ == "__main__":
    main()
