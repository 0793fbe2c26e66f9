import asyncio
import multiprocessing
import os
import signal
import threading
import time
from contextlib import nullcontext
from itertools import combinations
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import yaml

from effrob.cli.progress import Progress
from effrob.flow import workarounds
from effrob.flow.configuration import from_snakemake
from effrob.planning import steps
from effrob.spec.errors import Problems
from effrob.spec.gpus import visible_cards
from effrob.store.locks import claim_card
from effrob.store.task_status import Tracker
from support.plans import made_up_plan


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_jobs_take_turns_on_four_cards():
    plan = made_up_plan("a", "1", cards=("0", "1", "2", "GPU-3"))
    context = multiprocessing.get_context("fork")
    spans, first_round = context.SimpleQueue(), context.Barrier(4)

    def job():
        claim_card(plan)
        began = time.monotonic()
        first_round.wait(60)
        spans.put((os.environ["CUDA_VISIBLE_DEVICES"], began, time.monotonic()))

    jobs = [context.Process(target=job) for _ in range(8)]
    for process in jobs:
        process.start()
    for process in jobs:
        process.join()
    assert [process.exitcode for process in jobs] == [0] * 8
    used = [spans.get() for _ in jobs]
    assert sorted(card for card, _, _ in used) == sorted(plan.cards * 2)
    for one, other in combinations(sorted(used), 2):
        assert one[0] != other[0] or one[2] < other[1]


@pytest.mark.parametrize(
    ("chosen", "cards"),
    [(None, ("0", "1")), ("", ()), ("-1", ()), ("3, 1", ("3", "1")), ("GPU-a,-1,0", ("GPU-a",))],
)
def test_the_visible_cards(chosen, cards, tmp_path, monkeypatch):
    program = tmp_path / "nvidia-smi"
    program.write_text("#!/bin/sh\necho 'GPU 0: A'; echo '  MIG 1g Device 0'; echo 'GPU 1: A'\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", chosen or "")
    if chosen is None:
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    assert visible_cards() == cards


def test_the_progress_line_has_pairs_rate_and_time_left():
    plan = made_up_plan("ab", "1")
    plan.folder.mkdir(parents=True)
    progress = Progress(plan)
    first, second = ((pair.fingerprint, plan.run, steps.pair_log(pair)) for pair in plan.pairs)
    Tracker("earlier", "another run", second[2])
    with Tracker(*first) as tracker:
        tracker.advance(100, "cpu")
        assert progress.line(now=0) == "0 of 2 pairs, running 1 infer"
        tracker.advance(900)
    with Tracker(*second) as tracker:
        tracker.advance(100, "cpu")
        assert progress.line(now=10) == "1 of 2 pairs, 100 images/s, 00:09 left, running 1 infer"
    assert progress.devices == ["cpu"]


def poll(executor, monkeypatch, times):
    """Run the plugin's own loop of status checks, and return how long it slept after each."""
    slept = []

    async def sleep(seconds):
        slept.append(seconds)
        executor.wait = len(slept) <= times

    monkeypatch.setattr(asyncio, "sleep", sleep)
    asyncio.run(executor._wait_for_jobs())
    return slept[1:]


@pytest.fixture
def executor(tmp_path, monkeypatch):
    """The SLURM plugin with one job, whose state is what the file `state` says."""
    from snakemake_executor_plugin_slurm import Executor

    squeue = tmp_path / "squeue"
    squeue.write_text("""#!/bin/sh
state=$(cat state) || exit 1
case "$*" in *'%i|'*) separator='|';; *) separator='\t';; esac
case "$SQUEUE_ALL $*" in 1*|*--all*) [ -z "$state" ] || echo "7$separator$state"
esac""")
    squeue.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("SQUEUE_ALL", "")
    monkeypatch.setattr("snakemake_executor_plugin_slurm.get_min_job_age", lambda: 300)
    made = Executor.__new__(Executor)
    settings = SimpleNamespace(
        init_seconds_before_status_checks=40, status_attempts=1, status_command="squeue"
    )
    made.workflow, made.logger = Mock(executor_settings=settings), Mock()
    made.lock, made.wait, made.status_rate_limiter = threading.Lock(), True, nullcontext()
    made.run_uuid, made.next_seconds_between_status_checks = "run", 40
    made._status_query_calls = made._status_query_failures = made._status_query_total_seconds = 0
    made._status_query_min_seconds = made._status_query_max_seconds = 0
    made._status_query_cycle_rows = []
    made.run_job, made.print_job_error = Mock(), Mock()
    made.active_jobs = [SimpleNamespace(job="the job", external_jobid="7", aux={})]
    workarounds.cap_polling(made)
    workarounds.retry_lost_jobs(made)
    return made


def test_slurm_is_asked_again_before_it_forgets_a_finished_job(executor, monkeypatch):
    Path("state").write_text("RUNNING")
    assert poll(executor, monkeypatch, times=5) == [50, 60, 60, 60, 60]
    assert len(executor.active_jobs) == 1


@pytest.mark.parametrize(
    ("state", "submitted", "failed"),
    [("PREEMPTED", 1, 0), ("", 0, 1), ("TIMEOUT", 0, 1), ("PENDING", 0, 0), (None, 0, 0)],
    ids=["preempted", "unlisted", "out of time", "queued", "squeue fails"],
)
def test_a_job_is_waited_for_only_while_it_can_still_run(
    executor, monkeypatch, state, submitted, failed
):
    if state is not None:
        Path("state").write_text(state)
    poll(executor, monkeypatch, times=4)
    assert executor.run_job.call_count == submitted
    assert executor.workflow.scheduler.error_callback.call_count == failed
    assert len(executor.active_jobs) == 1 - submitted - failed


def test_sigterm_ends_a_run_even_while_the_scheduler_holds_its_lock():
    from snakemake.scheduling.job_scheduler import JobScheduler

    def run():
        scheduler = JobScheduler.__new__(JobScheduler)
        scheduler._lock, scheduler._open_jobs = threading.Lock(), threading.Semaphore(0)
        workarounds.stop_on_sigterm(scheduler)
        with scheduler._lock:
            signal.raise_signal(signal.SIGTERM)
        scheduler._open_jobs.acquire()
        assert scheduler._user_kill == "graceful"

    process = multiprocessing.get_context("fork").Process(target=run)
    process.start()
    process.join(60)
    process.kill()
    assert process.exitcode == 0


def test_snakemakes_config_wins_and_the_files_words_stay_as_typed(tmp_path):
    file = tmp_path / "mine.yaml"
    file.write_text("testsets:\n  t: {path: a, classes: [no, 1.10]}\n  u: {path: b}\nextra: [1]\n")
    config = yaml.safe_load(file.read_text())
    config["testsets"]["t"]["path"] = "changed"
    del config["testsets"]["u"]
    problems = Problems()
    (testset,) = from_snakemake(config, [file], True, problems).testsets.values()
    assert (str(testset.path), list(testset.classes)) == ("changed", ["no", "1.10"])
    assert not problems.messages
    from_snakemake({"samples": "mine.tsv"}, [], True, problems)
    assert "`extra:`" in problems.messages[0]
