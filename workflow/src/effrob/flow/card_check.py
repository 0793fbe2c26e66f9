"""Stops a local run before its first job if PyTorch cannot use the GPU."""

import multiprocessing
import shutil
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress

from effrob.spec.errors import NeedsNewProcessError
from effrob.spec.plan import Plan


def refuse_unusable_card(plan: Plan) -> None:
    """Try the GPU in a new process: Snakemake's must neither import torch nor hold it."""
    needs_device = any(not (p.done or plan.models[p.model].spec.predictions) for p in plan.pairs)
    if needs_device and not plan.inference.allow_cpu and shutil.which("nvidia-smi"):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            pool.submit(_try_device).result()


def _try_device() -> None:
    from effrob.inference.device import choose_device

    with suppress(NeedsNewProcessError):  # a full card may be free when its job starts
        choose_device(gpu_requested=False, allow_cpu=False)
