"""From a config and what is on disk to the work that remains."""

import uuid
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from effrob.data.presets import require_members
from effrob.data.prompts import refuse_unknown_words
from effrob.models.downloads import is_fetched
from effrob.models.pairing import pair_problems, prompt_digest
from effrob.models.resolve import resolve_models
from effrob.planning import exported, imported
from effrob.planning.common_classes import common_classes
from effrob.planning.display import plan_display
from effrob.planning.earlier_wording import past_wrong_wording
from effrob.planning.former_results import with_former_digests
from effrob.planning.image_sets import ImageSets
from effrob.planning.members import plan_studies
from effrob.planning.metrics import require_metric
from effrob.planning.output_manifest import plan_outputs
from effrob.planning.packs import Machine, with_packs
from effrob.planning.pixel_caches import plan_pixel_caches
from effrob.planning.recipes import with_recipes
from effrob.planning.searches import plan_searches
from effrob.planning.trainings import find_untrained, without_shards
from effrob.planning.zoo import entry_of, expand_zoos
from effrob.spec import paths
from effrob.spec.config import Config
from effrob.spec.corruptions import suites_among
from effrob.spec.errors import Problems
from effrob.spec.files import FileMemo, require
from effrob.spec.fingerprints import pair_fingerprint
from effrob.spec.models import Model
from effrob.spec.plan import Pair, Plan, PlannedStudy, precision_of
from effrob.spec.testsets import TestSet
from effrob.store.inventory import is_own, is_sound, shards_on_disk

Fingerprints = dict[tuple[str, str], str]
OnDisk = dict[str, list[Path]]


def make_plan(
    config: Config,
    problems: Problems | None = None,
    machine: Machine | None = None,
    *,
    whole: bool = False,
) -> Plan:
    """Plan a run, or refuse with `problems` and all that planning adds to them.

    With `machine`, packs and threads that the config leaves open are sized to it.
    With `whole`, the plan also has the models, test sets and pairs that no study takes.
    """
    problems = problems or Problems()
    memo = FileMemo(paths.FILE_DIGESTS)
    models, studies = resolve_entries(config, memo, problems)
    display = plan_display(config, models, studies, problems)
    problems.raise_any()  # before the slow part, which reads every image once
    names = needed_pairs(config, models, studies)
    tested = set(config.testsets) if whole else {testset for _, testset in names}
    tested |= {name for name, source in config.scored_from().items() if source in tested}
    trainsets, testsets = index_sets(config, tested, memo, problems)
    models = with_recipes(models, trainsets, config, memo, problems)
    check_pairs(names, models, testsets, studies, problems)
    problems.raise_any()

    if whole:
        every = _every_pair(config, models)
        names = [(m, t) for m, t in every if not pair_problems(models[m], testsets[t])]
    else:
        models = {name: models[name] for name, _ in names}
    on_disk = exported.with_exported_shards(shards_on_disk(), models.values())
    models = with_former_digests(
        models, names, lambda m, t: _fingerprint(m, t, testsets[t], config, on_disk), on_disk
    )
    fingerprints = {
        (model, testset): _fingerprint(models[model], testset, testsets[testset], config, on_disk)
        for model, testset in names
    }
    pairs, contents, damaged = _with_shards(fingerprints, on_disk, memo)
    untrained = find_untrained(models, {pair.model for pair in pairs if not pair.done}, memo)
    pairs, superseded = without_shards(pairs, untrained.to_train)
    exported.require_shards(pairs, models)
    pending = [pair for pair in pairs if not pair.done]
    to_cache, to_evict = plan_pixel_caches(pending, models, testsets, config)
    to_label = {name: config.testsets[name] for name, t in testsets.items() if not t.counts}
    plan = Plan(
        run=uuid.uuid4().hex[:12],
        inference=config.inference,
        resources=config.resources,
        display=display,
        testsets=testsets,
        suites=config.suites(),
        trainsets=trainsets,
        models=models,
        studies=studies,
        pairs=tuple(pairs),
        searches=plan_searches(config.near_duplicates, trainsets, testsets, studies.values()),
        damaged=damaged,
        superseded=superseded,
        to_train=tuple(name for name in models if name in untrained.to_train),
        to_label=to_label,
        to_fetch=_missing_downloads(models[name] for name in {pair.model for pair in pending}),
        to_cache=to_cache,
        to_evict=to_evict,
    )
    machine = None if "pack" in config.written("inference") else machine
    plan = with_packs(plan, machine, untrained.to_list)
    return plan.model_copy(update={"outputs": plan_outputs(plan, contents, memo)})


def resolve_entries(
    config: Config, memo: FileMemo, problems: Problems
) -> tuple[dict[str, Model], dict[str, PlannedStudy]]:
    """Check every name and path, and expand the models."""
    for section, name, spec in config.image_sets():
        with problems.collect(f"{section}.{config.entry_of(name)}.path"):
            require(spec.path.expanduser())
    for name, members in config.suites().items():
        with problems.collect(f"testsets.{name}"):
            require_members([config.testsets[member] for member in members])
    entries = resolve_models(config.models, paths.MODELS, memo, problems)
    models = expand_zoos(exported.restore_models(entries, config, problems), config, problems)
    if not config.written("studies"):
        for section in ("testsets", "models"):
            if not config.written(section):
                problems.add(f"{section}: there are none. Add at least one.")
    studies = plan_studies(config, models, memo, problems)
    imported.check_files(models, config, studies, problems)
    memo.save()
    return models, studies


def needed_pairs(
    config: Config, models: Mapping[str, Model], studies: Mapping[str, PlannedStudy]
) -> list[tuple[str, str]]:
    wanted = {(m, t) for study in studies.values() for t in study.evaluated for m in study.models}
    every = _every_pair(config, models)
    return [pair for pair in every if pair in wanted] if config.written("studies") else every


def _every_pair(config: Config, models: Mapping[str, Model]) -> list[tuple[str, str]]:
    evaluated = [name for name, spec in config.testsets.items() if not spec.has_other_labels]
    return [(m, t) for m in models for t in evaluated if imported.can_answer(models[m], t)]


def index_sets(
    config: Config, tested: Collection[str], memo: FileMemo, problems: Problems
) -> tuple[dict[str, TestSet], dict[str, TestSet]]:
    """Every training set, the test sets named, and those whose photos they have.

    The last are searched for near-duplicates. `resolve_entries` reports missing paths.
    """
    sets, trainsets, testsets = ImageSets(config, memo), {}, {}
    failed = set()  # a suite's first fault stands for the rest
    for section, name, spec in config.image_sets():
        entry, before = (section, config.entry_of(name)), len(problems.messages)
        if entry in failed or not spec.path.expanduser().exists():
            continue
        with problems.collect(f"{section}.{name}"):
            if section == "trainsets":
                trainsets[name] = sets.trainset(name)
            if name in tested and spec is config.testsets[name]:
                testsets[name] = sets.testset(name)
        if len(problems.messages) > before:
            failed.add(entry)
    sources = {testset.photos_of for testset in testsets.values()} & config.testsets.keys()
    needed = [n for _, n, _ in config.image_sets() if n in testsets or n in sources]
    with problems.collect():
        testsets = {name: testsets.get(name) or sets.testset(name) for name in needed}
    memo.save()
    return trainsets, testsets


def check_pairs(
    names: Sequence[tuple[str, str]],
    models: Mapping[str, Model],
    testsets: Mapping[str, TestSet],
    studies: Mapping[str, PlannedStudy],
    problems: Problems,
) -> None:
    spaces = [testset.classes for testset in testsets.values()]
    own = (model for model in models.values() if not model.exported)
    reworded = {repr(m.spec.class_names): m for m in own if m.spec.class_names}
    if spaces and not problems.messages:
        for one in reworded.values():
            with problems.collect(f"models.{one.name}"):
                refuse_unknown_words(one.spec.class_names or {}, spaces)
    exported.refuse_other_images(names, models, testsets, problems)
    imported.refuse_labels_alone(names, models, testsets, problems)
    suite_of = {
        name: suite for suite, members in suites_among(testsets).items() for name in members
    }
    for model, testset in names:
        where = f"{entry_of(models[model])} on {suite_of.get(testset, testset)}"
        if testset in testsets:
            for message in pair_problems(models[model], testsets[testset]):
                problems.add(f"{where}: {message}")
    for name, study in studies.items():
        for ood in study.spec.ood:
            compared = study.members(*study.spec.id, ood)
            if study.models and all(testset in testsets for testset in compared):
                with problems.collect(f"studies.{name}"):
                    common = common_classes({testset: testsets[testset] for testset in compared})
                    imported.refuse_masked_top1(study, models, common)
                    require_metric(study, models, testsets, common)


def _fingerprint(model: Model, name: str, testset: TestSet, config: Config, on_disk: OnDisk) -> str:
    if model.exported:
        return model.exported[name].fingerprint
    if model.spec.predictions:
        return imported.imported_fingerprint(model, name, testset)
    prompts, precision = prompt_digest(model, testset), precision_of(model, config.inference)
    fingerprint = pair_fingerprint(model.digest, testset.digest, prompts, precision)
    return past_wrong_wording(fingerprint, model, testset, on_disk)


def _with_shards(
    fingerprints: Fingerprints, on_disk: OnDisk, memo: FileMemo
) -> tuple[list[Pair], dict[str, str], tuple[Path, ...]]:
    """The pairs, the digest of each finished one's shard, and the shards that are damaged.

    A shard is found by its fingerprint, so renamed models and copied shards are reused.
    """
    candidates = [file for key in set(fingerprints.values()) for file in on_disk.get(key, [])]
    digests = memo.digests(candidates, is_sound)
    pairs, contents = [], {}
    for (model, testset), fingerprint in fingerprints.items():
        shard = paths.shard(model, testset, fingerprint)
        sound = [file for file in on_disk.get(fingerprint, []) if file in digests]
        if sound and shard not in sound:
            # By its real path, a colleague's shard is no rule's output, even in a forced run.
            found = sound[0]
            shard = found if is_own(found) else found.parent.resolve() / found.name
        else:
            found = shard
        if sound:
            contents[str(shard)] = digests[found]
        pairs.append(Pair(model, testset, fingerprint, str(shard), done=bool(sound)))
    return pairs, contents, tuple(sorted(file for file in candidates if file not in digests))


def _missing_downloads(models: Iterable[Model]) -> dict[str, str]:
    needed = {m.download: m.name for m in sorted(models, key=lambda m: m.name) if m.download}
    return {k: name for k, name in needed.items() if not is_fetched(paths.download_record(k))}
