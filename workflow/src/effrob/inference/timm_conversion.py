"""Checkpoints from an architecture's original code, under the names that timm gives the weights."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
from torch.nn.modules.module import register_module_module_registration_hook
from torch.utils.hooks import RemovableHandle

from effrob.inference.checkpoints import State
from effrob.spec.errors import EffrobError


class _ConvertedError(Exception):
    """Carries the converted weights out of timm, before it loads them."""


def in_timms_names(state: State, create: Callable[..., Any]) -> State:
    """The weights as timm converts them, or as they are if it cannot. `create` builds the network.

    timm converts only while it loads, and the only public way in is as published weights.
    """

    def intercept(_: object, converted: State, *__: object) -> None:
        raise _ConvertedError(converted)

    source = {"state_dict": dict(state), "source": None, "classifier": None, "first_conv": None}
    with (
        suppress(AssertionError, AttributeError, LookupError, RuntimeError, TypeError, ValueError),
        hooking_new_modules(lambda module: module.register_load_state_dict_pre_hook(intercept)),
    ):
        try:
            create(pretrained=True, pretrained_cfg_overlay=source)
        except _ConvertedError as found:
            return dict(found.args[0])
    return state


def refuse_resized(original: State, network: torch.nn.Module, path: Path) -> None:
    """Refuse a conversion that resized or dropped weights, which gives another network."""
    # The original code saves masks and tables that timm computes.
    computed = {name for part in network.modules() for name in part._non_persistent_buffers_set}
    saved, loaded = (
        sum(
            value.numel()
            for key, value in state.items()
            if value.is_floating_point() and key.rpartition(".")[2] not in computed
        )
        for state in (original, network.state_dict())
    )
    if saved != loaded:
        raise EffrobError(
            f"{path} does not fit the model: it has {saved:,} weights, and timm would resize or "
            f"drop some to get {loaded:,}. Check the architecture, and that `image_size` and "
            "`args` are as in training."
        )


@contextmanager
def hooking_new_modules(add_hook: Callable[[Any], RemovableHandle]) -> Iterator[None]:
    """Call `add_hook` once on each module that gets a child in this block, and unhook after."""
    hooks: dict[int, RemovableHandle] = {}

    def watch(parent: torch.nn.Module, *_: object) -> None:
        if id(parent) not in hooks:
            hooks[id(parent)] = add_hook(parent)

    try:
        with register_module_module_registration_hook(watch):
            yield
    finally:
        for hook in hooks.values():
            hook.remove()
