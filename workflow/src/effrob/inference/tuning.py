"""Faster forms of a network that give the same outputs.

What is applied depends on the architecture alone, never on a timing, so reruns round alike.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from effrob.spec.collecting import nested

_FEWEST_CONVOLUTIONS = 3
"""With fewer, the network is a transformer with a patch embedding, and channels-last slows it."""
_TOLERANCE = 1e-4
"""A share of the largest output. Folding moves outputs by about 1e-6."""
# Exact classes, since a subclass may do anything: StdConv2d, for one, standardises its weights.
_CONVOLUTIONS = {"torch.nn.modules.conv.Conv2d", "timm.layers.conv2d_same.Conv2dSame"}
_NORM = "torch.nn.modules.batchnorm.BatchNorm2d"
_NORM_WITH_ACTIVATION = "timm.layers.norm_act.BatchNormAct2d"
_LIBRARIES = ("torch.nn.", "torchvision.", "timm.", "open_clip.", "effrob.")


def tune(network: nn.Module, probe: torch.Tensor, channels_last: bool) -> torch.memory_format:
    """Tune `network` in place, and return the layout that its input should have.

    A change stays only if the outputs for `probe` do.
    """
    plain = torch.contiguous_format
    convolutions = sum(isinstance(module, nn.Conv2d) for module in network.modules())
    if convolutions < _FEWEST_CONVOLUTIONS:
        return plain
    layouts = (torch.channels_last, plain) if channels_last else (plain,)
    # A network that cannot take the probe will fail on real images too, with a better message.
    with torch.no_grad(), suppress(Exception):
        expected, pairs = _trace(network, probe.clone())
        for replacements in (_fold(pairs), {}):
            for layout in layouts:
                with ExitStack() as undo, suppress(Exception):
                    _apply(network, replacements, layout, undo)
                    error = network(probe.clone(memory_format=layout)) - expected
                    if error.abs().max() <= _TOLERANCE * expected.abs().max():
                        undo.pop_all()
                        return layout
    return plain


def is_reentrant(network: nn.Module) -> bool:
    """Whether threads may call it at once. A user's own layer or hook may keep a batch's state."""
    return all(
        _kind(module).startswith(_LIBRARIES)
        and "forward" not in vars(module)
        and not _has_hooks(module)
        for module in network.modules()
    )


def _trace(network: nn.Module, probe: torch.Tensor) -> tuple[torch.Tensor, list[tuple[Any, Any]]]:
    """The outputs, and each convolution whose result goes to one batch norm and nowhere else."""
    uses = _Uses()
    calls: Counter[nn.Module] = Counter()
    made_by: dict[int, tuple[nn.Module, torch.Tensor]] = {}  # holding a tensor reserves its id
    feeds = []

    def record(module: nn.Module, inputs: tuple[torch.Tensor, ...], output: torch.Tensor) -> None:
        calls[module] += 1
        if _kind(module) in _CONVOLUTIONS:
            made_by[id(output)] = module, output
            uses.counts[id(output)] = 0
        elif id(inputs[0]) in made_by:
            feeds.append((*made_by[id(inputs[0])], module))

    with ExitStack() as hooks, uses:
        for module in network.modules():
            if _is_foldable(module):
                hooks.enter_context(module.register_forward_hook(record))
        outputs = network(probe)
    return outputs, [
        (convolution, norm)
        for convolution, between, norm in feeds
        if calls[convolution] == calls[norm] == uses.counts[id(between)] == 1
    ]


class _Uses(TorchFunctionMode):
    """Counts the operations that compute something from each tensor, by its id."""

    def __init__(self) -> None:
        super().__init__()
        self.counts: Counter[int] = Counter()

    def __torch_function__(
        self,
        func: Callable[..., object],
        types: object,
        args: Sequence[object] = (),
        kwargs: dict[str, object] | None = None,
    ) -> object:
        result = func(*args, **(kwargs or {}))
        if result is None or nested(result, torch.Tensor):  # None: written in place
            self.counts.update(map(id, nested([args, kwargs], torch.Tensor)))
        return result


def _fold(pairs: list[tuple[Any, Any]]) -> dict[nn.Module, nn.Module]:
    replacements: dict[nn.Module, nn.Module] = {}
    for convolution, norm in pairs:
        replacements[convolution] = nn.utils.fuse_conv_bn_eval(convolution, norm)
        replacements[norm] = norm.act if _kind(norm) == _NORM_WITH_ACTIVATION else nn.Identity()
    return replacements


def _apply(
    network: nn.Module,
    replacements: dict[nn.Module, nn.Module],
    layout: torch.memory_format,
    undo: ExitStack,
) -> None:
    for name, module in list(network.named_modules(remove_duplicate=False)):
        if module in replacements:
            network.set_submodule(name, replacements[module])
            undo.callback(network.set_submodule, name, module)
    for module in network.modules():
        if isinstance(module, nn.Conv2d):
            undo.callback(setattr, module.weight, "data", module.weight.data)
            module.weight.data = module.weight.data.to(memory_format=layout)


def _is_foldable(module: nn.Module) -> bool:
    if module.training or _has_hooks(module):
        return False
    if _kind(module) in (_NORM, _NORM_WITH_ACTIVATION):
        return module.running_mean is not None
    return _kind(module) in _CONVOLUTIONS


def _has_hooks(module: nn.Module) -> bool:
    return bool(module._forward_hooks or module._forward_pre_hooks)


def _kind(module: nn.Module) -> str:
    return f"{type(module).__module__}.{type(module).__qualname__}"
