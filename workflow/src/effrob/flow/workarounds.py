"""What Snakemake 9 has no way to say. tests/workflow fails when one of these stops working."""

import asyncio
from collections.abc import Callable, Collection
from typing import Any

from snakemake.jobs import Job

LONGEST_POLL_SECONDS = 60


def force(workflow: Any, files: Collection[str]) -> None:
    """Run the jobs behind these files, if the graph has them.

    Snakemake trusts a file that exists, and makes a missing one only for a job that runs anyway.
    """
    workflow.dag.forcefiles.update(files)


def ignore_times(workflow: Any, rules_folder: str) -> None:
    """`ancient` in full, for the rules of one folder.

    Snakemake fails a job whose input is dated in the future, as a shard unzipped from another
    time zone can be.
    """
    check = workflow.dag.check_output_mtime

    async def check_others(job: Any, outputs: Any) -> None:
        if not str(job.rule.snakefile).startswith(rules_folder):
            await check(job, outputs)

    workflow.dag.check_output_mtime = check_others


def keep_outputs(rules_folder: str) -> None:
    """`--keep-incomplete` for the rules of one folder, whose outputs are written atomically.

    Snakemake deletes the outputs of a job that is cancelled, even a moment after it wrote them.
    """
    delete_outputs = Job.cleanup

    async def delete_others(job: Any, skip_outputs: Any) -> None:
        if not str(job.rule.snakefile).startswith(rules_folder):
            await delete_outputs(job, skip_outputs)

    Job.cleanup = delete_others


def join_hooks(workflow: Any, hooks: dict[str, Callable[[], None]]) -> None:
    """Run ours before the user's. Call it after parsing, while which a module's are ignored."""
    for name, ours in hooks.items():
        theirs = workflow.globals.get(name, lambda: None)
        getattr(workflow, name)(lambda _log, ours=ours, theirs=theirs: (ours(), theirs()))


def drop_metadata(workflow: Any, rules_folder: str) -> None:
    """`--drop-metadata` for the rules of one folder alone.

    A fingerprint says all about a file. By its metadata, Snakemake would make it again when the
    rule that yields it changes, as it does from a pack's to a pair's.
    """
    for job in workflow.dag.finished_jobs:
        if str(job.rule.snakefile).startswith(rules_folder):
            workflow.persistence.cleanup(job)


def cap_polling(executor: Any) -> None:
    """The SLURM plugin backs off to 180 s, and `squeue` may forget a finished job after 120."""

    async def sleep() -> None:
        await asyncio.sleep(min(executor.next_seconds_between_status_checks, LONGEST_POLL_SECONDS))

    executor.sleep = sleep


def executor_of(workflow: Any) -> Any:
    return workflow.scheduler._executor
