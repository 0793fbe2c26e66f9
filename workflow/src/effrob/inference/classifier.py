"""What evaluation and training need from a model, whichever library it comes from."""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import torch

from effrob.spec.preprocessing import Preprocessing
from effrob.spec.provenance import Weights
from effrob.spec.testsets import TestSet


@dataclass(frozen=True)
class Head:
    """Turns the network's output into scores for one test set's classes."""

    outputs_of_class: list[list[int]]
    """For each class, the outputs whose maximum is its score. Empty where the model lacks it."""
    text_features: torch.Tensor | None = None
    """For zero-shot models, fp32 (width, outputs): outputs = normalize(network(x)) @ this."""
    prompts: tuple[str, ...] = ()


class Classifier(Protocol):
    network: torch.nn.Module
    """Normalised images to logits or image features; fp32, in eval mode, on the CPU at first.

    The loop moves and tunes it in place, so `head` must not depend on it.
    """
    preprocessing: Preprocessing
    weights: Weights

    def head(self, testset: TestSet, device: torch.device) -> Head: ...


@dataclass(frozen=True)
class Backbone:
    """A network without its head, to be trained."""

    network: torch.nn.Module
    """Normalised images to (n, width) features; fp32, in eval mode, on the CPU."""
    preprocessing: Preprocessing
    weights: Weights | None
    """None for a random start."""
    with_head: Callable[[int], torch.nn.Module]
    """From a number of classes to a network that gives logits. It uses up `network`."""


def linear_backbone(
    network: torch.nn.Module, inputs: Preprocessing, weights: Weights | None
) -> Backbone:
    """One whose head is a plain linear layer."""

    def with_head(classes: int) -> torch.nn.Module:
        with torch.no_grad():
            features = network.eval()(
                torch.zeros(1, inputs.geometry.channels, *inputs.geometry.size)
            )
        head = torch.nn.Linear(features.shape[1], classes)
        return torch.nn.Sequential(OrderedDict(backbone=network, head=head))

    return Backbone(network.eval(), inputs, weights, with_head)
