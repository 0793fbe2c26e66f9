"""What the tables and each study are made from, and whether those on disk were."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from effrob import __version__
from effrob.spec import paths
from effrob.spec.files import FileMemo, digest
from effrob.spec.plan import Edition, Pair, Plan
from effrob.store.receipts import read_receipt


def list_inputs(plan: Plan, study: str | None) -> dict[str, Any]:
    """All that shows in a study's outputs, or else in the tables. No path is in it."""
    pairs = plan.pairs_of(study)
    models = {pair.model: plan.models[pair.model] for pair in pairs}
    testsets = {pair.testset: plan.testsets[pair.testset] for pair in pairs}
    inputs = {
        "effrob": __version__,
        "pairs": [(pair.model, pair.testset, pair.fingerprint) for pair in pairs],
        "models": {name: (m.group, m.family, m.order, m.assumptions) for name, m in models.items()},
        "testsets": {name: (t.citation, t.notes, t.holdout) for name, t in testsets.items()},
        "trainsets": {name: (t.digest, t.notes) for name, t in plan.trainsets.items()},
    }
    if study is None:
        return inputs | {"studies": list(plan.studies)}
    return inputs | {"study": (study, plan.studies[study]), "display": plan.display}


def shards_digest(pairs: Iterable[Pair], contents: Mapping[str, str]) -> str:
    """Of their content, as a shard that is recomputed or copied over may differ."""
    return digest([contents.get(pair.shard) for pair in pairs])


def plan_editions(plan: Plan, contents: Mapping[str, str]) -> tuple[Edition, ...]:
    """`contents` has the digest of each finished shard."""
    memo = FileMemo(paths.OUTPUT_DIGESTS)
    editions = []
    for study in (None, *plan.studies):
        edition = Edition(study=study, digest=digest(list_inputs(plan, study))[:20])
        receipt = read_receipt(edition)
        is_current = (
            receipt is not None
            and is_published(edition)
            and receipt.shards == shards_digest(plan.pairs_of(study), contents)
            and receipt.holds(edition.folder, memo)
        )
        editions.append(edition.model_copy(update={"is_current": is_current}))
    memo.save()
    return tuple(editions)


def is_published(edition: Edition) -> bool:
    """Whether its job has run, and no run has withdrawn its outputs since."""
    receipt = read_receipt(edition)
    return (
        receipt is not None
        and receipt.edition == edition.digest
        and edition.input_list.exists()
        and not (edition.folder / paths.OUTDATED_NOTICE).exists()
    )


def removed_studies(plan: Plan) -> list[Path]:
    """The folders of studies that the config no longer has."""
    kept = {edition.folder for edition in plan.editions}
    written = (paths.RESULTS / "studies").glob("*/warnings.txt")
    return sorted({file.parent for file in written} - kept)
