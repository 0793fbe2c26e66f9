"""SLURM's commands: `squeue` for this project's jobs, even of a run that ended, and `srun`."""

import os
import shutil
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from effrob.spec import paths
from effrob.spec.errors import EffrobError
from effrob.spec.files import read_record, write_record
from effrob.spec.plan import Plan
from effrob.spec.resources import Resources

_ORIGIN = "submitted-from.json"


def note_submission(plan: Plan, folder: str) -> None:
    """`folder` is the working directory that SLURM will show for the run's jobs."""
    write_record(plan.folder / _ORIGIN, folder)


def submitting_runs() -> list[str]:
    return [file.parent.name for file in paths.RUNS.glob(f"*/{_ORIGIN}")]


def queued_jobs() -> list[str]:
    """The ids of the jobs that this project's runs have submitted, and that have not ended."""
    origins = list(paths.RUNS.glob(f"*/{_ORIGIN}"))
    if not origins:
        return []
    folders = {read_record(file) or str(Path.cwd()) for file in origins}
    if (rows := _squeue("--format=%i\t%Z\t%k")) is None:
        raise EffrobError(
            "An earlier run submitted jobs to SLURM, and `squeue` cannot say whether they have "
            f"ended. Run this where it works or, if they have, delete {paths.RUNS}/."
        )
    return [row[0] for row in rows if row[2:] and row[1] in folders and row[2][:5] == "rule_"]


def job_states(name: str) -> dict[str, str] | None:
    """By id, the state of each job of that name that SLURM remembers. None if it cannot say."""
    rows = _squeue("--format=%i\t%T", "--states=all", f"--name={name}")
    return None if rows is None else {row[0]: row[-1] for row in rows}


def _squeue(*options: str) -> list[list[str]] | None:
    command = ["squeue", "--me", "--noheader", "--all", *options]
    try:
        listed = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120)
    except (OSError, subprocess.SubprocessError):
        return None
    return [line.split("\t") for line in listed.stdout.splitlines()]


def drain(seconds: float) -> bool:
    """Wait for the queued jobs to end. False if they have not in that time."""
    deadline, pause = time.monotonic() + seconds, 1.0
    while queued_jobs():
        if time.monotonic() > deadline:
            return False
        time.sleep(pause)
        pause = min(pause * 1.2, 30)
    return True


def run_on_a_gpu_node(request: Resources, command: Sequence[str]) -> NoReturn:
    """Become srun, which shows the command's output and ends with its status."""
    if not (srun := shutil.which("srun")):
        raise EffrobError("There is no `srun` here. Use a login node, or leave out --slurm.")
    gpus = f"{request.gpu_model}:1" if request.gpu_model else 1
    by_gres_alone = (request.gres or "").startswith("gpu") and not request.gpu_model
    options = {
        "job-name": "effrob-check",
        "account": request.account,
        "partition": request.partition,
        "qos": request.qos,
        "constraint": request.constraint,
        "gres": request.gres,
        "gpus": None if by_gres_alone else gpus,
        "ntasks": 1,
        "cpus-per-task": request.threads,
        "mem": request.mem_mb,
        "time": request.runtime,
    }
    flags = [f"--{name}={value}" for name, value in options.items() if value]
    print("srun", *flags, flush=True)
    os.execv(srun, [srun, *flags, *command])
