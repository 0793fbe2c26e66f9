"""From planned pairs to their shards. Importing this imports torch."""

import operator
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path

from effrob.data.feed import Rows
from effrob.data.images import read_labels
from effrob.inference.classifier import Classifier
from effrob.inference.device import choose_device, configure, describe
from effrob.inference.evaluate import Scoring, forward_of, score_set
from effrob.inference.forward import Forward, Outputs
from effrob.inference.load import load_classifier
from effrob.inference.memory import has_room, needing_memory, release
from effrob.inference.scorer import Scorer
from effrob.models.library import library_of
from effrob.planning import steps
from effrob.spec import paths
from effrob.spec.errors import some
from effrob.spec.models import Model
from effrob.spec.plan import Pair, Plan, precision_of
from effrob.spec.pool import in_threads
from effrob.spec.preprocessing import Preprocessing
from effrob.spec.provenance import PairProvenance, Weights
from effrob.store.rankings import Rankings
from effrob.store.shards import write_shard
from effrob.store.task_status import Tracker, reason_of
from effrob.training.backbones import FeatureSource, download_of
from effrob.training.reloading import Probe, load_trained

LIBRARIES = ("effrob", "torch", "torchvision", "timm", "open_clip_torch", "pillow")

Prompts = tuple[str, ...]
_Write = Callable[[], None]
"""Writes one pair's shard."""


class Worker:
    """Keeps the last models loaded, for their next test sets."""

    def __init__(self, plan: Plan, threads: int, gpu: bool) -> None:
        self._plan, self._threads = plan, threads
        self._device = choose_device(gpu, plan.inference.allow_cpu)
        configure(self._device, threads)
        self._loaded: dict[str, tuple[Classifier, Forward]] = {}
        self._features = FeatureSource(plan.inference, self._device, threads)

    def evaluate(self, trackers: Mapping[Pair, Tracker]) -> set[Pair]:
        """Write these pairs' shards. Returns those that failed; a lone pair's error is raised."""
        self._trackers, self._failed = trackers, set[Pair]()
        for tracker in trackers.values():
            tracker.advance(0, describe(self._device))
        models = [self._plan.models[name] for name in dict.fromkeys(p.model for p in trackers)]
        rank = self._by_probes if steps.is_probe(models[0]) else self._by_networks
        # One pass's shards are written while the next pass runs.
        list(in_threads(operator.call, rank(models), 1, ahead=len(models)))
        return self._failed

    def _by_networks(self, models: Sequence[Model]) -> Iterator[_Write]:
        """As many models at a time as memory holds."""
        passes: dict[object, list[Pair]] = defaultdict(list)
        for model in models:
            own = [pair for pair in self._trackers if pair.model == model.name]
            if self._loaded and not passes and model.name not in self._loaded:
                self._loaded.clear()
                release(self._device)
            with self._failing(own):
                self._loaded[model.name] = self._loaded.get(model.name) or self._load(model)
                for pair in own:
                    passes[pair.testset, self._loaded[model.name][1].geometry].append(pair)
            mem_mb = self._plan.resources.for_inference(model.spec.resources, 1).mem_mb or 0
            loaded = (classifier for classifier, _ in self._loaded.values())
            if model is models[-1] or not has_room(loaded, self._device, mem_mb, self._threads):
                for pairs in passes.values():
                    with self._failing(pairs):
                        yield from self._one_pass(pairs)
                passes.clear()

    def _one_pass(self, pairs: Sequence[Pair]) -> list[_Write]:
        testset = self._plan.testsets[pairs[0].testset]
        ids, labels = read_labels(testset)
        scorings, writes = [], list[_Write]()

        def collect(pair: Pair, rankings: Rankings, rows: Rows, outputs: Outputs) -> None:
            rankings.add(rows, outputs)
            self._trackers[pair].advance(len(rows))

        for pair in pairs:
            classifier, forward = self._loaded[pair.model]
            with self._failing([pair]), needing_memory("for the model's head"):
                head = classifier.head(testset, self._device)
                rankings = Rankings(ids, labels, Path(pair.shard).parent, head.outputs_of_class)
                callbacks = partial(collect, pair, rankings), partial(self._fail, [pair])
                scorings.append(Scoring(forward, Scorer(head, self._device), *callbacks))
                made_from = classifier.weights, classifier.preprocessing, head.prompts
                writes.append(partial(self._write, pair, rankings, *made_from))
        if scorings:
            start = time.perf_counter()
            score_set(testset, scorings, paths.PIXELS, self._threads)
            rate = len(ids) / (time.perf_counter() - start)
            for pair in pairs:
                _log(pair, f"{rate:.1f} images/s. Models in this pass: {len(scorings)}.")
        return writes

    def _by_probes(self, _: Sequence[Model]) -> Iterator[_Write]:
        for pair, tracker in self._trackers.items():
            model, testset = self._plan.models[pair.model], self._plan.testsets[pair.testset]
            probe, features = (
                Probe.of(model),
                self._features.features(model, testset, tracker.advance),
            )
            rankings = probe.rank(features, testset, Path(pair.shard).parent)
            inputs = features.extractor.preprocessing
            yield partial(self._write, pair, rankings, probe.weights, inputs, ())

    def _load(self, model: Model) -> tuple[Classifier, Forward]:
        if model.training:
            classifier = load_trained(model)
        else:
            classifier = load_classifier(model, download_of(model), paths.TEXT_FEATURES)
        return classifier, forward_of(classifier, model, self._plan.inference, self._device)

    def _write(
        self, pair: Pair, ranks: Rankings, weights: Weights, inputs: Preprocessing, prompts: Prompts
    ) -> None:
        model, testset = self._plan.models[pair.model], self._plan.testsets[pair.testset]
        with self._failing([pair]), ranks:
            if pair in self._failed:
                return
            info = write_shard(
                Path(pair.shard),
                ranks,
                model=pair.model,
                testset=pair.testset,
                classes=tuple(image_class.name for image_class in testset.classes),
                provenance=PairProvenance(
                    weights=weights,
                    preprocessing=inputs,
                    prompts=prompts,
                    wording_checked=bool(prompts) and model.wording is None,
                    precision=precision_of(model, self._plan.inference),
                    device=describe(self._device),
                    data_digest=testset.digest,
                    libraries=_library_versions(library_of(model.spec).distribution),
                    missing_classes=ranks.missing_classes,
                ),
            )
            _log(pair, f"{info.correct:,} of {info.n:,} correct. Wrote {pair.shard}")
            self._trackers[pair].finish()

    @contextmanager
    def _failing(self, pairs: Sequence[Pair]) -> Iterator[None]:
        """An error in the block fails these pairs alone."""
        try:
            yield
        except Exception as error:
            self._fail(pairs, error)

    def _fail(self, pairs: Sequence[Pair], error: Exception) -> None:
        if len(self._trackers) == 1:
            raise error
        self._failed.update(pairs)
        print(f"{some(pair.shard for pair in pairs)}: {reason_of(error)}", file=sys.stderr)


def _log(pair: Pair, line: str) -> None:
    with steps.pair_log(pair).open("a") as file:
        print(line, file=file)


@cache
def _library_versions(own: str) -> dict[str, str]:
    return {name: version(name) for name in (*LIBRARIES, own) if name}
