"""The thread map: results in order, with few items in memory at once."""

import os
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from effrob.spec.errors import EffrobError

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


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
