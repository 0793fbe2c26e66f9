import os
from functools import partial
from pathlib import Path

import pytest

from effrob.jobs.isolation import Task, Together, work_through
from effrob.spec.errors import NeedsNewProcessError
from effrob.store.task_status import last_status
from support.plans import made_up_plan


@pytest.mark.parametrize(("failures", "done"), [(1, "abc"), (9, "ac")])
def test_a_task_that_spoils_its_process_gets_one_more_in_a_new_one(
    tmp_path, monkeypatch, failures, done
):
    def run(name, _tracker):
        with tried.open("a") as file:
            print(name, os.getpid(), file=file)
        if name == "b" and tried.read_text().count("b") <= failures:
            raise NeedsNewProcessError("The GPU no longer answers")
        Path(name).touch()

    monkeypatch.chdir(tmp_path)
    tried = Path("tried")
    tasks = [Task(n, n, Path(f"{n}.log"), Path(n).exists, partial(run, n)) for n in "abc"]
    work_through(made_up_plan("m", "t"), tasks)
    names, processes = zip(*map(str.split, tried.read_text().splitlines()), strict=True)
    assert names == tuple("abbc")
    assert processes[0] == processes[1] != processes[2]
    assert (processes[2] == processes[3]) == ("b" in done)
    assert "".join(task.key for task in tasks if task.is_done()) == done
    assert "b" in done or "no longer answers" in last_status("b").reason


def test_a_new_process_follows_a_failure_together_and_another_key(tmp_path, monkeypatch):
    def run(*_, fails=False):
        with Path("processes").open("a") as file:
            print(os.getpid(), file=file)
        if fails:
            raise NeedsNewProcessError("No room")

    monkeypatch.chdir(tmp_path)
    tasks = [
        Task(n, n, Path("log"), Path(n).exists, run, key)
        for n, key in zip("abc", "xxy", strict=True)
    ]
    together = [Together(run, "x"), Together(partial(run, fails=True), "x")]
    assert not work_through(made_up_plan("m", "t"), together + tasks)
    processes = Path("processes").read_text().split()
    assert [processes.index(one) for one in processes] == [0, 0, 2, 2, 4]
