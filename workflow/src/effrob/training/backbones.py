"""A frozen backbone's features, from the cache where it has them. Probes share them."""

from contextlib import closing
from pathlib import Path

import torch

from effrob.data.images import image_order
from effrob.inference.evaluate import Evaluator, OnImages
from effrob.inference.load import load_backbone
from effrob.inference.memory import release
from effrob.spec import paths
from effrob.spec.errors import EffrobError
from effrob.spec.models import Model
from effrob.spec.plan import precision_of
from effrob.spec.resources import InferenceSpec
from effrob.spec.testsets import TestSet
from effrob.store.features import Extractor, Features, features_path, read_features, write_features


class FeatureSource:
    """Loads a backbone only when a set's features are missing, and keeps the last one."""

    def __init__(self, inference: InferenceSpec, device: torch.device, threads: int) -> None:
        self._inference = inference
        self._device = device
        self._threads = threads
        self._read: dict[tuple[Path, Path], Features] = {}
        self._loaded: dict[tuple[str, str], tuple[Evaluator, Extractor]] = {}

    def features(
        self, model: Model, name: str, images: TestSet, on_images: OnImages | None = None
    ) -> Features:
        assert model.training
        key = model.training.backbone, precision_of(model, self._inference)
        path = features_path(*key, images.images)
        if (path, images.index) not in self._read:
            record_of_row = image_order(images).argsort()
            if (features := read_features(path, record_of_row)) is None:
                if key not in self._loaded:
                    self._loaded.clear()
                    release(self._device)
                    self._loaded[key] = self._load(model)
                evaluator, extractor = self._loaded[key]
                with closing(
                    evaluator.outputs(images, f"Features of {name}", on_images)
                ) as batches:
                    records = ((record_of_row[rows].tolist(), values) for rows, values in batches)
                    write_features(path, records, extractor)
                if (features := read_features(path, record_of_row)) is None:
                    raise EffrobError(f"{path} was damaged as it was written. Check the disk.")
            self._read[path, images.index] = features
        return self._read[path, images.index]

    def _load(self, model: Model) -> tuple[Evaluator, Extractor]:
        backbone = load_backbone(model, download_of(model), pretrained=True)
        assert backbone.weights
        evaluator = Evaluator(
            backbone,
            self._device,
            precision=precision_of(model, self._inference),
            batch_size=model.spec.batch_size or self._inference.batch_size,
            threads=self._threads,
            compile=self._inference.compile,
            pixel_cache=paths.PIXELS,
        )
        return evaluator, Extractor(weights=backbone.weights, preprocessing=backbone.preprocessing)


def download_of(model: Model) -> Path | None:
    return paths.download_record(model.download) if model.download else None
