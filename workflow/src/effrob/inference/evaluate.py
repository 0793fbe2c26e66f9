"""The pass for networks: several of them on one device, which take each batch from one upload."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from effrob.data.feed import Batch, Rows, read_batches
from effrob.data.images import read_labels
from effrob.data.passes import Consumer, run_pass
from effrob.inference.device import configure
from effrob.inference.forward import Backbone, Finish, Forward, Pending, upload
from effrob.spec.errors import EffrobError
from effrob.spec.models import Model
from effrob.spec.plan import precision_of
from effrob.spec.resources import InferenceSpec
from effrob.spec.testsets import TestSet

Outputs = NDArray[np.float32]


class Scoring(NamedTuple):
    """One network's part in a pass. `collect` and `fail` are those of a `Consumer`."""

    forward: Forward
    finish: Finish
    collect: Callable[[Rows, Outputs], None]
    fail: Callable[[Exception], None] | None = None


def forward_of(
    backbone: Backbone, model: Model, inference: InferenceSpec, device: torch.device, threads: int
) -> Forward:
    configure(device, threads)  # anew, since a model's own code may have changed the settings
    precision, batch_size = precision_of(model, inference), model.spec.batch_size
    return Forward(
        backbone, device, precision, batch_size or inference.batch_size, compile=inference.compile
    )


def score_set(testset: TestSet, scorings: Sequence[Scoring], cache: Path, threads: int) -> None:
    """Read the set once for networks of one geometry, and refuse outputs that are not finite."""

    def checked(scoring: Scoring, rows: Rows, outputs: Outputs) -> None:
        if not (finite := np.isfinite(outputs).all(axis=1)).all():
            image = read_labels(testset)[0][rows[finite.argmin()]]
            remedy = (
                "fp16 overflows in some models: set `precision` to bf16 or fp32."
                if scoring.forward.precision == "fp16"
                else "Check the weights: training may have diverged."
            )
            raise EffrobError(f"The model's scores for image '{image}' are not finite. {remedy}")
        scoring.collect(rows, outputs)

    (geometry,) = {scoring.forward.geometry for scoring in scorings}
    batch_size = max(scoring.forward.batch_size for scoring in scorings)
    with closing(read_batches(testset, geometry, batch_size, cache, threads)) as batches:
        score_batches(batches, [s._replace(collect=partial(checked, s)) for s in scorings], threads)


def score_batches(batches: Iterable[Batch], scorings: Sequence[Scoring], threads: int) -> None:
    """This thread uploads batches and takes their outputs, while others run the networks."""

    def collect(scoring: Scoring, rows: Rows, pending: Pending) -> None:
        if pending.copied is not None:
            pending.copied.synchronize()
        scoring.collect(rows, pending.outputs.numpy())

    consumers = [
        Consumer(partial(s.forward.start, s.finish), partial(collect, s), s.fail) for s in scorings
    ]
    # A batch to a core beats all cores on one batch, which meet after every layer.
    at_once = threads if all(scoring.forward.is_reentrant for scoring in scorings) else 1
    before = torch.get_num_threads()
    torch.set_num_threads(threads // at_once)  # new threads start with this number
    try:
        run_pass(upload(batches, scorings[0].forward.device), consumers, at_once)
    finally:
        torch.set_num_threads(before)
