"""The checkpoint that a killed training goes on from."""

import hashlib
import io
from pathlib import Path
from typing import Any

import torch

from effrob.spec.files import atomic

_CHECKSUM_BYTES = 32


def save_state(path: Path, key: str, state: dict[str, Any]) -> None:
    torch.save(state, buffer := io.BytesIO())
    with atomic(path) as scratch, scratch.open("wb") as file:
        file.write(_checksum(key, buffer.getbuffer()))
        file.write(buffer.getbuffer())


def load_state(path: Path, key: str) -> dict[str, Any] | None:
    """None if there is none, or it is damaged or was saved under another key."""
    if not path.exists():
        return None
    with path.open("rb") as file:
        stored, content = file.read(_CHECKSUM_BYTES), file.read()
    if stored != _checksum(key, memoryview(content)):
        print(f"{path} is damaged, so training starts over.", flush=True)
        return None
    state: dict[str, Any] = torch.load(io.BytesIO(content), "cpu", weights_only=True)
    return state


def _checksum(key: str, content: memoryview) -> bytes:
    checksum = hashlib.sha256(key.encode())
    checksum.update(content)
    return checksum.digest()
