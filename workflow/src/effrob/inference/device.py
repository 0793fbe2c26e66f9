"""Which device a job runs on, and how the process is set up for it."""

import ctypes
import platform
import sys

import torch

from effrob.inference.memory import needing_memory
from effrob.inference.unusable_cards import why_unusable
from effrob.spec.errors import EffrobError
from effrob.spec.preprocessing import Geometry

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_REMEDY = "To run on the CPU instead, set `inference: {allow_cpu: true}`."


def choose_device(gpu_requested: bool, allow_cpu: bool) -> torch.device:
    """The GPU if there is one. A card that PyTorch cannot use is never passed over in silence."""
    if torch.cuda.is_available():
        if (fault := _first_kernel_fault()) is None:
            return torch.device("cuda")
        unusable: str | None = why_unusable() or fault
    else:
        unusable = why_unusable()
    if unusable and not allow_cpu:
        raise EffrobError(f"{unusable}\n{_REMEDY}")
    if unusable:
        print(f"Running on the CPU. {unusable}", file=sys.stderr)
    if gpu_requested and not allow_cpu:
        cause = (
            "Check the job's partition and GPU request, and the node's driver"
            if torch.backends.cuda.is_built()
            else "This build of PyTorch has no CUDA support: install one that has"
        )
        raise EffrobError(f"This job asked for a GPU, but PyTorch finds none. {cause}. {_REMEDY}")
    return torch.device("cpu")


def _first_kernel_fault() -> str | None:
    """The error from a first computation: a card of the wrong architecture fails only then."""
    try:
        with needing_memory("before any work, so another program may be using it"):
            torch.ones(1, device="cuda").add(1).item()
    except RuntimeError as error:
        return f"PyTorch cannot compute on the GPU: {str(error).splitlines()[0]}."
    return None


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return f"cuda ({torch.cuda.get_device_name(device)})"
    return f"cpu ({torch.backends.cpu.get_cpu_capability()})"


def configure(device: torch.device, threads: int) -> None:
    """Set this process's threads and allocator, and make fp32 mean fp32."""
    torch.set_num_threads(threads)
    use_true_fp32()
    if device.type == "cpu" and platform.libc_ver()[0] == "glibc":
        # Keep freed activations for the next batch, or the kernel zeroes their pages each time.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_TRIM_THRESHOLD, 1 << 30)
        mallopt(_M_MMAP_THRESHOLD, 1 << 30)
        mallopt(_M_ARENA_MAX, 1)


def use_true_fp32() -> None:
    """Turn off TF32, to which cuDNN rounds fp32 convolutions by default (10 bits of mantissa)."""
    torch.backends.cudnn.allow_tf32 = False
    torch.set_float32_matmul_precision("highest")


def default_batch_size(device: torch.device, geometry: Geometry) -> int:
    """A batch that fills a GPU or, on a CPU, one whose activations stay in its cache."""
    at_224_px, most = (256, 1024) if device.type == "cuda" else (16, 256)
    height, width = geometry.size
    return max(1, min(most, at_224_px * 224**2 // (height * width)))
