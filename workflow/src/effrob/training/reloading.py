"""A trained model, as evaluation needs it."""

from dataclasses import dataclass
from pathlib import Path

from safetensors.numpy import load_file

from effrob.data.images import read_labels
from effrob.inference.checkpoints import load_fully, read_checkpoint
from effrob.inference.classifier import Classifier
from effrob.inference.load import load_backbone, load_classifier
from effrob.inference.supervised import Supervised
from effrob.models.pairing import outputs_of_classes
from effrob.spec import paths
from effrob.spec.errors import EffrobError
from effrob.spec.models import Model
from effrob.spec.provenance import Weights
from effrob.spec.testsets import TestSet
from effrob.store.features import Features
from effrob.store.rankings import Rankings
from effrob.store.trained import Trained, finished
from effrob.training.backbones import download_of

_ROWS_AT_ONCE = 4096


def load_trained(model: Model) -> Classifier:
    """A whole network: any but a probe."""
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
    load_fully(network, read_checkpoint(file).state_for(network), file)
    return Supervised(network.eval(), backbone.preprocessing, weights, outputs)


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
