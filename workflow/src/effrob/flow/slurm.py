"""Jobs that are still in SLURM's queue after their run has ended."""

import subprocess
import time
from pathlib import Path

from effrob.spec import paths
from effrob.spec.errors import EffrobError
from effrob.spec.files import read_record, write_record
from effrob.spec.plan import Plan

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
    command = ["squeue", "--me", "--noheader", "--all", "--format=%i\t%Z\t%k"]
    try:
        listed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        raise EffrobError(
            "An earlier run submitted jobs to SLURM, and `squeue` cannot say whether they have "
            f"ended. Run this where it works or, if they have, delete {paths.RUNS}/."
        ) from None
    rows = (line.split("\t", 2) for line in listed.splitlines() if line.count("\t") >= 2)
    return [job for job, folder, comment in rows if folder in folders and comment[:5] == "rule_"]


def drain(seconds: float) -> bool:
    """Wait for the queued jobs to end. False if they have not in that time."""
    deadline, pause = time.monotonic() + seconds, 1.0
    while queued_jobs():
        if time.monotonic() > deadline:
            return False
        time.sleep(pause)
        pause = min(pause * 1.2, 30)
    return True
