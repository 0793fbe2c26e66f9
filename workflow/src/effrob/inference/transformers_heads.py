"""Finding the head of one of transformers' image classifiers, to get the features before it."""

import copy
import warnings
from collections.abc import Iterable
from typing import Any

import torch

from effrob.spec.errors import EffrobError

_NORMS = (torch.nn.LayerNorm, torch.nn.GroupNorm, torch.nn.BatchNorm1d, torch.nn.BatchNorm2d)


def set_labels(config: Any, labels: Iterable[str]) -> None:
    config.id2label = dict(enumerate(labels))
    config.num_labels = len(config.id2label)  # PVT counts its labels apart


def head_layers(kind: Any, config: Any) -> list[str]:
    """The names of the layers that change when the classifier is built for no labels."""
    bare_config = copy.deepcopy(config)
    set_labels(bare_config, ())
    with torch.device("meta"), warnings.catch_warnings(action="ignore"):  # of empty layers
        whole, bare = kind(config), kind(bare_config)
    layers = dict(whole.named_modules(remove_duplicate=False))
    found = [
        name
        for name, layer in bare.named_modules(remove_duplicate=False)
        if name in layers and _outline(layer) != _outline(layers[name])
    ]
    if not found:
        raise EffrobError(
            f"The head of {kind.__name__} cannot be separated from its backbone, so its features "
            "would be class scores. Choose another backbone, or cut off the head in a `factory`."
        )
    return found


def _outline(layer: torch.nn.Module) -> object:
    return type(layer), [weight.shape for weight in layer.parameters(recurse=False)]


def without_head(network: Any, layers: Iterable[str]) -> Any:
    for name in layers:
        network.set_submodule(name, torch.nn.Identity())
    return network


def is_in_final_norm(network: Any, key: str) -> bool:
    """Whether a weight belongs to a norm that only the classifier puts after the backbone.

    BEiT's pre-training form and a bare PoolFormer lack it. The library starts it with a scale of 1
    and no shift, so nothing about it is random.
    """
    name = key.rpartition(".")[0]
    is_final = "." not in name or ".pooler." in name
    return is_final and isinstance(network.get_submodule(name), _NORMS)
