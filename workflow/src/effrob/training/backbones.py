"""A frozen backbone's features, from the cache where it has them. Probes share them."""

from collections.abc import Callable
from pathlib import Path

import torch

from effrob.data.feed import Rows
from effrob.data.images import image_order
from effrob.inference.evaluate import Outputs, Scoring, forward_of, score_set
from effrob.inference.forward import Forward
from effrob.inference.load import load_backbone
from effrob.inference.memory import release
from effrob.spec import paths
from effrob.spec.errors import EffrobError
from effrob.spec.models import Model
from effrob.spec.plan import precision_of
from effrob.spec.resources import InferenceSpec
from effrob.spec.testsets import TestSet
from effrob.store.features import (
    Extractor,
    Features,
    features_path,
    read_features,
    writing_features,
)


class FeatureSource:
    """Loads a backbone only when a set's features are missing, and keeps the last one."""

    def __init__(self, inference: InferenceSpec, device: torch.device, threads: int) -> None:
        self._inference = inference
        self._device = device
        self._threads = threads
        self._read: dict[tuple[Path, Path], Features] = {}
        self._loaded: dict[tuple[str, str], tuple[Forward, Extractor]] = {}

    def features(
        self,
        model: Model,
        name: str,
        images: TestSet,
        on_images: Callable[[int], None] | None = None,
    ) -> Features:
        assert model.training
        key = model.training.backbone, precision_of(model, self._inference)
        path = features_path(*key, images.images)
        if (path, images.index) not in self._read:
            record_of_row = image_order(images).argsort()
            if (features := read_features(path, record_of_row)) is None:
                print(f"Computing the features of {name}.", flush=True)
                if key not in self._loaded:
                    self._loaded.clear()
                    release(self._device)
                    self._loaded[key] = self._load(model)
                forward, extractor = self._loaded[key]
                with writing_features(path, extractor) as write:

                    def collect(rows: Rows, values: Outputs) -> None:
                        write(record_of_row[rows], values)
                        if on_images:
                            on_images(len(rows))

                    scoring = Scoring(forward, _as_returned, collect)
                    score_set(images, [scoring], paths.PIXELS, self._threads)
                if (features := read_features(path, record_of_row)) is None:
                    raise EffrobError(f"{path} was damaged as it was written. Check the disk.")
            self._read[path, images.index] = features
        return self._read[path, images.index]

    def _load(self, model: Model) -> tuple[Forward, Extractor]:
        backbone = load_backbone(model, download_of(model), pretrained=True)
        assert backbone.weights
        forward = forward_of(backbone, model, self._inference, self._device, self._threads)
        return forward, Extractor(weights=backbone.weights, preprocessing=backbone.preprocessing)


def _as_returned(outputs: object, n_images: int) -> torch.Tensor:
    if not isinstance(outputs, torch.Tensor) or outputs.ndim != 2 or len(outputs) != n_images:
        raise EffrobError("The network must return a tensor with one row for each image.")
    return outputs


def download_of(model: Model) -> Path | None:
    return paths.download_record(model.download) if model.download else None
