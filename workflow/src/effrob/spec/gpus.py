"""The NVIDIA cards of this machine, found without torch."""

import os
import shutil
import subprocess
from itertools import takewhile

VISIBLE = "CUDA_VISIBLE_DEVICES"


def visible_cards() -> tuple[str, ...]:
    """Each card that this process may use, as a value for CUDA_VISIBLE_DEVICES."""
    if (chosen := os.environ.get(VISIBLE)) is not None:
        # CUDA stops at the first entry that names no card, as in "" and "-1".
        names = (name.strip() for name in chosen.split(","))
        return tuple(takewhile(lambda name: name.isdigit() or name[:4] in ("GPU-", "MIG-"), names))
    if not shutil.which("nvidia-smi"):
        return ()
    listed = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout
    return tuple(map(str, range(sum(line.startswith("GPU ") for line in listed.splitlines()))))
