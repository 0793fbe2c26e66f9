"""A network on its device: uint8 images in, raw outputs out."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
import torch

from effrob.data.feed import Pixels
from effrob.inference.memory import is_out_of_memory
from effrob.inference.tuning import tune
from effrob.spec.preprocessing import Preprocessing
from effrob.spec.resources import Precision

_DTYPES = {"fp32": None, "bf16": torch.bfloat16, "fp16": torch.float16}


class Backbone(Protocol):
    """A classifier, or any network with its preprocessing."""

    @property
    def network(self) -> torch.nn.Module: ...

    @property
    def preprocessing(self) -> Preprocessing: ...


class Forward:
    def __init__(
        self, backbone: Backbone, device: torch.device, precision: Precision, compile: bool
    ) -> None:
        self._device = device
        self._dtype = _DTYPES[precision]
        self._copies = torch.cuda.Stream(device) if device.type == "cuda" else None
        network = backbone.network.to(device)
        preprocessing = backbone.preprocessing
        shape = (preprocessing.geometry.channels, *preprocessing.geometry.size)
        probe = torch.randn(2, *shape, generator=torch.Generator().manual_seed(0)).to(device)
        # On a GPU, channels-last is for the tensor cores, which true fp32 does not use.
        self._layout = tune(network, probe, device.type == "cpu" or precision != "fp32")
        # Whole images, because broadcasting over an innermost axis of 3 defeats vectorisation.
        self._mean, self._std = (
            torch.tensor(values, device=device)
            .view(-1, 1, 1)
            .expand(1, *shape)
            .contiguous(memory_format=self._layout)
            for values in (preprocessing.mean, preprocessing.std)
        )
        self._network: Callable[[torch.Tensor], object] = (
            torch.compile(network) if compile and device.type == "cuda" else network
        )

    def upload(self, images: list[Pixels]) -> torch.Tensor:
        """A batch on the device. On CUDA the copy overlaps other threads' forward passes."""
        shape = (len(images), *images[0].shape)
        batch = torch.empty(shape, dtype=torch.uint8, pin_memory=self._copies is not None)
        np.stack(images, out=batch.numpy())
        if self._copies is not None:
            try:
                with torch.cuda.stream(self._copies):
                    batch = batch.to(self._device, non_blocking=True)
                    batch.record_stream(torch.cuda.default_stream(self._device))
            except RuntimeError as error:
                # Without room, it stays on the host and is copied in parts as it is scored.
                if not is_out_of_memory(error):
                    raise
            self._copies.synchronize()
        return batch

    def __call__(self, pixels: torch.Tensor) -> object:
        images = pixels.to(self._device).permute(0, 3, 1, 2)
        images = images.to(torch.float32, memory_format=self._layout)
        images = images.div_(255).sub_(self._mean).div_(self._std)
        with torch.autocast(self._device.type, self._dtype, enabled=self._dtype is not None):
            return self._network(images)
