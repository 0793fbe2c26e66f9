import asyncio
import inspect
import multiprocessing
import os
import time
from itertools import combinations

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


def test_slurm_is_asked_again_before_it_forgets_a_finished_job(monkeypatch):
    from snakemake_executor_plugin_slurm import Executor

    slept = []

    async def sleep(seconds):
        slept.append(seconds)

    monkeypatch.setattr(asyncio, "sleep", sleep)
    executor = Executor.__new__(Executor)
    workarounds.cap_polling(executor)
    for executor.next_seconds_between_status_checks in (40, 180):
        asyncio.run(executor.sleep())
    assert slept == [40, 60]
    assert "await self.sleep()" in inspect.getsource(Executor._wait_for_jobs)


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
