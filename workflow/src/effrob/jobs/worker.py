"""From planned pairs to their shards. Importing this imports torch."""

import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from effrob.data.feed import Rows
from effrob.data.images import read_labels
from effrob.inference.classifier import Classifier
from effrob.inference.device import choose_device, describe
from effrob.inference.evaluate import Outputs, Scoring, forward_of, score_set
from effrob.inference.forward import Forward
from effrob.inference.load import load_classifier
from effrob.inference.memory import needing_memory, release, room_for_weights, weight_bytes
from effrob.inference.scorer import Scorer
from effrob.models.downloads import is_fetched
from effrob.models.library import library_of
from effrob.planning import steps
from effrob.spec import paths
from effrob.spec.errors import EffrobError, some
from effrob.spec.models import Model
from effrob.spec.plan import Pair, Plan, precision_of
from effrob.spec.pool import in_threads
from effrob.spec.preprocessing import Preprocessing
from effrob.spec.provenance import PairProvenance, Weights
from effrob.store.rankings import Rankings
from effrob.store.shards import write_shard
from effrob.store.task_status import Tracker, reason_of
from effrob.training.backbones import FeatureSource
from effrob.training.reloading import Probe, load_trained

LIBRARIES = ("effrob", "torch", "torchvision", "timm", "open_clip_torch", "pillow")


class _Ranked(NamedTuple):
    pair: Pair
    rankings: Rankings
    weights: Weights
    preprocessing: Preprocessing
    prompts: tuple[str, ...] = ()


class Worker:
    """Keeps the last models loaded, for their next test sets."""

    def __init__(self, plan: Plan, threads: int, gpu: bool) -> None:
        self._plan = plan
        self._threads = threads
        self._device = choose_device(gpu, plan.inference.allow_cpu)
        self._loaded: dict[str, tuple[Classifier, Forward]] = {}
        self._features = FeatureSource(plan.inference, self._device, threads)
        self._failed: set[Pair] = set()
        self._is_alone = True

    def evaluate(self, trackers: Mapping[Pair, Tracker]) -> set[Pair]:
        """Write these pairs' shards. Returns those that failed; a lone pair's error is raised."""
        self._failed, self._is_alone = set(), len(trackers) == 1
        for tracker in trackers.values():
            tracker.advance(0, describe(self._device))

        def write(ranked: _Ranked) -> None:
            with self._failing([ranked.pair]), ranked.rankings:
                if ranked.pair not in self._failed:
                    self._write(ranked)
                    trackers[ranked.pair].finish()

        # One pass's shards are written while the next pass runs.
        n_models = len({pair.model for pair in trackers})
        list(in_threads(write, self._ranked(trackers), 1, ahead=n_models))
        return self._failed

    def _ranked(self, trackers: Mapping[Pair, Tracker]) -> Iterator[_Ranked]:
        probes = [pair for pair in trackers if steps.is_probe(self._plan.models[pair.model])]
        for pair in probes:
            with self._failing([pair]):
                yield self._by_probe(pair, trackers[pair].advance)
        for pairs in self._passes([pair for pair in trackers if pair not in probes]):
            with self._failing(pairs):
                yield from self._by_pass({pair: trackers[pair] for pair in pairs})

    def _passes(self, pairs: Sequence[Pair]) -> Iterator[list[Pair]]:
        """Each pass's pairs, with their models loaded: as many at a time as memory holds."""
        passes: dict[object, list[Pair]] = defaultdict(list)
        for name in dict.fromkeys(pair.model for pair in pairs):
            model, own = self._plan.models[name], [pair for pair in pairs if pair.model == name]
            if self._loaded and name not in self._loaded and not (passes and self._has_room(model)):
                yield from passes.values()
                passes.clear()
                self._loaded.clear()
                release(self._device)
            with self._failing(own):
                self._loaded[name] = self._loaded.get(name) or self._load(model)
                for pair in own:
                    passes[pair.testset, self._loaded[name][1].geometry].append(pair)
        yield from passes.values()

    def _has_room(self, model: Model) -> bool:
        mem_mb = self._plan.resources.for_inference(model.spec.resources, 1).mem_mb or 0
        taken = sum(weight_bytes(classifier) for classifier, _ in self._loaded.values())
        return taken < room_for_weights(self._device, mem_mb, self._threads)

    def _by_pass(self, trackers: Mapping[Pair, Tracker]) -> list[_Ranked]:
        testset = self._plan.testsets[next(iter(trackers)).testset]
        ids, labels = read_labels(testset)
        ranked, scorings = [], []

        def collect(rankings: Rankings, tracker: Tracker, rows: Rows, outputs: Outputs) -> None:
            rankings.add(rows, outputs)
            tracker.advance(len(rows))

        for pair, tracker in trackers.items():
            classifier, forward = self._loaded[pair.model]
            with self._failing([pair]), needing_memory("for the model's head"):
                head = classifier.head(testset, self._device)
                scorer = Scorer(head, self._device)
                rankings = Rankings(ids, labels, Path(pair.shard).parent, head.outputs_of_class)
                made_from = classifier.weights, classifier.preprocessing, head.prompts
                ranked.append(_Ranked(pair, rankings, *made_from))
                fail = partial(self._fail, [pair])
                scorings.append(Scoring(forward, scorer, partial(collect, rankings, tracker), fail))
        if scorings:
            start = time.perf_counter()
            score_set(testset, scorings, paths.PIXELS, self._threads)
            rate = len(ids) / (time.perf_counter() - start)
            for each in ranked:
                _log(each.pair, f"{rate:.1f} images/s. Models in this pass: {len(ranked)}.")
        return ranked

    def _by_probe(self, pair: Pair, on_images: Callable[[int], None]) -> _Ranked:
        model, testset = self._plan.models[pair.model], self._plan.testsets[pair.testset]
        probe = Probe.of(model)
        features = self._features.features(model, pair.testset, testset, on_images)
        rankings = probe.rank(features, testset, Path(pair.shard).parent)
        return _Ranked(pair, rankings, probe.weights, features.extractor.preprocessing)

    def _load(self, model: Model) -> tuple[Classifier, Forward]:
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
        inference = self._plan.inference
        return classifier, forward_of(classifier, model, inference, self._device, self._threads)

    def _write(self, ranked: _Ranked) -> None:
        plan, pair = self._plan, ranked.pair
        model, testset = plan.models[pair.model], plan.testsets[pair.testset]
        info = write_shard(
            Path(pair.shard),
            ranked.rankings,
            model=pair.model,
            testset=pair.testset,
            classes=tuple(image_class.name for image_class in testset.classes),
            provenance=PairProvenance(
                weights=ranked.weights,
                preprocessing=ranked.preprocessing,
                prompts=ranked.prompts,
                wording_checked=bool(ranked.prompts) and model.wording is None,
                precision=precision_of(model, plan.inference),
                device=describe(self._device),
                data_digest=testset.digest,
                libraries=_library_versions(library_of(model.spec).distribution),
                missing_classes=ranked.rankings.missing_classes,
            ),
        )
        _log(pair, f"{info.correct:,} of {info.n:,} correct. Wrote {pair.shard}")

    @contextmanager
    def _failing(self, pairs: Sequence[Pair]) -> Iterator[None]:
        """An error in the block fails these pairs alone."""
        try:
            yield
        except Exception as error:
            self._fail(pairs, error)

    def _fail(self, pairs: Sequence[Pair], error: Exception) -> None:
        if self._is_alone:
            raise error
        self._failed.update(pairs)
        names = some(f"{pair.model} on {pair.testset}" for pair in pairs)
        print(f"{names}: {reason_of(error)}", file=sys.stderr)


def _log(pair: Pair, line: str) -> None:
    with steps.pair_log(pair).open("a") as file:
        print(line, file=file)


@cache
def _library_versions(own: str) -> dict[str, str]:
    return {name: version(name) for name in (*LIBRARIES, own) if name}
