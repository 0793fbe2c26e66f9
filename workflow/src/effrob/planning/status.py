"""What is done, what is missing, and why the rest failed."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from effrob.planning import steps
from effrob.spec import paths
from effrob.spec.plan import Pair, Plan
from effrob.store.attempts import Attempt, last_attempt

KILLED = "stopped before it finished: killed, cancelled, or out of time or memory"


@dataclass(frozen=True)
class Failure:
    what: str
    reason: str
    log: Path
    run: str

    def __str__(self) -> str:
        return f"  {self.what}: {self.reason}\n    log: {self.log}"


def state_of(plan: Plan, pair: Pair, active: str | None) -> str:
    if pair.done or Path(pair.shard).exists():
        return "done"
    if (attempt := _attempt_of(plan, pair)) is None:
        return "missing"
    return "running" if _is_running(attempt, active) else "failed"


def failures(plan: Plan, active: str | None) -> Iterator[Failure]:
    """`active` is the run in progress, whose unfinished work has not failed yet."""
    attempts = {
        f"{pair.model} on {pair.testset}": _attempt_of(plan, pair)
        for pair in plan.pairs
        if not (pair.done or Path(pair.shard).exists())
    }
    attempts["the accuracy table"] = last_attempt(steps.attempt_key("tables", "accuracy"))
    for name in plan.studies:
        attempts[f"study {name}"] = last_attempt(steps.attempt_key("study", paths.slug(name)))
    for what, attempt in attempts.items():
        if attempt is not None and not _is_running(attempt, active):
            yield Failure(what, attempt.reason or KILLED, attempt.log, attempt.run)


def _is_running(attempt: Attempt, active: str | None) -> bool:
    return attempt.reason is None and attempt.run == active


def _attempt_of(plan: Plan, pair: Pair) -> Attempt | None:
    """The pair's own attempt, or that of a step which it waits for."""
    keys = [pair.fingerprint]
    if (download := plan.models[pair.model].download) and download in plan.to_fetch:
        keys.insert(0, steps.attempt_key("fetch", download))
    if plan.models[pair.model].geometry in plan.to_cache.get(pair.testset, ()):
        keys.append(steps.attempt_key("cache", paths.slug(pair.testset)))
    if pair.testset in plan.to_label:
        keys.insert(0, steps.attempt_key("label", paths.slug(pair.testset)))
    return next(filter(None, map(last_attempt, keys)), None)
