"""The job that turns files of predictions into shards. One bad file does not stop the others."""

import sys
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from effrob import __version__
from effrob.models.predictions_library import file_of
from effrob.planning import steps
from effrob.planning.imported import imported_fingerprint
from effrob.predictions.importing import Truth, rank_model
from effrob.spec.errors import EffrobError
from effrob.spec.files import file_digest
from effrob.spec.plan import Pair, Plan
from effrob.spec.provenance import PairProvenance, Weights
from effrob.store.rankings import Rankings
from effrob.store.shards import write_shard
from effrob.store.task_status import Tracker

DEVICE = "imported"


def import_pack(plan: Plan, number: int) -> None:
    pairs = steps.import_packs(plan)[number]
    _import_all(plan, pairs, steps.log("import", str(number)))


def import_pair(plan: Plan, pair: Pair) -> None:
    _import_all(plan, [pair], steps.pair_log(pair))


def _import_all(plan: Plan, pairs: Sequence[Pair], log: Path) -> None:
    truth = lru_cache(1)(lambda name: Truth.of(plan.testsets[name]))
    failed = 0
    for pair in sorted(pairs, key=lambda pair: pair.testset):
        try:
            with Tracker(pair.fingerprint, plan.run, log) as tracker:
                _import(plan, pair, truth(pair.testset), tracker)
        except (EffrobError, OSError) as error:
            print(f"{pair.model} on {pair.testset}: {error}", file=sys.stderr)
            failed += 1
    if failed:
        raise EffrobError(
            f"{failed} of {len(pairs)} files of predictions could not be imported. Correct "
            "the errors above and run again. The other files are imported already."
        )


def _import(plan: Plan, pair: Pair, truth: Truth, tracker: Tracker) -> None:
    model, testset = plan.models[pair.model], plan.testsets[pair.testset]
    file, shard = file_of(model.spec, pair.testset), Path(pair.shard)
    with Rankings(truth.ids, truth.labels, shard.parent) as rankings:
        outcome = rank_model(model, pair.testset, truth, rankings.add_ranked)
        content = file_digest(file)
        if imported_fingerprint(model, pair.testset, testset, content) != pair.fingerprint:
            raise EffrobError(
                f"{file} or its `classes` changed during the run. Run again to import it."
            )
        info = write_shard(
            shard,
            rankings,
            model=pair.model,
            testset=pair.testset,
            classes=tuple(image_class.name for image_class in testset.classes),
            provenance=PairProvenance(
                weights=Weights(source=f"predictions in {file.name}", digest=content),
                preprocessing=None,
                precision=None,
                device=DEVICE,
                data_digest=testset.digest,
                libraries={"effrob": __version__},
                missing_classes=outcome.missing_classes,
                imported=outcome.imported,
            ),
        )
    tracker.advance(info.n, DEVICE)
    print(f"Imported {file}: {info.correct:,} of {info.n:,} correct. Wrote {shard}", flush=True)
