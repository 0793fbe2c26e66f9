"""A frozen backbone's features, from the cache where it has them. Probes share them."""

from collections.abc import Callable
from pathlib import Path

import torch

from effrob.data.feed import Rows
from effrob.data.images import image_order
from effrob.inference.classifier import Head
from effrob.inference.evaluate import Scoring, forward_of, score_set
from effrob.inference.forward import Forward, Outputs
from effrob.inference.load import load_backbone
from effrob.inference.memory import release
from effrob.inference.scorer import Scorer
from effrob.spec import paths
from effrob.spec.errors import EffrobError
from effrob.spec.models import Model
from effrob.spec.plan import precision_of
from effrob.spec.resources import InferenceSpec
from effrob.spec.testsets import TestSet
from effrob.store.features import Extractor, Features, feature_writer, features_path, read_features


class FeatureSource:
    """Loads a backbone only when a set's features are missing, and keeps the last one."""

    def __init__(self, inference: InferenceSpec, device: torch.device, threads: int) -> None:
        self._inference = inference
        self._device = device
        self._threads = threads
        self._read: dict[tuple[Path, Path], Features] = {}
        self._loaded: dict[tuple[str, str], tuple[Forward, Extractor]] = {}

    def features(self, model: Model, images: TestSet, on_images: Callable[[int], None]) -> Features:
        assert model.training
        key = model.training.backbone, precision_of(model, self._inference)
        path = features_path(*key, images.images)
        if (path, images.index) not in self._read:
            record_of_row = image_order(images).argsort()
            if (features := read_features(path, record_of_row)) is None:
                forward, extractor = self._loaded.get(key) or self._load(key, model)
                with feature_writer(path, extractor) as write:

                    def collect(rows: Rows, values: Outputs) -> None:
                        write(record_of_row[rows], values)
                        on_images(len(rows))

                    scoring = Scoring(forward, Scorer(Head([[]]), self._device), collect)
                    score_set(images, [scoring], paths.PIXELS, self._threads)
                if (features := read_features(path, record_of_row)) is None:
                    raise EffrobError(f"{path} was damaged as it was written. Check the disk.")
            self._read[path, images.index] = features
        return self._read[path, images.index]

    def _load(self, key: tuple[str, str], model: Model) -> tuple[Forward, Extractor]:
        self._loaded.clear()
        release(self._device)
        backbone = load_backbone(model, download_of(model), pretrained=True)
        assert backbone.weights
        extractor = Extractor(weights=backbone.weights, preprocessing=backbone.preprocessing)
        self._loaded[key] = forward_of(backbone, model, self._inference, self._device), extractor
        return self._loaded[key]


def download_of(model: Model) -> Path | None:
    return paths.download_record(model.download) if model.download else None
