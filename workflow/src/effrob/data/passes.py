"""The pass: one read of some images, a batch at a time, for several consumers."""

import traceback
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, Generic, TypeVar

from effrob.data.feed import Rows
from effrob.spec.pool import in_threads

_Images = TypeVar("_Images")


@dataclass(frozen=True, eq=False)
class Consumer(Generic[_Images]):
    """A classifier, a backbone or a hasher: batches in, rows out."""

    compute: Callable[[_Images], Any]
    """Runs on the pass's threads. The other consumers get the same batch, so it must not change."""
    collect: Callable[[Rows, Any], None]
    """Gets what `compute` returned, on the caller's thread, while later batches are computed."""
    fail: Callable[[Exception], None] | None = None
    """Takes the consumer's error, and the others go on. Without it, the error ends the pass."""


def run_pass(
    batches: Iterable[tuple[Rows, _Images]], consumers: Sequence[Consumer[_Images]], threads: int
) -> None:
    """Give each batch to every consumer that has not failed."""
    active = list(consumers)
    wanted = takewhile(lambda _: active, batches)
    turns = ((consumer, *batch) for batch in wanted for consumer in tuple(active))

    def compute(turn: tuple[Consumer[_Images], Rows, _Images]) -> tuple[Any, Rows, object]:
        consumer, rows, images = turn
        try:
            return consumer, rows, consumer.compute(images)
        except Exception as error:
            traceback.clear_frames(error.__traceback__)  # they hold memory that the others need
            return consumer, rows, error

    with closing(in_threads(compute, turns, threads, 2 * threads * len(active))) as computed:
        for consumer, rows, outputs in computed:
            if consumer not in active:
                continue
            try:
                if isinstance(outputs, Exception):
                    raise outputs
                consumer.collect(rows, outputs)
            except Exception as error:
                if consumer.fail is None:
                    raise
                active.remove(consumer)
                consumer.fail(error)
