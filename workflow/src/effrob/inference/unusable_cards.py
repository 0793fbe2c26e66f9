"""Why PyTorch cannot use this machine's NVIDIA card, and the command that mends it."""

import os
import shutil
import subprocess
from importlib.metadata import version
from typing import NamedTuple

import torch

from effrob.spec.gpus import VISIBLE, visible_cards


class _Build(NamedTuple):
    tag: str
    oldest_driver: int
    capabilities: tuple[float, float]


_BUILDS = (_Build("cu130", 580, (7.5, 12.9)), _Build("cu126", 525, (5.0, 9.0)))
"""PyTorch's builds for x86-64 at the pinned version, the newest first."""


def why_unusable() -> str | None:
    """Why CUDA failed in this process. None if the process was not meant to have a card."""
    if not shutil.which("nvidia-smi"):
        return None
    cards = visible_cards()
    query = ["nvidia-smi", "--query-gpu=name,driver_version,compute_cap", "--format=csv,noheader"]
    if cards and not cards[0].startswith("MIG-"):
        query.append(f"--id={cards[0]}")
    answer = subprocess.run(query, capture_output=True, text=True).stdout.strip().partition("\n")[0]
    if "version mismatch" in answer and (cards or VISIBLE not in os.environ):
        return f"nvidia-smi says: {answer}. Restart the machine to load the updated driver."
    if not cards:
        return None
    try:
        name, driver, capability = answer.rsplit(", ", 2)
        return _mismatch(name, int(driver.partition(".")[0]), float(capability))
    except ValueError:
        return (
            f"nvidia-smi does not describe card {cards[0]} (it says: {answer or 'nothing'}). "
            f"Check {VISIBLE}, and that the driver is {_BUILDS[-1].oldest_driver} or later."
        )


def _mismatch(name: str, driver: int, capability: float) -> str:
    card = f"{name} (compute capability {capability}, driver {driver})"
    installed = "cu" + (torch.version.cuda or "").replace(".", "")
    have = f"built for CUDA {torch.version.cuda}" if torch.version.cuda else "built without CUDA"
    facts = f"PyTorch {torch.__version__}, {have}, cannot use the {card}"
    fitting = [b for b in _BUILDS if b.capabilities[0] <= capability <= b.capabilities[1]]
    usable = [build for build in fitting if driver >= build.oldest_driver]
    if not fitting:
        return f"{facts}, and no build of this version supports that architecture."
    if not usable:
        return f"{facts}: update the NVIDIA driver to {fitting[-1].oldest_driver} or later."
    if installed in (build.tag for build in usable):
        return f"{facts}, though they suit each other. Check access to /dev/nvidia*, or restart."
    if torch.version.cuda:
        too_old = "driver" if usable[0] != fitting[0] else "architecture"
        facts += f", since it does not support that {too_old}"
    # With the tag in the version, pip replaces these two and leaves the other pins alone.
    tag = usable[0].tag
    pins = " ".join(
        f"{name}=={version(name).partition('+')[0]}+{tag}" for name in ("torch", "torchvision")
    )
    return (
        f"{facts}. Install a build that can:\n  pip install {pins} "
        f"--index-url https://download.pytorch.org/whl/{tag}"
    )
