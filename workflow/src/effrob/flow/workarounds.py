"""Changes to Snakemake's behaviour that it has no option for. Each has a test."""

import _thread
import asyncio
import os
import signal
from collections import Counter
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import suppress
from functools import partial
from typing import Any

from snakemake.jobs import Job

from effrob.flow import slurm

LONGEST_POLL_SECONDS = 60
_POLLS_UNTIL_LOST = 3


def force(workflow: Any, files: Collection[str]) -> None:
    """Run the jobs behind these files, if the graph has them.

    Snakemake trusts a file that exists, and makes a missing one only for a job that runs anyway.
    """
    workflow.dag.forcefiles.update(files)


def ignore_times(workflow: Any, rules_folder: str) -> None:
    """Skip the check that outputs are newer than inputs, for the rules of one folder.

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


def rank_last(workflow: Any, name: str) -> None:
    """A `ruleorder` that prefers any other rule, such as the user's, to ours of this name."""
    names = [rule.name for rule in workflow.rules]
    for last in (each for each in names if name in each):  # a module's rules may get a prefix
        for other in set(names) - {last}:
            workflow.ruleorder(other, last)


def join_hooks(workflow: Any, hooks: dict[str, Callable[[], None]]) -> None:
    """Run our hooks before the user's. Call it after parsing, which ignores a module's hooks."""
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
    """Ask for job states at least once a minute.

    The SLURM plugin backs off to 180 s, and `squeue` may forget a finished job after 120.
    """

    async def sleep() -> None:
        await asyncio.sleep(min(executor.next_seconds_between_status_checks, LONGEST_POLL_SECONDS))

    executor.sleep = sleep


def retry_lost_jobs(executor: Any) -> None:
    """Submit a preempted job again as it was, and fail one that `squeue` no longer lists.

    The SLURM plugin waits for ever for both. It also forgets every job when `squeue` fails once,
    so a job is kept here until it is reported to have ended.
    """
    for variable in [name for name in os.environ if name.startswith("SQUEUE_")]:
        del os.environ[variable]  # the user's defaults can filter jobs out
    os.environ["SQUEUE_ALL"] = "1"  # or only root sees the jobs of a hidden partition
    check, ended, unlisted = executor.check_active_jobs, set(), Counter[str]()

    def note_end(report: Callable[..., None], job: Any, *args: Any, **options: Any) -> None:
        ended.add(job.external_jobid)
        report(job, *args, **options)

    async def check_all(jobs: list[Any]) -> AsyncIterator[Any]:
        states = slurm.job_states(executor.run_uuid) if jobs else None
        preempted = [job for job in jobs if (states or {}).get(job.external_jobid) == "PREEMPTED"]
        async for _ in check([job for job in jobs if job not in preempted]):
            pass
        for job in (job for job in jobs if job.external_jobid not in ended):
            key = job.external_jobid
            unlisted[key] = 0 if states is None or key in states else unlisted[key] + 1
            if job in preempted:
                executor.logger.info(f"SLURM job {key} was preempted.")
                executor.run_job(job.job)
            elif unlisted[key] == _POLLS_UNTIL_LOST:
                executor.report_job_error(job, msg=f"SLURM no longer lists job {key}. ")
            else:
                yield job

    executor.report_job_success = partial(note_end, executor.report_job_success)
    executor.report_job_error = partial(note_end, executor.report_job_error)
    executor.check_active_jobs = check_all


def stop_on_sigterm(scheduler: Any) -> None:
    """Handle SIGTERM in a new thread.

    Snakemake's handler takes a lock, and so hangs if the thread that it interrupts holds it.
    """
    stop = scheduler.exit_gracefully
    with suppress(ValueError):  # outside the main thread, Snakemake has set no handler either
        signal.signal(signal.SIGTERM, lambda *_: _thread.start_new_thread(stop, ()))


def executor_of(workflow: Any) -> Any:
    return workflow.scheduler._executor
