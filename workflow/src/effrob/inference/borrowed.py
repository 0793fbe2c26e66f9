"""A caller's own network, which is scored and then left as it was found."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from typing import Any

import torch

from effrob.inference.device import use_true_fp32
from effrob.inference.forward import Forward
from effrob.spec.errors import EffrobError
from effrob.spec.preprocessing import Preprocessing
from effrob.spec.resources import Precision


@contextmanager
def borrowing(
    network: object, preprocessing: Preprocessing, precision: Precision, batch_size: int | None
) -> Iterator[Forward]:
    """The network in eval mode, on the device that it is on."""
    if not isinstance(network, torch.nn.Module):
        raise EffrobError(f"The model is a {type(network).__name__}. Give a torch module.")
    tensors = chain(network.parameters(), network.buffers())
    device = next((tensor.device for tensor in tensors), torch.device("cpu"))
    with ExitStack() as undo:
        undo.enter_context(torch.random.fork_rng([device] if device.type == "cuda" else []))
        _restore_fp32_settings(undo)
        use_true_fp32()
        for module in network.modules():
            undo.callback(setattr, module, "training", module.training)
        undo.callback(network.train, network.training)  # which a module may override
        yield Forward(network.eval(), preprocessing, device, precision, batch_size, borrowed=True)


def _restore_fp32_settings(undo: ExitStack) -> None:
    """PyTorch has two interfaces for them. The older one refuses to be read after the newer."""
    backends: Any = torch.backends
    for part in (
        backends.cuda.matmul,
        backends.mkldnn.matmul,
        backends.cudnn.conv,
        backends.cudnn.rnn,
    ):
        undo.callback(setattr, part, "fp32_precision", part.fp32_precision)
    with suppress(RuntimeError):
        undo.callback(setattr, backends.cudnn, "allow_tf32", backends.cudnn.allow_tf32)
    with suppress(RuntimeError):
        undo.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
