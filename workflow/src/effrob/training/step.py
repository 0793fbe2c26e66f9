"""One step of the recipe: AdamW, a linear warm-up, a cosine decay and clipped gradients."""

import math
from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor, nn

from effrob.inference.fixed_inputs import fixed_inputs
from effrob.spec.collecting import nested
from effrob.spec.errors import EffrobError
from effrob.spec.preprocessing import Preprocessing
from effrob.spec.training import TrainSpec
from effrob.training.augment import augment

WARM_UP = 0.1
HEAD_SPEEDUP = 10
"""A fresh head on trained weights learns this many times faster than they do."""


class Stepper:
    """Trains `network` in place, on `device`. `fresh` names the parameters of a new head."""

    def __init__(
        self,
        network: nn.Module,
        preprocessing: Preprocessing,
        recipe: TrainSpec,
        device: torch.device,
        steps: int,
        fresh: Collection[str] = (),
    ) -> None:
        images = fixed_inputs(preprocessing.geometry).to(device)
        self._layout, self._n_classes = _choose_layout(network.to(device).eval(), images)
        self.network = network.train()
        self.steps = steps
        self.done = 0
        self._recipe = recipe
        self._device = device
        self._size = preprocessing.geometry.size
        self._mean, self._std = (
            torch.tensor(values, device=device).view(-1, 1, 1)
            for values in (preprocessing.mean, preprocessing.std)
        )
        self.dtype = _dtype(device) if recipe.mixed_precision else torch.float32
        self._scaler = torch.amp.GradScaler(device.type, enabled=self.dtype == torch.float16)
        self._parameters = [p for p in network.parameters() if p.requires_grad]
        self._optimizer = torch.optim.AdamW(_groups(network, recipe, fresh), fused=True)

    def __call__(self, pixels: Tensor, labels: Tensor) -> Tensor:
        """Learn from uint8 (n, height, width, channels). The loss stays on the device."""
        for group in self._optimizer.param_groups:
            group["lr"] = group["peak"] * _schedule(self.done, self.steps)
        images = pixels.to(self._device, non_blocking=True).permute(0, 3, 1, 2) / 255
        images = (augment(images, self._recipe.augment, self._size) - self._mean) / self._std
        with torch.autocast(self._device.type, self.dtype, enabled=self.dtype != torch.float32):
            outputs = self.network(images.contiguous(memory_format=self._layout))
        loss = self._loss(outputs, labels.to(self._device, non_blocking=True))
        self._scaler.scale(loss).backward()
        self._scaler.unscale_(self._optimizer)
        nn.utils.clip_grad_norm_(self._parameters, 1.0, foreach=True)
        self._scaler.step(self._optimizer)
        self._scaler.update()
        self._optimizer.zero_grad()
        self.done += 1
        return loss.detach()

    def _loss(self, outputs: object, labels: Tensor) -> Tensor:
        """The mean over the network's heads: GoogLeNet, for one, has three while it trains."""
        shape, smoothing = (len(labels), self._n_classes), self._recipe.label_smoothing
        losses = [
            nn.functional.cross_entropy(logits.float(), labels, label_smoothing=smoothing)
            for logits in nested(outputs, Tensor)
            if logits.shape == shape
        ]
        if not losses:
            raise EffrobError(
                f"In training mode, the network returns no tensor of shape {list(shape)}. Return "
                "one score for each class, alone or in a tuple or a dict."
            )
        loss = torch.stack(losses).mean()
        if not loss.requires_grad:
            raise EffrobError(
                "No weight of the network can be trained. In the factory, leave `requires_grad` "
                "on for some, and keep their layers out of `torch.no_grad()`."
            )
        return loss

    def state(self) -> dict[str, Any]:
        """All that the next step depends on."""
        return {
            "done": self.done,
            "network": self.network.state_dict(),
            "optimizer": self._optimizer.state_dict(),
            "scaler": self._scaler.state_dict(),
            "random": torch.get_rng_state(),
            "cuda": torch.cuda.get_rng_state(self._device) if self._device.type == "cuda" else None,
        }

    def restore(self, state: dict[str, Any]) -> None:
        """The state may come from another kind of device."""
        self.done = state["done"]
        self.network.load_state_dict(state["network"])
        self._optimizer.load_state_dict(state["optimizer"])
        if state["scaler"]:
            self._scaler.load_state_dict(state["scaler"])
        torch.set_rng_state(state["random"])
        if state["cuda"] is not None and self._device.type == "cuda":
            torch.cuda.set_rng_state(state["cuda"], self._device)


@torch.no_grad()
def _choose_layout(network: nn.Module, images: Tensor) -> tuple[torch.memory_format, int]:
    """Convert the network, and return its layout and its number of outputs.

    Channels-last is faster, but fails where a network calls `view` on a convolution's output.
    """

    def tried(layout: torch.memory_format) -> tuple[torch.memory_format, int]:
        network.to(memory_format=layout)
        return layout, network(images.contiguous(memory_format=layout)).shape[1]

    try:
        return tried(torch.channels_last)
    except RuntimeError:
        return tried(torch.contiguous_format)


def _dtype(device: torch.device) -> torch.dtype:
    if device.type != "cuda":
        return torch.float32
    is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if is_native else torch.float16


def _groups(network: nn.Module, recipe: TrainSpec, fresh: Collection[str]) -> list[dict[str, Any]]:
    groups: dict[tuple[float, float], list[Tensor]] = {}
    for name, parameter in network.named_parameters():
        peak = recipe.peak_rate * (HEAD_SPEEDUP if name in fresh else 1)
        decay = recipe.weight_decay if parameter.ndim > 1 else 0.0
        groups.setdefault((peak, decay), []).append(parameter)
    return [
        {"params": parameters, "peak": peak, "weight_decay": decay}
        for (peak, decay), parameters in groups.items()
    ]


def _schedule(step: int, steps: int) -> float:
    warm = math.ceil(WARM_UP * steps)
    if step < warm:
        return (step + 1) / warm
    return (1 + math.cos(math.pi * (step - warm + 1) / (steps - warm + 1))) / 2
