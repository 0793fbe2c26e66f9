"""The pass for networks: several of them on one device, which take each batch from one upload."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from effrob.data.feed import Batch, Rows, read_batches
from effrob.data.images import read_labels
from effrob.data.passes import Consumer, run_pass
from effrob.inference.classifier import Backbone, Classifier
from effrob.inference.device import use_true_fp32
from effrob.inference.forward import Finish, Forward, Outputs, upload
from effrob.spec.errors import EffrobError
from effrob.spec.models import Model
from effrob.spec.plan import precision_of
from effrob.spec.resources import InferenceSpec
from effrob.spec.testsets import TestSet


class Scoring(NamedTuple):
    """One network's part in a pass. `collect` and `fail` are those of a `Consumer`."""

    forward: Forward
    finish: Finish
    collect: Callable[[Rows, Outputs], None]
    fail: Callable[[Exception], None] | None = None


def forward_of(
    loaded: Classifier | Backbone, model: Model, inference: InferenceSpec, device: torch.device
) -> Forward:
    use_true_fp32()  # anew, since a model's own code may have changed the settings
    settings = precision_of(model, inference), model.spec.batch_size or inference.batch_size
    return Forward(loaded.network, loaded.preprocessing, device, *settings, inference.compile)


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

    def consumer(scoring: Scoring) -> Consumer[torch.Tensor]:
        start = partial(scoring.forward.start, scoring.finish)
        return Consumer(start, lambda rows, wait: scoring.collect(rows, wait()), scoring.fail)

    # A batch to a core beats all cores on one batch, which meet after every layer.
    at_once = threads if all(scoring.forward.is_reentrant for scoring in scorings) else 1
    before = torch.get_num_threads()
    torch.set_num_threads(threads // at_once)  # new threads start with this number
    try:
        run_pass(
            upload(batches, scorings[0].forward.device), list(map(consumer, scorings)), at_once
        )
    finally:
        torch.set_num_threads(before)
