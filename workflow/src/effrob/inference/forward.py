"""A network on its device: batches of uint8 images in, a row of outputs for each image out."""

import sys
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import torch
from numpy.typing import NDArray

from effrob.data.feed import Batch, Rows
from effrob.inference.device import default_batch_size
from effrob.inference.memory import is_out_of_memory, needing_memory, reclaim
from effrob.inference.tuning import is_reentrant, tune
from effrob.spec.preprocessing import Preprocessing
from effrob.spec.resources import Precision

Outputs = NDArray[np.float32]
Finish = Callable[[object, int], torch.Tensor]
"""From what the network returned for so many images to their outputs, on the device."""

_DTYPES = {"fp32": None, "bf16": torch.bfloat16, "fp16": torch.float16}


class Forward:
    """Moves the network to the device and tunes it. A `borrowed` one is left as it is."""

    def __init__(
        self,
        network: torch.nn.Module,
        preprocessing: Preprocessing,
        device: torch.device,
        precision: Precision,
        batch_size: int | None = None,
        compile: bool = False,
        borrowed: bool = False,
    ) -> None:
        self.device, self.precision, self.geometry = device, precision, preprocessing.geometry
        self.batch_size = batch_size or default_batch_size(device, self.geometry)
        self.is_reentrant = device.type == "cpu" and is_reentrant(network)
        # A tensor that a layer keeps from inference mode could not be used in training afterwards.
        self._no_gradients = torch.no_grad if borrowed else torch.inference_mode
        self._layout = torch.contiguous_format
        shape = (self.geometry.channels, *self.geometry.size)
        with needing_memory("for the model's weights"):
            if not borrowed:
                probe = torch.randn(2, *shape, generator=torch.Generator().manual_seed(0))
                # On a GPU, channels-last is for the tensor cores, which true fp32 does not use.
                channels_last = device.type == "cpu" or precision != "fp32"
                self._layout = tune(network.to(device), probe.to(device), channels_last)
            # Whole images, because broadcasting over an innermost axis of 3 defeats vectorisation.
            self._mean, self._std = (
                torch.tensor(values, dtype=torch.float32, device=device)
                .view(-1, 1, 1)
                .expand(1, *shape)
                .contiguous(memory_format=self._layout)
                for values in (preprocessing.mean, preprocessing.std)
            )
        self._network = torch.compile(network) if compile and device.type == "cuda" else network

    def __call__(self, pixels: torch.Tensor) -> object:
        images = pixels.to(self.device).permute(0, 3, 1, 2)
        images = images.to(torch.float32, memory_format=self._layout)
        images = images.div_(255).sub_(self._mean).div_(self._std)
        dtype = _DTYPES[self.precision]
        with torch.autocast(self.device.type, dtype, enabled=dtype is not None):
            return self._network(images)

    def start(self, finish: Finish, pixels: torch.Tensor) -> Callable[[], Outputs]:
        """Returns a function that waits for the outputs, so a GPU can be given its next batch."""
        with self._no_gradients(), needing_memory("on a single image"):
            outputs = torch.cat(list(self._in_parts(pixels, finish)))
        if self.device.type != "cuda":
            return outputs.cpu().numpy
        on_host = outputs.to("cpu", non_blocking=True)
        copied = torch.cuda.current_stream(self.device).record_event()

        def wait() -> Outputs:
            copied.synchronize()
            return on_host.numpy()

        return wait

    def _in_parts(self, pixels: torch.Tensor, finish: Finish) -> Iterator[torch.Tensor]:
        """A batch's outputs, in smaller parts from now on if it does not fit in memory."""
        while len(part := pixels[: self.batch_size]):
            try:
                yield finish(self(part), len(part))
                pixels = pixels[len(part) :]
                continue
            except (RuntimeError, MemoryError) as error:
                if len(part) == 1 or not is_out_of_memory(error):
                    raise
            reclaim(self.device)  # here, where no traceback holds the activations any more
            self.batch_size = min(self.batch_size, len(part) // 2)
            print(f"Out of memory at {len(part)} images. Trying {len(part) // 2}.", file=sys.stderr)


def upload(batches: Iterable[Batch], device: torch.device) -> Iterator[tuple[Rows, torch.Tensor]]:
    """Each batch on the device. On CUDA, a stream of its own lets forward passes go on."""
    copies = torch.cuda.Stream(device) if device.type == "cuda" else None
    for rows, pixels in batches:
        batch = torch.from_numpy(pixels)
        if copies is not None:
            pinned = torch.empty(batch.shape, dtype=torch.uint8, device="cpu", pin_memory=True)
            pinned.numpy()[:] = pixels
            try:
                with torch.cuda.stream(copies):
                    batch = pinned.to(device, non_blocking=True)
                    batch.record_stream(torch.cuda.default_stream(device))
            except RuntimeError as error:
                # Without room, it stays on the host and is copied in parts as it is scored.
                if not is_out_of_memory(error):
                    raise
            copies.synchronize()
        yield rows, batch
