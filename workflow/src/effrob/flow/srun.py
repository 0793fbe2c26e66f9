"""One command on the kind of node that inference jobs get."""

import os
import shutil
from collections.abc import Sequence
from typing import NoReturn

from effrob.spec.errors import EffrobError
from effrob.spec.resources import Resources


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
