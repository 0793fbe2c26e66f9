"""The training loop of `finetune` and `scratch`."""

import math
import time
from collections.abc import Generator, Sequence
from contextlib import closing
from itertools import islice

import torch
from torch import Tensor, nn

from effrob.inference.classifier import Backbone
from effrob.spec.errors import EffrobError
from effrob.spec.pool import in_threads
from effrob.spec.training import Training
from effrob.store.trained import RESUME
from effrob.training.decoded_images import Pool, batches, decoded
from effrob.training.draws import Numbers
from effrob.training.lists import Drawn
from effrob.training.resumption import load_state, save_state
from effrob.training.step import Stepper

_LOG_SECONDS = 30
_LOG_LINES = 10
_LOSS_OF_DIVERGENCE = 3
"""Training has diverged at this multiple of the first loss, or of a random guess's if that is
more."""


def train_network(
    backbone: Backbone,
    n_classes: int,
    training: Training,
    draws: Sequence[Drawn],
    device: torch.device,
    threads: int,
) -> nn.Module:
    """Train a network with its head, resuming from any saved state. Seed torch first."""
    recipe, preprocessing = training.recipe, backbone.preprocessing
    learned = set(backbone.network.parameters())
    network = backbone.with_head(n_classes)
    fresh = {name for name, one in network.named_parameters() if one not in learned}
    fresh = fresh if backbone.weights else set()
    n_images = sum(len(drawn.rows) for drawn in draws)
    size = min(recipe.batch_size, n_images)
    stepper = Stepper(network, preprocessing, recipe, device, recipe.steps_for(n_images), fresh)
    file, key = training.folder / RESUME, training.random_key
    worst = None
    if state := load_state(file, key):
        stepper.restore(state)
        worst = state["worst"]
        print(f"Resuming at step {stepper.done:,} of {stepper.steps:,}.", flush=True)
    geometry = preprocessing.geometry
    if "crop" in recipe.augment:  # it chooses from all that the evaluation's crop is cut from
        geometry = geometry.model_copy(update={"size": max(geometry.size, geometry.resize)})
    print(f"{stepper.steps:,} steps of {size} images, in {stepper.dtype}.", flush=True)
    order = islice(batches(n_images, size, key, stepper.done), stepper.steps - stepper.done)
    with (
        decoded(draws, geometry, threads) as pool,
        closing(_tensors(pool, order, device, threads)) as feed,
    ):
        progress = _Progress(stepper, size, n_images)
        saved = time.monotonic()
        for pixels, labels in feed:
            loss = stepper(pixels, labels)
            if worst is None:
                guess = math.log(n_classes)
                worst = _LOSS_OF_DIVERGENCE * max(guess, float(loss))
            must_save = time.monotonic() - saved >= recipe.save_every
            progress.add(loss, must_save)
            if must_save and stepper.done < stepper.steps:
                save_state(file, key, stepper.state() | {"worst": worst})
                saved = time.monotonic()
    is_finite = all(value.isfinite().all() for value in network.state_dict().values())
    if not is_finite or progress.loss > (worst or math.inf):
        raise _diverged(progress.loss, stepper.done)
    return network


def _tensors(
    pool: Pool, order: "islice[Numbers]", device: torch.device, threads: int
) -> Generator[tuple[Tensor, Tensor]]:
    def read(positions: Numbers) -> tuple[Tensor, Tensor]:
        pixels, labels = map(torch.from_numpy, pool.read(positions))
        return (pixels.pin_memory(), labels.pin_memory()) if on_gpu else (pixels, labels)

    on_gpu = device.type == "cuda"
    # On a CPU, a reading thread would only take its time from the step.
    yield from in_threads(read, order, threads, 2 * threads) if on_gpu else map(read, order)


def _diverged(loss: float, step: int) -> EffrobError:
    return EffrobError(
        f"Training diverged: the loss is {loss:.3g} at step {step:,}. "
        "Lower `learning_rate` in `train`."
    )


class _Progress:
    """Reads the loss only now and then, since that waits for the GPU."""

    def __init__(self, stepper: Stepper, batch_size: int, n_images: int) -> None:
        self.loss = 0.0
        """The mean over the last line's steps."""
        self._stepper = stepper
        self._batch_size = batch_size
        self._n_images = n_images
        self._losses: list[Tensor] = []
        self._since = time.monotonic()

    def add(self, loss: Tensor, must_check: bool) -> None:
        self._losses.append(loss)
        done, steps = self._stepper.done, self._stepper.steps
        is_due = (steps - done) % math.ceil(steps / _LOG_LINES) == 0
        is_due |= time.monotonic() - self._since >= _LOG_SECONDS
        if is_due or must_check:
            self.loss = float(torch.stack(self._losses).mean())
            if not math.isfinite(self.loss):
                raise _diverged(self.loss, done)
        if is_due:
            pace = (time.monotonic() - self._since) / len(self._losses)
            epoch = done * self._batch_size / self._n_images
            print(
                f"step {done:,} of {steps:,}, epoch {epoch:.1f}: "
                f"loss {self.loss:.4f}, {self._batch_size / pace:,.0f} images/s, "
                f"{(steps - done) * pace / 60:.1f} min left",
                flush=True,
            )
            self._losses, self._since = [], time.monotonic()
