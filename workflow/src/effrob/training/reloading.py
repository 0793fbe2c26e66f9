"""A trained model, as evaluation needs it."""

from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.numpy import load_file
from safetensors.torch import load_file as load_state

from effrob.data.images import read_labels
from effrob.inference.checkpoints import load_fully, read_checkpoint
from effrob.inference.classifier import Classifier
from effrob.inference.factory_adapter import SAVE_EVERY_TENSOR
from effrob.inference.fixed_inputs import are_close, fixed_outputs
from effrob.inference.load import load_backbone, load_classifier
from effrob.inference.supervised import Supervised
from effrob.models.pairing import outputs_of_classes
from effrob.spec import paths
from effrob.spec.errors import EffrobError
from effrob.spec.models import Model
from effrob.spec.preprocessing import Preprocessing
from effrob.spec.provenance import Weights
from effrob.spec.testsets import TestSet
from effrob.store.features import Features
from effrob.store.rankings import Rankings
from effrob.store.trained import Trained, finished
from effrob.training.backbones import download_of

_ROWS_AT_ONCE = 4096
_REFERENCE_CLASSES = 32
_TOLERANCE = 0.01
"""A share of the largest score. Another processor's rounding differs by far less."""


def load_trained(model: Model) -> Classifier:
    """Load a trained network that is not a probe."""
    training = model.training
    assert training
    trained, file = finished(training)
    weights = _weights(model, trained, file)
    if training.recipe.command:
        spec = model.spec.model_copy(update={"checkpoint": file})
        files = model.files | {str(file): weights.digest}
        model = model.model_copy(update={"spec": spec, "files": files})
        return load_classifier(model, download_of(model), paths.TEXT_FEATURES)
    backbone, outputs = load_backbone(model, download_of(model), pretrained=False), model.classes
    assert outputs
    if backbone.preprocessing != trained.preprocessing:
        raise EffrobError(
            f"The library's preprocessing for {model.spec.identifier} has changed since this model "
            f"was trained. Go back to that version, or delete {training.folder}."
        )
    network = backbone.with_head(len(outputs))
    state = load_state(file)
    if state.keys() != network.state_dict().keys():  # as release 0.2.0 saved a DataParallel
        state = read_checkpoint(file).state_for(network)
    load_fully(network, state, file)
    if trained.reference_scores and not are_close(
        torch.tensor(trained.reference_scores),
        reference_scores(network.eval(), backbone.preprocessing),
        _TOLERANCE,
    ):
        remedy = SAVE_EVERY_TENSOR if model.spec.factory else "Use the library's earlier version."
        raise EffrobError(
            f"With the weights in {file}, the network gives other scores than at the end of its "
            f"training. A part of it was not saved, or its code has changed. {remedy}"
        )
    return Supervised(network.eval(), backbone.preprocessing, weights, outputs)


def reference_scores(network: torch.nn.Module, inputs: Preprocessing) -> torch.Tensor:
    """Scores for fixed inputs, on the CPU, to compare before saving and after loading."""
    return (
        fixed_outputs(network, inputs.geometry)[:, :_REFERENCE_CLASSES].float().nan_to_num(0, 0, 0)
    )


@dataclass(frozen=True)
class Probe:
    model: Model
    trained: Trained
    file: Path

    @classmethod
    def of(cls, model: Model) -> "Probe":
        assert model.training
        return cls(model, *finished(model.training))

    @property
    def weights(self) -> Weights:
        return _weights(self.model, self.trained, self.file)

    def rank(self, features: Features, testset: TestSet, scratch: Path) -> Rankings:
        """The caller closes the result."""
        features.require(self.trained.backbone)
        head = load_file(self.file)
        outputs = outputs_of_classes(self.model.classes or (), testset.classes)
        rankings = Rankings(*read_labels(testset), scratch, outputs)
        every = range(len(features.records))
        for start in every[::_ROWS_AT_ONCE]:
            rows = every[start : start + _ROWS_AT_ONCE]
            rankings.add(rows, features.of_rows(rows) @ head["weight"].T + head["bias"])
        return rankings


def _weights(model: Model, trained: Trained, file: Path) -> Weights:
    assert model.training
    start = trained.backbone.source if trained.backbone else model.spec.full_name
    portions = (f"{100 * part:g}% of {name}" for name, part in model.training.portions.items())
    return Weights(
        source=f"{start}, {model.training.recipe.method} on {' and '.join(portions)}",
        digest=trained.checkpoints[file.relative_to(model.training.folder).as_posix()],
        revision=trained.backbone.revision if trained.backbone else None,
    )
