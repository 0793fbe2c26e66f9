"""What is done, what is missing, and why the rest failed."""

import errno
import tempfile
from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass
from pathlib import Path

from effrob.planning import steps
from effrob.spec import paths
from effrob.spec.errors import some
from effrob.spec.plan import Pair, Plan
from effrob.store.inventory import is_sound
from effrob.store.task_status import TaskStatus, last_status
from effrob.store.trained import Condition, condition_of

KILLED = "stopped before it finished: killed, cancelled, or out of time or memory"


@dataclass(frozen=True)
class Failure:
    what: str
    reason: str
    log: Path
    run: str

    def __str__(self) -> str:
        return f"  {self.what}: {self.reason}\n    log: {self.log}"


def state_of(plan: Plan, pair: Pair, active: Container[str | None]) -> str:
    if _is_done(plan, pair):
        return "done"
    if (status := _status_of(plan, pair)) is None:
        return "missing"
    return "running" if _is_running(status, active) else "failed"


def failures(plan: Plan, active: Container[str | None]) -> Iterator[Failure]:
    """Each failed job once. The unfinished work of the `active` runs has not failed yet."""
    held_back: dict[TaskStatus, list[str]] = defaultdict(list)
    for pair in plan.pairs:
        if not _is_done(plan, pair) and (status := _status_of(plan, pair)):
            held_back[status].append(f"{pair.model} on {pair.testset}")
    for study in (None, *plan.studies):
        if status := last_status(steps.task_key(*steps.outputs_step(study))):
            held_back[status].append("the accuracy table" if study is None else f"study {study}")
    if status := last_status(steps.task_key(*steps.search_step(plan))):
        held_back[status].append("the search for near-duplicates")
    for status, names in held_back.items():
        if not _is_running(status, active):
            yield Failure(some(names, 3), status.reason or _why_stopped(), status.log, status.run)


def _why_stopped() -> str:
    """The likely cause for a task that recorded none, as happens on a full disk."""
    try:
        with tempfile.TemporaryFile(dir=paths.RESULTS) as file:
            file.write(bytes(100_000))
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            return f"the disk that holds {paths.RESULTS}/ is full, or its quota is. Free some space"
    return KILLED


def _is_done(plan: Plan, pair: Pair) -> bool:
    """Whether the pair was done at planning, or has finished since."""
    shard = Path(pair.shard)
    if pair.done or not shard.exists():
        return pair.done
    if shard in plan.superseded and (training := plan.models[pair.model].training):
        return condition_of(training) is Condition.SOUND
    return shard not in plan.damaged or is_sound(shard)


def _is_running(status: TaskStatus, active: Container[str | None]) -> bool:
    return status.reason is None and status.run in active


def _status_of(plan: Plan, pair: Pair) -> TaskStatus | None:
    """The status of a job that the pair waits for, or its own."""
    keys = list(steps.preparations(plan, pair))
    if pair.model in plan.training_jobs and (training := plan.models[pair.model].training):
        keys.append(steps.training_key(training))
    keys.append(pair.fingerprint)
    if plan.models[pair.model].geometry in plan.to_cache.get(pair.testset, ()):
        keys.append(steps.task_key("cache", paths.slug(pair.testset)))
    return next(filter(None, map(last_status, keys)), None)
