"""The files that pass between a plan's jobs, and the jobs' logs."""

from collections.abc import Iterable
from pathlib import Path

from effrob.models.predictions_library import file_of
from effrob.spec import paths
from effrob.spec.collecting import batched, grouped
from effrob.spec.models import Model
from effrob.spec.plan import Pair, Plan
from effrob.spec.training import Training

IMPORTS_PER_JOB = 100


def marker(plan: Plan, step: str, key: str) -> str:
    """The file that says a job is done, where its rule cannot list the real outputs."""
    return str(plan.folder / step / f"{key}.json")


def prerequisites(plan: Plan, pair: Pair) -> list[str]:
    """The files that must be there before a pair is evaluated."""
    model = plan.models[pair.model]
    files = [str(plan.testsets[pair.testset].index)]
    if model.spec.predictions and "{" not in (file := str(file_of(model.spec, pair.testset))):
        files.append(file)  # Snakemake would take braces for a wildcard
    if model.download:
        files.append(str(paths.download_record(model.download)))
    if (job := plan.training_jobs.get(pair.model)) is not None:
        files.append(marker(plan, "train", str(job)))
    if not pair.done and model.geometry in plan.to_cache.get(pair.testset, ()):
        files.append(marker(plan, "cache", paths.slug(pair.testset)))
    return files


def training_inputs(plan: Plan, model: Model) -> list[str]:
    sets = model.training.portions if model.training else ()
    files = [plan.trainsets[name].index for name in sets]
    if model.download and model.name in plan.training_jobs and model.spec.is_backbone:
        files.append(paths.download_record(model.download))
    return list(map(str, files))


def is_probe(model: Model) -> bool:
    return model.training is not None and model.training.recipe.method == "probe"


def reader(model: Model) -> str:
    """Equal for models that share a pass over a set's images, as the probes on a backbone do."""
    return model.training.backbone if model.training and is_probe(model) else model.name


def passes(plan: Plan, pairs: Iterable[Pair]) -> list[str]:
    """The test set of each pass over images that these pairs take."""
    return [name for _, name in {(reader(plan.models[p.model]), p.testset) for p in pairs}]


def preparations(plan: Plan, pair: Pair) -> tuple[str, ...]:
    """The keys of this run's jobs whose failure would hold the pair back."""
    keys = []
    if pair.testset in plan.to_label:
        keys.append(task_key("label", plan.testsets[pair.testset].index.parent.name))
    if (download := plan.models[pair.model].download) and download in plan.to_fetch:
        keys.append(task_key("fetch", download))
    return tuple(keys)


def import_packs(plan: Plan) -> list[list[Pair]]:
    """The pending pairs that are files of predictions, as their jobs take them."""
    pending = (p for p in plan.pairs if not p.done and plan.models[p.model].spec.predictions)
    by_awaited = grouped((preparations(plan, pair), pair) for pair in pending)
    return [pack for pairs in by_awaited.values() for pack in batched(pairs, IMPORTS_PER_JOB)]


def packed_shards(plan: Plan) -> dict[str, str]:
    """For each shard that is written along with others, the marker of its job."""
    imports = [[pair.shard for pair in pack] for pack in import_packs(plan)]
    return {
        shard: marker(plan, step, str(number))
        for step, packs in (("pack", plan.packs), ("import", imports))
        for number, pack in enumerate(packs)
        for shard in pack
    }


def files_to_remake(plan: Plan) -> set[str]:
    """Outputs that planning found missing, damaged or made from other inputs."""
    files = [
        *plan.damaged,
        *plan.superseded,
        *map(paths.download_record, plan.to_fetch),
        *(plan.testsets[name].index for name in plan.to_label),
        *(each.folder / paths.MANIFEST for each in plan.outputs if not each.is_current),
        *([] if plan.searches.is_done else [plan.searches.file]),
    ]
    return set(map(str, files))


def log(step: str, key: str) -> Path:
    return paths.LOGS / step / f"{key}.log"


def pair_log(pair: Pair) -> Path:
    return log("infer", str(Path(pair.shard).relative_to(paths.SHARDS).with_suffix("")))


def training_log(training: Training) -> Path:
    return log("train", training.folder.name)


def training_key(training: Training) -> str:
    return task_key("train", training.fingerprint)


def task_key(step: str, key: str) -> str:
    """Names a task's status record. A pair's key is its fingerprint."""
    return f"{step}-{key}"


def outputs_step(study: str | None) -> tuple[str, str]:
    """The step and key of the job that writes a study, or else the tables."""
    return ("tables", "accuracy") if study is None else ("study", paths.slug(study))


def search_step(plan: Plan) -> tuple[str, str]:
    """The step and key of the job that searches for near-duplicates."""
    return "search", plan.searches.file.stem
