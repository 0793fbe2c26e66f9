"""The thread map over images: a few to a task, and with a progress bar."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from typing import TypeVar

from tqdm import tqdm

from effrob.spec.collecting import batched
from effrob.spec.errors import EffrobError
from effrob.spec.pool import in_threads

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_IMAGES_PER_TASK = 8
_READERS = 8


def attempt_all(
    tasks: Iterable[tuple[int, Callable[[], _Result]]], total: int, title: str
) -> Iterator[tuple[int, _Result | EffrobError]]:
    """Each task's result or refusal. Shows a bar when stderr is a terminal."""

    def attempt(item: tuple[int, Callable[[], _Result]]) -> tuple[int, _Result | EffrobError]:
        row, task = item
        try:
            return row, task()
        except EffrobError as error:
            return row, EffrobError(str(error))  # without the traceback, which holds the image

    shown = tqdm(tasks, title, total, leave=False, unit="image", disable=None)
    return per_image(attempt, shown, _READERS)


def per_image(
    work: Callable[[_Item], _Result], items: Iterable[_Item], threads: int, ahead: int = 0
) -> Generator[_Result]:
    """`in_threads` with a few images to a task, since a task costs as much as a small image."""
    tasks = in_threads(
        lambda some: [work(item) for item in some],
        batched(items, _IMAGES_PER_TASK),
        threads,
        max(2 * threads, ahead // _IMAGES_PER_TASK),
    )
    with closing(tasks):
        for results in tasks:
            yield from results
