"""Files under results/ that the config no longer uses."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic_core import to_jsonable_python

from effrob.planning.output_manifest import removed_studies
from effrob.planning.planner import make_plan
from effrob.planning.steps import is_probe, reader
from effrob.spec import paths
from effrob.spec.config import Config
from effrob.spec.duplicates import hashes_path, matches_path
from effrob.spec.errors import Problems
from effrob.spec.files import PARTIAL_SUFFIX
from effrob.spec.plan import Plan, precision_of
from effrob.store.features import features_path
from effrob.store.inventory import is_own, shards_on_disk
from effrob.store.manifest import read_manifest
from effrob.store.trained import folders_on_disk
from effrob.training.command_files import command_files, command_of


def unused_files(config: Config, problems: Problems | None = None) -> list[Path]:
    """Shards, trained models and studies that the config no longer has, and what killed runs left.

    Whatever the config names stays, also if no study takes it.
    """
    plan = make_plan(config, problems, whole=True)
    used = {pair.fingerprint for pair in plan.pairs}
    shards = [file for key, files in shards_on_disk().items() if key not in used for file in files]
    # A link may lead to a colleague's shards, which are not ours to delete.
    shards = [file for file in shards if is_own(file)]
    unused = [*shards, *_of_other_trainings(plan), *_of_removed_studies(plan)]
    unused += _of_other_searches(plan)
    # One named file keeps its whole folder, such as results/trained/NAME.
    named = _named_paths(plan)
    unused = [file for file in unused if Path(*file.parts[:3]).resolve() not in named]
    partial = paths.RESULTS.rglob(f".*{PARTIAL_SUFFIX}")
    leftovers = [*paths.DAMAGED.rglob("*"), *paths.RUNS.rglob("*"), *partial]
    return sorted(filter(Path.is_file, {*unused, *leftovers}))


def _named_paths(plan: Plan) -> set[Path]:
    """Every path in the config's words, a model's files and a command. Their parents too."""
    sets = [each.spec for each in (*plan.trainsets.values(), *plan.testsets.values())]
    models = [(model.spec, model.files, model.training) for model in plan.models.values()]
    words = set(_words(to_jsonable_python([sets, models, plan.studies])))
    commands = {command_of(model.training) for model in plan.models.values() if model.training}
    words |= {str(path) for one in commands for path in command_files(one, one, ()).untracked}
    words |= {path for word in words for path in re.findall(r"[^\s=,:;@'\"]+/[^\s,:;'\"]+", word)}
    named = set()
    for word in words:
        with suppress(OSError, RuntimeError, ValueError):  # most words are no path
            named.add(Path(word).expanduser().resolve())
    return {path for file in named for path in (file, *file.parents)}


def _words(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _words(part)


def _of_other_trainings(plan: Plan) -> Iterator[Path]:
    """The folders of unused trainings, and the features and image files that only they used."""
    models = [model for model in plan.models.values() if model.training]
    on_disk, trainings = folders_on_disk(), [model.training for model in models if model.training]
    folders = {training.folder for training in trainings}
    # Weights of release 0.2.0 that were not taken over stay until new ones replace them.
    waiting = {on_disk.get(one.random_key) for one in trainings if not one.folder.exists()}
    for folder in set(on_disk.values()) - folders - waiting:
        yield from () if folder.is_symlink() else folder.rglob("*")
    sets = [each.images for each in (*plan.trainsets.values(), *plan.testsets.values())]
    backbones = {(reader(m), precision_of(m, plan.inference)) for m in models if is_probe(m)}
    used = {features_path(*backbone, images) for backbone in backbones for images in sets}
    yield from set(paths.FEATURES.glob("*.features")) - used
    if not any(model.spec.train and model.spec.train.command for model in models):
        yield from paths.IMAGE_FILES.rglob("*")


def _of_other_searches(plan: Plan) -> set[Path]:
    used = {plan.searches.file, *(matches_path(search.key) for search in plan.searches.each)}
    used |= {hashes_path(s.images) for s in (*plan.trainsets.values(), *plan.testsets.values())}
    return {*paths.SEARCHES.glob("*.json"), *paths.HASHES.glob("*")} - used


def _of_removed_studies(plan: Plan) -> Iterator[Path]:
    """The files that effrob wrote for studies that the config no longer has."""
    for folder in removed_studies(plan):
        names = (*read_manifest(folder).files, paths.MANIFEST, paths.OUTDATED_NOTICE)
        yield from (folder / name for name in names)


def delete(files: list[Path]) -> None:
    for file in files:
        file.unlink(missing_ok=True)
        for folder in file.parents:
            if folder == paths.RESULTS or folder.is_symlink() or any(folder.iterdir()):
                break
            folder.rmdir()
