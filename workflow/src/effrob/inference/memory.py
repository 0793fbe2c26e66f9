"""Running out of memory, in all the ways that PyTorch says it, and giving memory back."""

import gc
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import torch

from effrob.spec.errors import NeedsNewProcessError

_OUT_OF_MEMORY = re.compile(
    "out of memory"  # CUDA itself, as torch.AcceleratorError, and Triton
    "|_ALLOC_FAILED|_ALLOCATION_FAILED"  # cuBLAS, cuDNN and cuFFT
    "|CU(BLAS|DNN)_STATUS_NOT_INITIALIZED|CUDNN_STATUS_INTERNAL_ERROR"  # no room for their handles
    "|32.?bit.?index"  # a kernel's limit of 2**31 elements, which a smaller batch mends as well
    "|unable to find an engine|unable to find a valid cuDNN algorithm"  # no room for a workspace
    "|can't allocate memory|bad_alloc",  # the CPU
    re.IGNORECASE,
)
_REMEDY = (
    "Ask for a larger GPU with `gpu_model`, or on a CPU for more `mem_mb`, in this model's "
    "`resources`, or set its `precision` to bf16."
)


def has_room(classifiers: Iterable[object], device: torch.device, mem_mb: int, cores: int) -> bool:
    """Whether their weights, with any text towers, take under a quarter of the job's memory."""
    parts = (part for one in classifiers for part in vars(one).values())
    taken = sum(w.nbytes for p in parts if isinstance(p, torch.nn.Module) for w in p.parameters())
    machine = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    limits = [mem_mb * 1e6, machine * cores / (os.cpu_count() or 1)]
    if device.type == "cuda":
        limits.append(torch.cuda.get_device_properties(device).total_memory)
    return taken < min(limits) / 4


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or (
        isinstance(error, RuntimeError) and bool(_OUT_OF_MEMORY.search(str(error)))
    )


@contextmanager
def needing_memory(task: str) -> Iterator[None]:
    """Around work that cannot be made smaller: `task` ends "The device ran out of memory"."""
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        said = str(error).partition("\n")[0].partition(". ")[0] or type(error).__name__
        raise NeedsNewProcessError(
            f"The device ran out of memory {task} ({said}). {_REMEDY}"
        ) from None


def reclaim(device: torch.device) -> None:
    """Return PyTorch's spare blocks to CUDA, where cuBLAS and cuDNN take theirs from."""
    if device.type != "cuda":
        return
    try:
        torch.cuda.synchronize(device)
        torch.cuda.empty_cache()
    except RuntimeError as error:
        said = str(error).partition("\n")[0]
        raise NeedsNewProcessError(f"The GPU no longer answers ({said}). {_REMEDY}") from None


def release(device: torch.device) -> None:
    """Free the models that nothing refers to any more, before the next are loaded."""
    # Past its limit of recompilations, torch.compile would run every later model eagerly.
    if "torch._dynamo" in sys.modules:  # the reset would import it, which takes seconds
        torch.compiler.reset()
    gc.collect()  # hooks and tracebacks hold networks in cycles
    gc.freeze()  # what is left is the libraries', and takes 0.3 s to search each time
    reclaim(device)
