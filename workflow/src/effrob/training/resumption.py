"""The checkpoint that a killed training goes on from."""

import io
from pathlib import Path
from typing import Any

import torch

from effrob.spec.files import read_checked, write_checked


def save_state(path: Path, key: str, state: dict[str, Any]) -> None:
    torch.save(state, buffer := io.BytesIO())
    write_checked(path, buffer.getbuffer(), key)


def load_state(path: Path, key: str) -> dict[str, Any] | None:
    """The saved state. None if it is missing or damaged, or was saved under another key."""
    if not path.exists():
        return None
    if (content := read_checked(path, key)) is None:
        print(f"{path} is damaged, so training starts over.", flush=True)
        return None
    state: dict[str, Any] = torch.load(io.BytesIO(content), "cpu", weights_only=True)
    return state
