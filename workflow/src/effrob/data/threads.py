"""The thread map: results in order, with few items in memory at once."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from itertools import islice
from typing import TypeVar

from tqdm import tqdm

from effrob.spec.errors import EffrobError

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


def batched(items: Iterable[_Item], size: int) -> Iterator[list[_Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def in_threads(
    work: Callable[[_Item], _Result], items: Iterable[_Item], threads: int, ahead: int
) -> Generator[_Result]:
    """`map` in a pool that takes only `ahead` items early. A worker's failure is raised here."""
    tasks: deque[Future[_Result]] = deque()
    pool = ThreadPoolExecutor(threads, thread_name_prefix="effrob-worker")
    try:
        for item in items:
            tasks.append(pool.submit(work, item))
            if len(tasks) > ahead:
                yield _result(tasks.popleft())
        while tasks:
            yield _result(tasks.popleft())
    finally:
        pool.shutdown(cancel_futures=True)


def _result(task: Future[_Result]) -> _Result:
    # Raised again here, a worker's exit could end the job with the status of success.
    if isinstance(error := task.exception(), SystemExit):
        raise EffrobError("A worker called exit() before its images were scored.") from error
    return task.result()
