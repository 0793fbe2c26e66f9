"""A classifier whose outputs are a fixed list of classes."""

from dataclasses import dataclass

import torch

from effrob.data.class_spaces import resolve_classes
from effrob.inference.classifier import Head
from effrob.models.cards import Card, check_head
from effrob.models.pairing import outputs_of_classes
from effrob.spec.classes import ClassSpace
from effrob.spec.errors import EffrobError
from effrob.spec.models import Model
from effrob.spec.preprocessing import Preprocessing
from effrob.spec.provenance import Weights
from effrob.spec.testsets import TestSet


@dataclass
class Supervised:
    network: torch.nn.Module
    preprocessing: Preprocessing
    weights: Weights
    outputs: ClassSpace

    def head(self, testset: TestSet, device: torch.device) -> Head:
        return Head(outputs_of_classes(self.outputs, testset.classes))


def outputs_of(model: Model, card: Card) -> ClassSpace:
    """The entry's classes, or else those of the published head."""
    spec = model.spec
    if spec.uses_published_weights:
        check_head(card, spec.identifier, len(model.classes) if model.classes else None)
    outputs = model.classes or resolve_classes(card.label_space or list(card.label_names))
    if spec.uses_published_weights and len(outputs) != card.outputs:
        raise EffrobError(
            f"The config of {spec.identifier} names {len(outputs):,} labels for "
            f"{card.outputs:,} outputs. List them under `classes`."
        )
    return outputs
