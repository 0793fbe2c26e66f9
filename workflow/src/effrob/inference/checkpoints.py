"""Reading files of weights without running their code, and loading them completely."""

import argparse
import pickle
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch.overrides import TorchFunctionMode

from effrob.spec.errors import EffrobError, some

State = dict[str, torch.Tensor]

_AVERAGED_KEYS = ("state_dict_ema", "model_ema")
_PLAIN_KEYS = ("state_dict", "model", "model_state_dict")
_RANDOM_FILLS = {"uniform_", "normal_", "kaiming_uniform_", "erfinv_"}
_NUMPY_SCALAR = np.float64().__reduce__()[0]
# Trainers store their command line and their best accuracy beside the weights.
_PLAIN_DATA: list[Any] = [
    argparse.Namespace,
    _NUMPY_SCALAR,
    (_NUMPY_SCALAR, "numpy.core.multiarray.scalar"),
    np.dtype,
    *(type(np.dtype(name)) for name in ("float32", "float64", "int64")),
]


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    state: State
    is_averaged: bool
    trainer_args: Mapping[str, Any]
    """The command line that timm's trainer stores."""


def read_checkpoint(path: Path, ema: bool | None = None) -> Checkpoint:
    content = _content(path)
    if not isinstance(content, dict):
        raise EffrobError(f"{path} holds no state dict. Save `model.state_dict()`.")
    averaged = [key for key in _AVERAGED_KEYS if isinstance(content.get(key), dict)]
    plain = [key for key in _PLAIN_KEYS if isinstance(content.get(key), dict)]
    if ema and not averaged:
        raise EffrobError(f"{path} has no averaged weights beside its own. Remove `ema`.")
    keys = plain if ema is False else averaged + plain
    state = content[keys[0]] if keys else content
    if not state or not all(isinstance(value, torch.Tensor) for value in state.values()):
        raise EffrobError(
            f"{path} holds {some(state) or 'nothing'}, but no weights. Save the state dict alone, "
            f"or under one of {', '.join(_PLAIN_KEYS)}."
        )
    args = content.get("args")
    return Checkpoint(
        path,
        _unwrapped(state),
        is_averaged=bool(averaged) and ema is not False,
        trainer_args=vars(args) if isinstance(args, argparse.Namespace) else {},
    )


def _content(path: Path) -> object:
    try:
        if path.suffix.lower() == ".safetensors":
            return load_file(path)
        with torch.serialization.safe_globals(_PLAIN_DATA):
            return torch.load(path, map_location="cpu", weights_only=True)
    except MemoryError:
        raise
    except Exception as error:  # each damage has its own error type
        is_pickle = isinstance(error, pickle.UnpicklingError) or "TorchScript" in str(error)
        cause = "it holds Python objects, whose code is never run" if is_pickle else repr(error)
        raise EffrobError(
            f"{path} cannot be read as weights: {cause}. If it is cut or damaged, copy it again; "
            "otherwise save only its state dict, best as .safetensors."
        ) from None


def _unwrapped(state: State) -> State:
    """Without the prefixes of torch.compile and DistributedDataParallel."""
    state = {str(key).replace("_orig_mod.", ""): value for key, value in state.items()}
    while all(key.startswith("module.") for key in state):
        state = {key.removeprefix("module."): value for key, value in state.items()}
    return state


def load_fully(network: torch.nn.Module, state: State, path: Path) -> None:
    """Overwrite every weight."""
    own = network.state_dict()
    if misfits := [
        f"{key} is {list(state[key].shape)} for {list(own[key].shape)}"
        for key in own
        if key in state and state[key].shape != own[key].shape
    ]:
        raise EffrobError(
            f"{path} does not fit the model: {some(misfits, 3)}. Check the architecture, and that "
            "`classes`, `image_size` and `args` are as in training."
        )
    refuse_partial(path, *network.load_state_dict(state, strict=False))


def refuse_partial(path: Path, missing: Collection[str], surplus: Collection[str]) -> None:
    if missing or surplus:
        lacks = [f"lacks {some(missing, 4)}"] if missing else []
        extra = [f"has no place for {some(surplus, 4)}"] if surplus else []
        raise EffrobError(
            f"{path} would load only in part: it {' and '.join(lacks + extra)}. "
            "Check that the architecture and `args` are as in training."
        )


class _SkipRandomFills(TorchFunctionMode):
    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        if getattr(func, "__name__", "") in _RANDOM_FILLS:
            target = args[0] if args else kwargs.get("tensor")
            if isinstance(target, torch.nn.Parameter):
                target.detach().zero_()
                return target
        return func(*args, **kwargs)


@contextmanager
def building(name: str, *, random: bool = False) -> Iterator[None]:
    """Build a network. One for `load_fully` is spared the cost of drawing random parameters."""
    try:
        with nullcontext() if random else _SkipRandomFills():
            yield
    except (AssertionError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise EffrobError(
            f"{name} cannot be built: {error!r}. Check its name, `args` and `image_size`."
        ) from None
