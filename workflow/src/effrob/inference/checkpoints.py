"""Reading files of weights without running their code, and loading them completely."""

import pickle
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch.overrides import TorchFunctionMode

from effrob.models.cards import ONE_OUTPUT
from effrob.models.ema_selection import copies_in, sections, weights_under
from effrob.models.outline import read_outline
from effrob.spec.errors import EffrobError, prefixing, some

State = dict[str, torch.Tensor]

_RANDOM_FILLS = {"uniform_", "normal_", "kaiming_uniform_", "erfinv_"}
_BOOKKEEPING = {"n_averaged", "initted", "step", "steps", "num_updates", "decay"}
"""What averagers count beside their copy of a network."""


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    state: State
    is_averaged: bool = False
    around: State | None = None
    """The dict that `state` is part of, if it has both a plain and an averaged copy."""

    def state_for(self, network: torch.nn.Module) -> State:
        """The state dict, without the prefixes and counters that training wrappers add."""
        own = network.state_dict().keys()
        if self.around and self.around.keys() == own:
            return self.around
        state = {
            key: value
            for key, value in self.state.items()
            if key in own or value.numel() > 1 or key.rpartition(".")[2] not in _BOOKKEEPING
        }
        first = next(iter(state), "")
        starts = [first[: i + 1] for i, mark in enumerate(first) if mark == "."]
        shared = [start for start in starts if all(key.startswith(start) for key in state)]
        # Of prefixes that fit equally, the longest: a library may have yet to rename the weights.
        unwrapped = ({k.removeprefix(p): v for k, v in state.items()} for p in (*shared[::-1], ""))
        return max(unwrapped, key=lambda one: len(one.keys() & own))


def read_checkpoint(path: Path, ema: bool | None = None, under: str | None = None) -> Checkpoint:
    content = _content(path)
    if not (found := sections(content, torch.Tensor)):
        holds = f"{some(content)}, but " if isinstance(content, dict) and content else ""
        raise EffrobError(
            f"{path} holds {holds}no state dict. Save `model.state_dict()`: a whole model is "
            "code, which is never run."
        )
    with prefixing(f"{path}"):
        if under:
            return Checkpoint(path, _plain_names(weights_under(content, torch.Tensor, under)))
        state, is_averaged = copies_in(content, torch.Tensor).choose(ema)
    first = next(iter(state.values()))
    around = next(one for one in found.values() if any(each is first for each in one.values()))
    is_part = len(around) > len(state)
    return Checkpoint(
        path, _plain_names(state), is_averaged, _plain_names(around) if is_part else None
    )


class _Opaque:
    """Stands for an object beside the weights, so that its own class is never imported."""

    def __init__(self, *_: object) -> None: ...

    def __setstate__(self, _: object) -> None: ...


class _AsList(_Opaque, list[object]): ...


class _AsDict:
    def __new__(cls, *_: object) -> Any:
        return OrderedDict()  # torch puts items into no subclass


_STAND_INS: dict[type | None, type] = {None: _Opaque, list: _AsList, dict: _AsDict}


def _content(path: Path) -> object:
    try:
        if path.suffix.lower() == ".safetensors":
            return load_file(path)
        named = read_outline(path).containers.items()
        with torch.serialization.safe_globals([(_STAND_INS[kind], name) for name, kind in named]):
            return torch.load(path, map_location="cpu", weights_only=True)
    except MemoryError:
        raise
    except Exception as error:  # each damage has its own error type
        is_pickle = isinstance(error, pickle.UnpicklingError) or "TorchScript" in str(error)
        cause = "it holds Python objects, whose code is never run" if is_pickle else repr(error)
        raise EffrobError(
            f"{path} cannot be read as weights: {cause}. If it is damaged, copy it again; "
            "otherwise save only its state dict, best as .safetensors."
        ) from None


def _plain_names(state: State) -> State:
    """The weights' names without the prefixes of torch.compile and DistributedDataParallel."""
    state = {key.replace("_orig_mod.", ""): value for key, value in state.items()}
    while all(key.startswith("module.") for key in state):
        state = {key.removeprefix("module."): value for key, value in state.items()}
    return state


def load_fully(network: torch.nn.Module, state: State, path: Path) -> None:
    """Load the weights, and refuse any that are missing, surplus or of another shape."""
    own = network.state_dict()
    if misfits := [
        (key, state[key].shape, own[key].shape)
        for key in own
        if key in state and state[key].shape != own[key].shape
    ]:
        raise misfit_error(path, misfits)
    refuse_partial(path, *network.load_state_dict(state, strict=False))


def misfit_error(path: Path, misfits: list[tuple[str, torch.Size, torch.Size]]) -> EffrobError:
    """Each misfit is a weight's name, its shape in the file, and its shape in the network."""
    if all(saved[:1] == (1,) and needed == (2, *saved[1:]) for _, saved, needed in misfits):
        return EffrobError(f"{path} has one output for two classes. {ONE_OUTPUT}")
    shapes = (f"{key} is {list(saved)} for {list(needed)}" for key, saved, needed in misfits)
    return EffrobError(
        f"{path} does not fit the model: {some(shapes, 3)}. Check the architecture, and that "
        "`classes`, `image_size` and `args` are as in training."
    )


def refuse_partial(path: Path, missing: Collection[str], surplus: Collection[str]) -> None:
    if missing or surplus:
        lacks = [f"lacks {some(missing, 4)}"] if missing else []
        extra = [f"has no place for {some(surplus, 4)}"] if surplus else []
        raise EffrobError(
            f"{path} would load only in part: it {' and '.join(lacks + extra)}. "
            "Check that the architecture and `args` are as in training. If the file has more than "
            "the network, name the network's key or prefix with `weights_under`."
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
    """Report a failure to build a network. Unless `random`, skip drawing its initial weights."""
    try:
        with nullcontext() if random else _SkipRandomFills():
            yield
    except (AssertionError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise EffrobError(
            f"{name} cannot be built: {error!r}. Check its name, `args` and `image_size`."
        ) from None
