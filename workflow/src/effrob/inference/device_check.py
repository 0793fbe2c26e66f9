"""`effrob check --device`: seeded networks on the CPU and on the device, with no data."""

import copy
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from itertools import count, cycle, takewhile
from typing import cast

import numpy as np
import open_clip
import timm
import torch
from torch import nn

from effrob.data.decode import content_digest, decode
from effrob.data.feed import Pixels, Rows
from effrob.data.geometry import to_pixels
from effrob.data.synthetic import photo
from effrob.data.threads import per_image
from effrob.inference.classifier import Head
from effrob.inference.device import choose_device, configure, describe
from effrob.inference.evaluate import Scoring, score_batches
from effrob.inference.forward import Forward, Outputs
from effrob.inference.memory import release
from effrob.inference.scorer import Scorer
from effrob.models.cards import Card, preprocessing
from effrob.spec.errors import EffrobError
from effrob.spec.models import ModelSpec
from effrob.spec.preprocessing import Preprocessing
from effrob.spec.resources import Precision

TOLERANCES: dict[Precision, float] = {"fp32": 3e-4, "bf16": 0.2, "fp16": 0.05}
"""As shares of the distance between two images' scores, so a mixed-up image gives about 1."""
_N_IMAGES = 7  # shares no factor with a batch size, so neighbouring batches differ
_N_CLASSES = 1000


@dataclass(frozen=True)
class Seeded:
    """A network with random weights, its images, and the scores of a plain pass on the CPU."""

    network: nn.Module
    preprocessing: Preprocessing
    head: Head
    images: Pixels
    scores: torch.Tensor

    def on(self, device: torch.device, precision: Precision, compile: bool = False) -> Forward:
        network = copy.deepcopy(self.network)
        return Forward(network, self.preprocessing, device, precision, None, compile)


def clip_image_tower(name: str) -> nn.Module:
    return cast(nn.Module, open_clip.CLIP(**open_clip.get_model_config(name)).visual)


NETWORKS: dict[str, Callable[[], nn.Module]] = {
    "ResNet-50": partial(timm.create_model, "resnet50"),
    "ViT-S/16": partial(timm.create_model, "vit_small_patch16_224"),
    "CLIP ViT-B/32": partial(clip_image_tower, "ViT-B-32"),
}


def check_device(
    threads: int,
    networks: Mapping[str, Callable[[], nn.Module]] = NETWORKS,
    side: int = 224,
    seconds: float = 2,
    *,
    gpu_requested: bool = False,
) -> None:
    """Print each network's agreement and rate in each precision, and refuse a disagreement."""
    device = choose_device(gpu_requested, allow_cpu=False)
    configure(device, threads)
    on_gpu = device.type == "cuda"
    print(f"Device: {describe(device)}{'' if on_gpu else ', since PyTorch finds no GPU'}.")
    decoding = _decoding_rate(side, threads, seconds)
    print(f"Decoding: {decoding:,.0f} JPEGs of ImageNet's size a second, on {threads} cores.\n")
    row = "{:<15}{:<11}{:<12}{:<9}{:>10}  {}".format
    print(row("network", "precision", "difference", "allowed", "images/s", "limit"))
    wrong = []
    for name, build in networks.items():
        model = seeded(build, side)
        for precision, allowed in TOLERANCES.items():
            # Most CPUs emulate half precision, and would take minutes over a full batch.
            is_timed = on_gpu or precision == "fp32"
            timed = seconds if is_timed else 0
            difference, rate = measure(model, model.on(device, precision), threads, timed)
            release(device)
            limit = "decoding" if decoding < rate else "device"
            speed = (f"{rate:,.0f}", limit) if is_timed else ("-", "-")
            print(row(name, precision, f"{difference:.1e}", f"{allowed:g}", *speed), flush=True)
            if not difference <= allowed:
                wrong.append(f"{name} in {precision}")
    print("\nWhere decoding is the limit, raise `resources.threads` or `inference.cache_gb`.")
    if wrong:
        raise EffrobError(
            f"The device's scores differ from the CPU's for {', '.join(wrong)}. Do not use that "
            "precision here. If it is fp32, try another card, driver or build of PyTorch."
        )
    print("The device's scores agree with the CPU's." + ("" if on_gpu else " No GPU was checked."))


def seeded(build: Callable[[], nn.Module], side: int) -> Seeded:
    torch.manual_seed(0)
    network = build()
    images = np.stack([_pixels(photo([number]), side) for number in range(_N_IMAGES)])
    inputs = (torch.from_numpy(images).permute(0, 3, 1, 2) / 255 - 0.5) / 0.25
    norms = [module for module in network.modules() if isinstance(module, nn.BatchNorm2d)]
    with torch.no_grad():
        for norm in norms:
            norm.momentum = 1.0
            norm.weight.clamp_(min=0.05)  # ResNets start with their branches switched off
        if norms:
            network.train()(inputs)  # fits them to the images, so that scores tell those apart
        scores = network.eval()(inputs)
    text = None
    if scores.shape[1] != _N_CLASSES:
        text = nn.functional.normalize(torch.randn(scores.shape[1], _N_CLASSES), dim=0)
        scores = nn.functional.normalize(scores, dim=1) @ text
    head = Head([[output] for output in range(_N_CLASSES)], text)
    return Seeded(network, _inputs(side), head, images, scores)


def measure(model: Seeded, forward: Forward, threads: int, seconds: float) -> tuple[float, float]:
    """Send the images round for `seconds`, or else once, for the largest error and the rate."""
    expected, size = model.scores.numpy(), forward.batch_size if seconds else _N_IMAGES
    errors: list[float] = []

    def compare(rows: Rows, scores: Outputs) -> None:
        errors.extend(np.linalg.norm(scores - expected[rows], axis=1))

    def images_a_second(duration: float) -> float:
        start, before = time.perf_counter(), len(errors)
        turns = ((tick * size + np.arange(size)) % _N_IMAGES for tick in _ticks(duration))
        scoring = Scoring(forward, Scorer(model.head, forward.device), compare)
        score_batches(((rows, model.images[rows]) for rows in turns), [scoring], threads)
        return (len(errors) - before) / (time.perf_counter() - start)

    warm_up = images_a_second(0)
    rate = images_a_second(seconds) if seconds else warm_up
    return float(np.max(errors) / torch.pdist(model.scores).mean().item()), rate


def _decoding_rate(side: int, threads: int, seconds: float) -> float:
    photos = cycle([photo([number]) for number in range(_N_IMAGES)])
    start = time.perf_counter()
    payloads = (next(photos) for _ in _ticks(seconds))
    done = sum(1 for _ in per_image(partial(_pixels, side=side), payloads, threads))
    return done / (time.perf_counter() - start)


def _ticks(seconds: float) -> Iterator[int]:
    """Counts until the time is up, and at least once."""
    end = time.perf_counter() + seconds
    return takewhile(lambda tick: not tick or time.perf_counter() < end, count())


def _pixels(payload: bytes, side: int) -> Pixels:
    content_digest(payload)  # as for every image that a run decodes
    return to_pixels(decode(payload, "A made-up photo"), _inputs(side).geometry)


@cache
def _inputs(side: int) -> Preprocessing:
    return preprocessing(Card(size=(side, side), mean=(0.5,), std=(0.25,)), ModelSpec())
