"""From a planned model to a classifier, with no network and only the library that it needs."""

import importlib
from pathlib import Path
from typing import Protocol, cast

from effrob.inference.classifier import Backbone, Classifier
from effrob.inference.weights import as_planned
from effrob.models.downloads import Download, read_download
from effrob.spec.errors import EffrobError, some
from effrob.spec.models import Model


class Adapter(Protocol):
    """The functions of a KEY_adapter.py. A library with a registry also has `registry()`."""

    def classifier(self, model: Model, download: Download, cache: Path) -> Classifier: ...

    def backbone(self, model: Model, download: Download, pretrained: bool) -> Backbone: ...


def load_classifier(model: Model, record: Path | None, cache: Path) -> Classifier:
    """Load a model. `record` is what `fetch` wrote, if anything. Only `cache` is written to."""
    download = _download(model, record)
    with as_planned(model, model.files):
        return _adapter(model).classifier(model, download, cache)


def load_backbone(model: Model, record: Path | None, *, pretrained: bool) -> Backbone:
    """Load a network to train. Without `pretrained`, it has its library's random weights."""
    download = _download(model, record)
    with as_planned(model, model.files):
        return _adapter(model).backbone(model, download, pretrained)


def _adapter(model: Model) -> Adapter:
    return cast(Adapter, importlib.import_module(f"effrob.inference.{model.spec.kind}_adapter"))


def _download(model: Model, record: Path | None) -> Download:
    if model.download is None:
        return Download()
    if record is None or not record.exists():
        raise EffrobError(f"{model.spec.identifier} has not been fetched. Run again.")
    download = read_download(record)
    if missing := download.missing():
        raise EffrobError(
            f"Fetched files are missing or incomplete: {some(missing, 3)}. Set HF_HOME to a "
            "folder that every node can read, and run again."
        )
    return download
