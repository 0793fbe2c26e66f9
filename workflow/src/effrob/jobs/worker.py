"""From a planned pair to its shard. Importing this imports torch."""

from functools import cache
from importlib.metadata import version
from pathlib import Path

from effrob.inference.classifier import Classifier
from effrob.inference.device import choose_device, describe
from effrob.inference.evaluate import Evaluator, OnImages
from effrob.inference.load import load_classifier
from effrob.inference.memory import needing_memory, release
from effrob.models.downloads import is_fetched
from effrob.models.library import library_of
from effrob.planning import steps
from effrob.spec import paths
from effrob.spec.errors import EffrobError
from effrob.spec.models import Model
from effrob.spec.plan import Pair, Plan, precision_of
from effrob.spec.preprocessing import Preprocessing
from effrob.spec.provenance import PairProvenance, Weights
from effrob.store.rankings import Rankings
from effrob.store.shards import write_shard
from effrob.training.backbones import FeatureSource
from effrob.training.reloading import Probe, load_trained

LIBRARIES = ("effrob", "torch", "torchvision", "timm", "open_clip_torch", "pillow")

_Ranked = tuple[Rankings, Weights, Preprocessing, tuple[str, ...]]
"""With what they were made from. The last are the prompts."""


class Worker:
    """Keeps the last model loaded, for its next test set."""

    def __init__(self, plan: Plan, threads: int, gpu: bool) -> None:
        self._plan = plan
        self._threads = threads
        self._device = choose_device(gpu, plan.inference.allow_cpu)
        self._loaded: dict[str, tuple[Classifier, Evaluator]] = {}
        self._features = FeatureSource(plan.inference, self._device, threads)
        self.device_name = describe(self._device)

    def evaluate(self, pair: Pair, on_images: OnImages | None = None) -> None:
        """`on_images` is called with the size of each batch that is done."""
        plan = self._plan
        model, testset = plan.models[pair.model], plan.testsets[pair.testset]
        rank = self._by_probe if steps.is_probe(model) else self._by_network
        rankings, weights, preprocessing, prompts = rank(model, pair, on_images)
        with rankings:
            info = write_shard(
                Path(pair.shard),
                rankings,
                model=pair.model,
                testset=pair.testset,
                classes=tuple(image_class.name for image_class in testset.classes),
                provenance=PairProvenance(
                    weights=weights,
                    preprocessing=preprocessing,
                    prompts=prompts,
                    wording_checked=bool(prompts) and model.wording is None,
                    precision=precision_of(model, plan.inference),
                    device=self.device_name,
                    data_digest=testset.digest,
                    libraries=_library_versions(library_of(model.spec).distribution),
                    missing_classes=rankings.missing_classes,
                ),
            )
        print(f"{info.correct:,} of {info.n:,} correct. Wrote {pair.shard}")

    def _by_network(self, model: Model, pair: Pair, on_images: OnImages | None) -> _Ranked:
        testset = self._plan.testsets[pair.testset]
        if pair.model not in self._loaded:
            if self._loaded:
                self._loaded.clear()
                release(self._device)
            self._loaded[pair.model] = self._load(model)
        classifier, evaluator = self._loaded[pair.model]
        with needing_memory("for the model's head"):
            head = classifier.head(testset, self._device)
        title, scratch = f"{pair.model} on {pair.testset}", Path(pair.shard).parent
        rankings = evaluator.run(testset, head, title, scratch, on_images)
        return rankings, classifier.weights, classifier.preprocessing, head.prompts

    def _by_probe(self, model: Model, pair: Pair, on_images: OnImages | None) -> _Ranked:
        probe, testset = Probe.of(model), self._plan.testsets[pair.testset]
        features = self._features.features(model, pair.testset, testset, on_images)
        rankings = probe.rank(features, testset, Path(pair.shard).parent)
        return rankings, probe.weights, features.extractor.preprocessing, ()

    def _load(self, model: Model) -> tuple[Classifier, Evaluator]:
        inference = self._plan.inference
        record = paths.download_record(model.download) if model.download else None
        if record and not is_fetched(record):
            raise EffrobError(
                f"the weights of {model.name} are not in the hub cache. Read "
                f"{steps.log('fetch', record.stem)}, and keep HF_HOME on a disk that jobs can see."
            )
        if model.training:
            classifier = load_trained(model)
        else:
            classifier = load_classifier(model, record, paths.TEXT_FEATURES)
        return classifier, Evaluator(
            classifier,
            self._device,
            precision=precision_of(model, inference),
            batch_size=model.spec.batch_size or inference.batch_size,
            threads=self._threads,
            compile=inference.compile,
            pixel_cache=paths.PIXELS,
        )


@cache
def _library_versions(own: str) -> dict[str, str]:
    return {name: version(name) for name in (*LIBRARIES, own) if name}
