"""`api.evaluate`: a caller's network on the project's test sets. Importing this imports torch."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from tqdm import tqdm

from effrob.analysis.saved import SavedFit
from effrob.data.class_spaces import resolve_classes
from effrob.data.feed import Rows, build_caches
from effrob.data.images import read_labels
from effrob.inference.borrowed import borrowing
from effrob.inference.classifier import Head
from effrob.inference.evaluate import Scoring, score_set
from effrob.inference.forward import Forward, Outputs
from effrob.inference.scorer import Scorer
from effrob.jobs.outcomes import Outcomes
from effrob.jobs.scores import score_pairs
from effrob.jobs.top_k import RightClasses
from effrob.models.cards import Card, preprocessing
from effrob.models.pairing import outputs_of_classes
from effrob.planning.common_classes import CommonClasses, common_classes
from effrob.planning.image_sets import ImageSets
from effrob.planning.pixel_caches import can_add
from effrob.spec import paths
from effrob.spec.config import Config
from effrob.spec.errors import EffrobError, nearest
from effrob.spec.files import FileMemo
from effrob.spec.models import ModelSpec
from effrob.spec.plan import Pair
from effrob.spec.pool import usable_cores
from effrob.spec.provenance import PairProvenance, Weights
from effrob.spec.testsets import TestSet
from effrob.store.rankings import Rankings
from effrob.store.shards import write_shard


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
    suites, sources = config.suites(), config.scored_from()
    names = names or [*config.testsets, *suites]

    def members(*named: str) -> list[str]:
        return list(dict.fromkeys(one for name in named for one in suites.get(name, [name])))

    tested = members(*names)
    evaluated = list(dict.fromkeys(sources.get(name, name) for name in tested))
    testsets = _indexed(config, [*tested, *evaluated])
    compared = [[*id_sets, ood] for ood in shifts] or [[name] for name in names]
    classes = [_classes({t: testsets[t] for t in members(*sets)}, bool(saved)) for sets in compared]
    views = {t: sorted({c.views[t] for c in classes if t in c.views}) for t in tested}
    outputs = resolve_classes(spec.classes or [])
    heads = {t: Head(outputs_of_classes(outputs, testsets[t].classes)) for t in evaluated}
    metric, scores = saved.metric if saved else "top1", {}
    inference, inputs = config.inference, preprocessing(Card(), spec)
    precision, batch_size = spec.precision or inference.precision, spec.batch_size
    with (
        borrowing(network, inputs, precision, batch_size or inference.batch_size) as forward,
        tempfile.TemporaryDirectory() as scratch,
    ):
        shard = Path(scratch, f"scores.{'0' * 20}.parquet")
        for number, source in enumerate(evaluated):
            _write(shard, forward, heads[source], len(outputs), source, testsets[source], config)
            for name in (name for name in tested if sources.get(name, name) == source):
                right = RightClasses(testsets[name], testsets[source]) if name != source else None
                pair = Pair("the model", source, str(number), str(shard), done=True)
                found = score_pairs([pair], views[name], Path(scratch, "scores"), right, metric)
                scores["", name] = found[0]
    outcomes = Outcomes([""], {t: testsets[t] for t in tested}, suites, views, scores, metric)
    for sets, common in zip(compared, classes, strict=True):
        renamed = saved.comparisons[sets[-1]].id_columns if saved else {}
        for name in sets:
            scored = outcomes.scored(name, common)
            yield ({"ood": sets[-1]} if saved else {}) | {
                "testset": renamed.get(name, name),
                "n": scored.n_photos,
                "correct": scored.correct[0] if scored.n == scored.n_photos else None,
                "top1": scored.accuracy[0],
                "metric": metric,
                "n_classes": scored.n_classes,
                "testset_digest": scored.digest,
            }


def _classes(testsets: Mapping[str, TestSet], in_common: bool) -> CommonClasses:
    if in_common:
        return common_classes(testsets)
    views = {name: tuple(range(len(testset.classes))) for name, testset in testsets.items()}
    return CommonClasses(tuple(c.name for c in next(iter(testsets.values())).classes), views)


def _indexed(config: Config, names: Sequence[str]) -> Mapping[str, TestSet]:
    for name in names:
        if name not in config.testsets:
            raise EffrobError(
                f"The config has no test set '{name}'. {nearest(name, config.testset_names())}"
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
