"""The evaluation loop: one model over any number of test sets."""

import sys
import time
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from effrob.data.feed import Pixels, read_pixels
from effrob.data.images import read_labels
from effrob.data.threads import batched
from effrob.inference.classifier import Head
from effrob.inference.device import configure, default_batch_size
from effrob.inference.forward import Backbone, Forward
from effrob.inference.memory import is_out_of_memory, needing_memory, reclaim
from effrob.inference.scorer import Scorer
from effrob.inference.tuning import is_reentrant
from effrob.spec.errors import EffrobError
from effrob.spec.pool import in_threads
from effrob.spec.resources import Precision
from effrob.spec.testsets import TestSet
from effrob.store.rankings import Rankings

OnImages = Callable[[int], None]
Batch = tuple[list[int], NDArray[np.float32]]
"""Rows of the index, and a row of outputs for each."""
Finish = Callable[[object, int], torch.Tensor]
"""From what the network returned for so many images to their outputs, on the device."""

_LOG_SECONDS = 30


def _as_returned(outputs: object, n_images: int) -> torch.Tensor:
    if not isinstance(outputs, torch.Tensor) or outputs.ndim != 2 or len(outputs) != n_images:
        raise EffrobError("The network must return a tensor with one row for each image.")
    return outputs


class Evaluator:
    """Moves the network to the device and tunes it, once for all its test sets."""

    def __init__(
        self,
        backbone: Backbone,
        device: torch.device,
        *,
        precision: Precision,
        batch_size: int | None,
        threads: int,
        compile: bool,
        pixel_cache: Path,
    ) -> None:
        configure(device, threads)
        self._geometry = backbone.preprocessing.geometry
        self._device = device
        self._precision = precision
        self._threads = threads
        self._pixel_cache = pixel_cache
        self.batch_size = batch_size or default_batch_size(device, self._geometry)
        with needing_memory("for the model's weights"):
            self._forward = Forward(backbone, device, precision, compile)
        # A batch to a core beats all cores on one batch, which meet after every layer.
        self._lanes = threads if device.type == "cpu" and is_reentrant(backbone.network) else 1

    def run(
        self,
        testset: TestSet,
        head: Head,
        title: str,
        scratch: Path,
        on_images: OnImages | None = None,
    ) -> Rankings:
        """Rank each image's classes. The caller closes the result, whose file is in `scratch`."""
        scorer = Scorer(head, self._device)
        with ExitStack() as on_failure:
            rankings = Rankings(*read_labels(testset), scratch, head.outputs_of_class)
            on_failure.enter_context(rankings)
            with closing(self._outputs(testset, rankings.ids, title, on_images, scorer)) as batches:
                for rows, outputs in batches:
                    rankings.add(rows, outputs)
            on_failure.pop_all()
        return rankings

    def outputs(
        self, testset: TestSet, title: str, on_images: OnImages | None = None
    ) -> Generator[Batch]:
        """What the network returns, with no head: a backbone's features. In any order."""
        return self._outputs(testset, read_labels(testset)[0], title, on_images, _as_returned)

    def _outputs(
        self,
        testset: TestSet,
        ids: Sequence[str],
        title: str,
        on_images: OnImages | None,
        finish: Finish,
    ) -> Generator[Batch]:
        images = read_pixels(
            testset, ids, self._geometry, self._pixel_cache, self._threads, self.batch_size
        )
        log = _Log(title, len(ids), self._lanes)
        with closing(images), closing(self.apply(images, finish)) as batches:
            for rows, outputs in batches:
                if not (finite := np.isfinite(outputs).all(axis=1)).all():
                    raise self._not_finite(ids[rows[finite.argmin()]])
                yield rows, outputs
                log.advance(len(rows))
                if on_images:
                    on_images(len(rows))
        log.finish()

    def apply(
        self, images: Iterable[tuple[int, Pixels]], finish: Finish = _as_returned
    ) -> Generator[Batch]:
        """This thread uploads batches and takes their results, while each lane runs one."""

        @torch.inference_mode()
        def run_batch(batch: tuple[list[int], torch.Tensor]) -> Batch:
            return batch[0], self._in_parts(batch[1], finish)

        batches = (
            ([row for row, _ in batch], self._forward.upload([pixels for _, pixels in batch]))
            for batch in batched(images, self.batch_size)
        )
        torch.set_num_threads(self._threads // self._lanes)  # new threads start with this number
        try:
            with needing_memory("on a single image"):
                yield from in_threads(run_batch, batches, self._lanes, ahead=2 * self._lanes)
        finally:
            torch.set_num_threads(self._threads)

    def _in_parts(self, pixels: torch.Tensor, finish: Finish) -> NDArray[np.float32]:
        """A batch's outputs, in smaller parts from now on if it does not fit in memory."""
        parts = []
        done = 0
        while done < len(pixels):
            part = pixels[done : done + self.batch_size]
            try:
                parts.append(finish(self._forward(part), len(part)).float().cpu().numpy())
                done += len(part)
                continue
            except (RuntimeError, MemoryError) as error:
                if len(part) == 1 or not is_out_of_memory(error):
                    raise
            reclaim(self._device)  # here, where no traceback holds the activations any more
            self.batch_size = min(self.batch_size, len(part) // 2)
            _say(f"Out of memory at {len(part)} images a batch; trying {self.batch_size}.")
        return np.concatenate(parts)

    def _not_finite(self, image: str) -> EffrobError:
        remedy = (
            "fp16 overflows in some models: set `precision` to bf16 or fp32."
            if self._precision == "fp16"
            else "Check the weights: training may have diverged."
        )
        return EffrobError(f"The model's scores for image '{image}' are not finite. {remedy}")


class _Log:
    """A line now and then, and at the end the rate after each lane's first batch, a warm-up."""

    def __init__(self, title: str, total: int, lanes: int) -> None:
        self._title = title
        self._total = total
        self._since = self._last_line = time.perf_counter()
        self._done = self._warm_up = 0
        self._cold_lanes = lanes

    def advance(self, n_images: int) -> None:
        now = time.perf_counter()
        self._done += n_images
        self._cold_lanes -= 1
        if self._cold_lanes == 0 and self._done <= self._total / 2:
            self._since, self._warm_up = now, self._done
        if now - self._last_line >= _LOG_SECONDS:
            self._last_line = now
            _say(f"{self._title}: {self._done:,} of {self._total:,} images")

    def finish(self) -> None:
        rate = (self._done - self._warm_up) / (time.perf_counter() - self._since)
        _say(f"{self._title}: {rate:.1f} images/s in steady state")


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
