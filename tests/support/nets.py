"""The tiny project's model factory. Files in the project's folder make a model misbehave."""

import os
import signal
import time
from pathlib import Path

import torch


def linear(name):
    if Path(f"crash-{name}").exists():
        os.kill(os.getpid(), signal.SIGKILL)
    if Path(f"raise-{name}").exists():
        raise RuntimeError("the layer is on fire")
    if card := os.environ.get("CUDA_VISIBLE_DEVICES"):
        Path(f"card-{name}").write_text(card)
    deadline = time.monotonic() + 300
    while Path(f"hold-{name}").exists() and time.monotonic() < deadline:
        Path(f"holding-{name}").write_text(os.environ.get("SLURM_JOB_ID", str(os.getpid())))
        time.sleep(0.1)
    return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3 * 4 * 4, 4, bias=False))
