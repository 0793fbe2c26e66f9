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
from effrob.planning import steps
from effrob.spec import paths
from effrob.spec.errors import EffrobError
from effrob.spec.models import Model
from effrob.spec.plan import Pair, Plan, precision_of
from effrob.spec.provenance import PairProvenance
from effrob.store.shards import write_shard

LIBRARIES = ("effrob", "torch", "torchvision", "timm", "open_clip_torch", "pillow")


class Worker:
    """Keeps the last model loaded, for its next test set."""

    def __init__(self, plan: Plan, threads: int, gpu: bool) -> None:
        self._plan = plan
        self._threads = threads
        self._device = choose_device(gpu, plan.inference.allow_cpu)
        self._loaded: dict[str, tuple[Classifier, Evaluator]] = {}
        self.device_name = describe(self._device)

    def evaluate(self, pair: Pair, on_images: OnImages | None = None) -> None:
        """`on_images` is called with the size of each batch that is done."""
        plan = self._plan
        model, testset = plan.models[pair.model], plan.testsets[pair.testset]
        if pair.model not in self._loaded:
            if self._loaded:
                self._loaded.clear()
                release(self._device)
            self._loaded[pair.model] = self._load(model)
        classifier, evaluator = self._loaded[pair.model]
        path, title = Path(pair.shard), f"{pair.model} on {pair.testset}"
        with needing_memory("for the model's head"):
            head = classifier.head(testset, self._device)
        with evaluator.run(testset, head, title, path.parent, on_images) as rankings:
            info = write_shard(
                path,
                rankings,
                model=pair.model,
                testset=pair.testset,
                classes=tuple(image_class.name for image_class in testset.classes),
                provenance=PairProvenance(
                    weights=classifier.weights,
                    preprocessing=classifier.preprocessing,
                    prompts=head.prompts,
                    precision=precision_of(model, plan.inference),
                    device=self.device_name,
                    data_digest=testset.digest,
                    libraries=_library_versions(),
                    missing_classes=rankings.missing_classes,
                ),
            )
        print(f"{info.correct:,} of {info.n:,} correct. Wrote {pair.shard}")

    def _load(self, model: Model) -> tuple[Classifier, Evaluator]:
        inference = self._plan.inference
        record = paths.download_record(model.download) if model.download else None
        if record and not is_fetched(record):
            raise EffrobError(
                f"the weights of {model.name} are not in the hub cache. Read "
                f"{steps.log('fetch', record.stem)}, and keep HF_HOME on a disk that jobs can see."
            )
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
def _library_versions() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES}
