"""What the tables and each study are made from, and whether those on disk are up to date."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from effrob import __version__
from effrob.spec import paths
from effrob.spec.files import FileMemo, digest
from effrob.spec.plan import Outputs, Pair, Plan
from effrob.store.manifest import read_manifest

# Every other field counts, so a new one cannot be forgotten. These depend on the machine or on
# what has already run, or else the pair's fingerprint covers them.
_IGNORED_OF_MODEL: dict[str, Any] = {
    **dict.fromkeys(("classes", "files", "former", "geometry", "origin", "training"), True),
    "spec": {"resources": True, "batch_size": True, "train": {"resources", "pack", "save_every"}},
}
_IGNORED_OF_SET: dict[str, Any] = dict.fromkeys(
    ("index", "photos", "answers", "counts", "decode_ms"), True
)


def list_inputs(plan: Plan, study: str | None) -> dict[str, Any]:
    """All that can show in a study's outputs, or else in the tables."""
    pairs, searches = plan.pairs_of(study), plan.searches_of(study)
    models = {pair.model: plan.models[pair.model] for pair in pairs}
    tested = [pair.testset for pair in pairs]
    named = plan.testsets if study is None else plan.studies[study].testsets
    testsets = {name: plan.testsets[name] for name in (*tested, *named, *searches.sources.values())}
    inputs = {
        "effrob": __version__,
        "pairs": [(pair.model, pair.testset, pair.fingerprint) for pair in pairs],
        "searches": searches.each,
        "models": [model.model_dump(exclude=_IGNORED_OF_MODEL) for model in models.values()],
        "sets": [
            (name, each.model_dump(exclude=_IGNORED_OF_SET))
            for name, each in (*testsets.items(), *plan.trainsets.items())
        ],
    }
    if study is None:
        compared = [(name, sorted(each.testsets)) for name, each in plan.studies.items()]
        return inputs | {
            "studies": compared,
            "suites": plan.suites,
            "shards": [p.shard for p in pairs],
        }
    return inputs | {"study": (study, plan.studies[study]), "display": plan.display}


def shards_digest(pairs: Iterable[Pair], contents: Mapping[str, str]) -> str:
    """One digest of the shards' content, since a shard that is computed again may differ."""
    return digest([contents.get(pair.shard) for pair in pairs])


def plan_outputs(plan: Plan, contents: Mapping[str, str], memo: FileMemo) -> tuple[Outputs, ...]:
    """The tables, then each study. `contents` has the digest of each finished shard."""
    planned = []
    for study in (None, *plan.studies):
        outputs = Outputs(study=study, inputs=digest(list_inputs(plan, study)))
        folder, manifest = outputs.folder, read_manifest(outputs.folder)
        is_current = (
            manifest.inputs == outputs.inputs
            and manifest.shards == shards_digest(plan.pairs_of(study), contents)
            and not (folder / paths.OUTDATED_NOTICE).exists()
            and all(
                (folder / name).is_file() and memo.file_digest(folder / name) == written
                for name, written in manifest.files.items()
            )
        )
        planned.append(outputs.model_copy(update={"is_current": is_current}))
    memo.save()
    return tuple(planned)


def removed_studies(plan: Plan) -> list[Path]:
    """The folders of studies that the config no longer has."""
    kept = {outputs.folder for outputs in plan.outputs}
    written = (paths.RESULTS / "studies").glob("*/warnings.txt")
    return sorted({file.parent for file in written} - kept)
