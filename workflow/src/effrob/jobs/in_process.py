"""`api.evaluate`: a caller's network on the project's test sets. Importing this imports torch."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from tqdm import tqdm

from effrob.analysis.saved import SavedFit
from effrob.analysis.scored import Scored
from effrob.data.class_spaces import resolve_classes
from effrob.data.feed import Rows, build_caches
from effrob.data.images import read_labels
from effrob.inference.borrowed import borrowing
from effrob.inference.classifier import Head
from effrob.inference.evaluate import Scoring, score_set
from effrob.inference.forward import Forward, Outputs
from effrob.inference.scorer import Scorer
from effrob.jobs.scores import View, hits_under
from effrob.models.cards import Card, preprocessing
from effrob.models.pairing import outputs_of_classes
from effrob.planning.common_classes import DROPPED, common_classes
from effrob.planning.image_sets import ImageSets
from effrob.planning.pixel_caches import can_add
from effrob.spec import paths
from effrob.spec.config import Config
from effrob.spec.errors import EffrobError, nearest
from effrob.spec.files import FileMemo
from effrob.spec.models import ModelSpec
from effrob.spec.pool import usable_cores
from effrob.spec.provenance import PairProvenance, Weights
from effrob.spec.testsets import TestSet
from effrob.store.rankings import Rankings
from effrob.store.shards import read_parts, write_shard


def accuracy_rows(
    network: object, spec: ModelSpec, config: Config, names: Sequence[str], saved: SavedFit | None
) -> Iterator[dict[str, object]]:
    """A row for each set on its own classes, or with `saved`, for each set of each comparison."""
    id_sets: list[str] = []
    shifts: list[str] = []
    if saved:
        id_sets, shifts = saved.id, [ood for ood in saved.comparisons if ood in names or not names]
        for name in names:
            if name not in (known := [*saved.id, *saved.comparisons]):
                raise EffrobError(f"The saved fit has no test set '{name}'. {nearest(name, known)}")
        if not shifts:
            raise EffrobError("Name one of the saved fit's OOD sets too, or no test set at all.")
        names = [*id_sets, *shifts]
    testsets = _indexed(config, names or list(config.testsets))
    views: dict[str, dict[str, View]] = {name: {} for name in testsets}
    for ood in shifts:
        compared = {name: testsets[name] for name in (*id_sets, ood)}
        for name, view in common_classes(compared).views.items():
            views[name][ood] = view
    outputs = resolve_classes(spec.classes or [])
    heads = {name: Head(outputs_of_classes(outputs, t.classes)) for name, t in testsets.items()}
    by_class = saved is not None and saved.metric == "mean_per_class"
    inference, inputs = config.inference, preprocessing(Card(), spec)
    precision, batch_size = spec.precision or inference.precision, spec.batch_size
    with (
        borrowing(network, inputs, precision, batch_size or inference.batch_size) as forward,
        tempfile.TemporaryDirectory() as scratch,
    ):
        shard = Path(scratch, f"scores.{'0' * 20}.parquet")
        for name, testset in testsets.items():
            _write(shard, forward, heads[name], len(outputs), name, testset, config)
            for ood, view in (views[name] or {"": tuple(range(len(testset.classes)))}).items():
                scored = _scored(shard, testset, view, by_class)
                renamed = saved.comparisons[ood].id_columns if saved else {}
                yield ({"ood": ood} if saved else {}) | {
                    "testset": renamed.get(name, name),
                    "n": scored.n,
                    "correct": scored.correct[0],
                    "top1": scored.accuracy[0],
                    "metric": "mean_per_class" if by_class else "top1",
                    "n_classes": scored.n_classes,
                    "testset_digest": testset.digest,
                }


def _indexed(config: Config, names: Sequence[str]) -> Mapping[str, TestSet]:
    for name in names:
        if name not in config.testsets:
            raise EffrobError(
                f"The config has no test set '{name}'. {nearest(name, config.testsets)}"
            )
    sets = ImageSets(config, memo := FileMemo(paths.FILE_DIGESTS))
    testsets = {name: sets.testset(name) for name in names}
    memo.save()
    for name, testset in testsets.items():
        if not testset.counts:
            raise EffrobError(f"{name} has yet to be labelled from its captions. Run `effrob run`.")
    return testsets


def _write(
    shard: Path,
    forward: Forward,
    head: Head,
    width: int,
    name: str,
    testset: TestSet,
    config: Config,
) -> None:
    threads = config.resources.threads or usable_cores()
    if can_add(testset, forward.geometry, config):
        with suppress(OSError):  # the images are then decoded as they are scored
            build_caches(testset, [forward.geometry], paths.PIXELS, threads)
    with (
        Rankings(*read_labels(testset), shard.parent, head.outputs_of_class) as rankings,
        tqdm(desc=name, total=len(rankings.ids), unit="image", leave=False, disable=None) as bar,
    ):

        def collect(rows: Rows, outputs: Outputs) -> None:
            rankings.add(rows, outputs)
            bar.update(len(rows))

        scoring = Scoring(forward, Scorer(head, forward.device, width), collect)
        score_set(testset, [scoring], paths.PIXELS, threads)
        provenance = PairProvenance(
            weights=Weights(source="", digest=""),
            preprocessing=None,
            precision=forward.precision,
            device=forward.device.type,
            data_digest=testset.digest,
            libraries={},
            missing_classes=rankings.missing_classes,
        )
        classes = tuple(one.name for one in testset.classes)
        write_shard(shard, rankings, model="", testset=name, classes=classes, provenance=provenance)


def _scored(shard: Path, testset: TestSet, view: View, by_class: bool) -> Scored:
    hits = np.concatenate([hits_under(part, view) for part in read_parts(shard)])
    labels = np.array(view, np.int32)[read_labels(testset)[1]]
    return Scored(
        models=("",),
        n=len(hits),
        n_classes=max(view) + 1,
        hits=np.packbits(hits)[None],
        labels=labels[labels != DROPPED] if by_class else None,
    )
