"""The start and the end of a run. Only here, and in jobs, does a run change results/."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from effrob.flow import slurm
from effrob.spec import paths
from effrob.spec.errors import EffrobError, some
from effrob.spec.plan import PLAN_VARIABLE, Plan
from effrob.store import locks
from effrob.store.inventory import set_aside

_SECONDS_TO_CANCEL = 45  # SLURM gives a cancelled job 30 by default


class QueuedJobsError(EffrobError):
    def __init__(self, jobs: list[str]) -> None:
        self.jobs = some(jobs)
        super().__init__(
            f"SLURM still has jobs of an earlier run: {self.jobs}. "
            "Wait for them, or `scancel` them, and run this again."
        )


def take_results(run: str) -> None:
    """Lock results/, or refuse if another run or its queued jobs still use it."""
    locks.lock_results(run)
    if jobs := slurm.queued_jobs():
        raise QueuedJobsError(jobs)


def start(plan: Plan) -> list[str]:
    """Lock the results, and save the plan for the jobs. Returns what the user should be told."""
    take_results(plan.run)
    live = locks.runs_with_live_jobs()
    for earlier in paths.RUNS.glob("*"):
        if earlier.name not in live:
            shutil.rmtree(earlier, ignore_errors=True)
    notices = [set_aside(file) for file in plan.damaged if file.exists()]
    if superseded := [set_aside(file) for file in plan.superseded if file.exists()]:
        notices.append(
            f"Trained weights are damaged or gone, so they are trained again. {len(superseded):,} "
            f"shards of the earlier weights move to {paths.DAMAGED}."
        )
    for file in plan.to_evict:
        file.unlink(missing_ok=True)
    plan.save()
    os.environ[PLAN_VARIABLE] = str(plan.file)
    return notices


def running_plan() -> Plan:
    if not (file := os.environ.get(PLAN_VARIABLE)):
        raise EffrobError(
            f"This job was started without {PLAN_VARIABLE}. Run Snakemake without --no-hooks, "
            "and let jobs inherit its environment."
        )
    return Plan.load(Path(file))


def finish(plan: Plan, *, succeeded: bool) -> None:
    """Remove the run's folder, unless SLURM still has jobs that read it."""
    with suppress(EffrobError):
        if succeeded or slurm.drain(_SECONDS_TO_CANCEL):
            shutil.rmtree(plan.folder, ignore_errors=True)
