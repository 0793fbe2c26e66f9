"""The pass: one read of some images, a batch at a time, for several consumers."""

import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Generic, TypeVar

from effrob.data.feed import Rows
from effrob.spec.pool import in_threads

_Images = TypeVar("_Images")
_Outputs = TypeVar("_Outputs")


@dataclass(frozen=True, eq=False)
class Consumer(Generic[_Images, _Outputs]):
    """A classifier, a backbone or a hasher: batches in, rows out."""

    compute: Callable[[_Images], _Outputs]
    """Runs on the pass's threads. The other consumers get the same batch, so it must not change."""
    collect: Callable[[Rows, _Outputs], None]
    """Runs on the caller's thread, while later batches are read and computed."""
    fail: Callable[[Exception], None] | None = None
    """Takes the consumer's error, and the others go on. Without it, the error ends the pass."""


def run_pass(
    batches: Iterable[tuple[Rows, _Images]],
    consumers: Sequence[Consumer[_Images, _Outputs]],
    threads: int,
) -> None:
    """Give each batch to every consumer that has not failed."""
    active = list(consumers)

    def turns() -> Iterator[tuple[Consumer[_Images, _Outputs], Rows, _Images]]:
        for rows, images in batches:
            if not active:
                return
            yield from [(consumer, rows, images) for consumer in active]

    def compute(
        turn: tuple[Consumer[_Images, _Outputs], Rows, _Images],
    ) -> tuple[Consumer[_Images, _Outputs], Rows, _Outputs | Exception]:
        consumer, rows, images = turn
        try:
            return consumer, rows, consumer.compute(images)
        except Exception as error:
            traceback.clear_frames(error.__traceback__)  # they hold memory that the others need
            return consumer, rows, error

    with closing(in_threads(compute, turns(), threads, 2 * threads * len(active))) as computed:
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
