"""From a config and what is on disk to the work that remains."""

import uuid
from collections.abc import Iterable, Mapping
from pathlib import Path

from effrob.data.index import ensure_index
from effrob.data.prompts import refuse_unknown_words
from effrob.models.downloads import is_fetched
from effrob.models.pairing import pair_problems, prompt_digest
from effrob.models.resolve import resolve_models
from effrob.planning.common_classes import common_classes
from effrob.planning.members import plan_studies
from effrob.planning.packs import plan_packs
from effrob.planning.pixel_caches import plan_pixel_caches
from effrob.spec import paths
from effrob.spec.config import Config
from effrob.spec.errors import Problems
from effrob.spec.files import FileMemo, require
from effrob.spec.fingerprints import pair_fingerprint
from effrob.spec.models import Model
from effrob.spec.plan import Pair, Plan, PlannedStudy, precision_of
from effrob.spec.testsets import TestSet
from effrob.store.inventory import damaged_among, set_aside, shards_on_disk

Fingerprints = dict[tuple[str, str], str]


def make_plan(config: Config, problems: Problems | None = None) -> Plan:
    """Plan a run, or refuse with `problems` and all that planning adds to them."""
    problems = problems or Problems()
    memo = FileMemo(paths.FILE_DIGESTS)
    models, studies = resolve_entries(config, memo, problems)
    problems.raise_any()  # before the slow part, which reads every image once
    names = needed_pairs(config, models, studies)
    testsets = index_testsets(config, {testset for _, testset in names}, memo, problems)
    check_pairs(names, models, testsets, studies, problems)
    problems.raise_any()

    fingerprints = {
        (model, testset): pair_fingerprint(
            models[model].digest,
            testsets[testset].digest,
            prompt_digest(models[model], testsets[testset]),
            precision_of(models[model], config.inference),
        )
        for model, testset in names
    }
    pairs = _with_shards(fingerprints)
    pending = [pair for pair in pairs if not pair.done]
    to_cache, to_evict = plan_pixel_caches(pending, models, testsets, config)
    to_label = {name: config.testsets[name] for name, t in testsets.items() if not t.counts}
    return Plan(
        run=uuid.uuid4().hex[:12],
        inference=config.inference,
        resources=config.resources,
        testsets=testsets,
        models={name: models[name] for name, _ in names},
        studies=studies,
        pairs=tuple(pairs),
        to_label=to_label,
        to_fetch=_missing_downloads(models[name] for name in {pair.model for pair in pending}),
        to_cache=to_cache,
        to_evict=to_evict,
        packs=plan_packs(pending, models, config.inference.pack, to_label),
    )


def resolve_entries(
    config: Config, memo: FileMemo, problems: Problems
) -> tuple[dict[str, Model], dict[str, PlannedStudy]]:
    """Check every name and path, and expand the models."""
    for name, spec in config.testsets.items():
        with problems.collect(f"testsets.{name}.path"):
            require(spec.path.expanduser())
    models = {m.name: m for m in resolve_models(config.models, paths.MODELS, memo, problems)}
    if not config.written("studies"):
        for section in ("testsets", "models"):
            if not config.written(section):
                problems.add(f"{section}: there are none. Add at least one.")
    studies = plan_studies(config, models, memo, problems)
    memo.save()
    return models, studies


def needed_pairs(
    config: Config, models: Mapping[str, Model], studies: Mapping[str, PlannedStudy]
) -> list[tuple[str, str]]:
    wanted = {(m, t) for study in studies.values() for m in study.models for t in study.testsets}
    every = [(model, testset) for model in models for testset in config.testsets]
    return [pair for pair in every if pair in wanted] if config.written("studies") else every


def index_testsets(
    config: Config, names: set[str], memo: FileMemo, problems: Problems
) -> dict[str, TestSet]:
    testsets = {}
    for name, spec in config.testsets.items():
        if name not in names:
            continue
        with problems.collect(f"testsets.{name}"):
            if spec.captions is None:
                testsets[name] = ensure_index(spec, paths.INDEXES)
            else:
                from effrob.captions.step import planned

                testsets[name] = planned(spec, paths.LABELS, memo)
    memo.save()
    return testsets


def check_pairs(
    names: Iterable[tuple[str, str]],
    models: Mapping[str, Model],
    testsets: Mapping[str, TestSet],
    studies: Mapping[str, PlannedStudy],
    problems: Problems,
) -> None:
    spaces = [testset.classes for testset in testsets.values()]
    reworded = {repr(m.spec.class_names): m for m in models.values() if m.spec.class_names}
    for one in reworded.values() if spaces and not problems.messages else ():
        with problems.collect(f"models.{one.name}"):
            refuse_unknown_words(one.spec.class_names or {}, spaces)
    for model, testset in names:
        for message in (
            pair_problems(models[model], testsets[testset]) if testset in testsets else []
        ):
            problems.add(f"{model} on {testset}: {message}")
    for name, study in studies.items():
        for ood in study.spec.ood:
            compared = [*study.spec.id, ood]
            if study.models and all(testset in testsets for testset in compared):
                with problems.collect(f"studies.{name}"):
                    common_classes({testset: testsets[testset] for testset in compared})


def _with_shards(fingerprints: Fingerprints) -> list[Pair]:
    """A shard is found by its fingerprint, so renamed models and copied shards are reused."""
    on_disk = shards_on_disk()
    candidates = [file for key in set(fingerprints.values()) for file in on_disk.get(key, [])]
    damaged = damaged_among(candidates)
    for file in damaged:
        set_aside(file)
    pairs = []
    for (model, testset), fingerprint in fingerprints.items():
        own = paths.shard(model, testset, fingerprint)
        sound: list[Path] = [file for file in on_disk.get(fingerprint, []) if file not in damaged]
        shard = sound[0] if sound and own not in sound else own
        pairs.append(Pair(model, testset, fingerprint, str(shard), done=bool(sound)))
    return pairs


def _missing_downloads(models: Iterable[Model]) -> dict[str, str]:
    needed = {m.download: m.name for m in sorted(models, key=lambda m: m.name) if m.download}
    return {k: name for k, name in needed.items() if not is_fetched(paths.download_record(k))}
