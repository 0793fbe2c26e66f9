"""Files under results/ that the config no longer uses."""

from collections.abc import Iterator
from pathlib import Path

from effrob.planning.output_manifest import removed_studies
from effrob.planning.steps import is_probe, reader
from effrob.spec import paths
from effrob.spec.files import PARTIAL_SUFFIX
from effrob.spec.plan import Plan, precision_of
from effrob.store.features import features_path
from effrob.store.inventory import is_own, shards_on_disk
from effrob.store.receipts import written_into
from effrob.store.trained import folders_on_disk


def unused_files(plan: Plan) -> list[Path]:
    """Shards of other settings, and models trained with them, damaged shards, removed studies, and
    what killed runs left."""
    used = {pair.fingerprint for pair in plan.pairs}
    shards = [file for key, files in shards_on_disk().items() if key not in used for file in files]
    # A link may lead to a colleague's shards, which are not ours to delete.
    shards = [file for file in shards if is_own(file)]
    leftovers = [
        *paths.DAMAGED.rglob("*"),
        *_of_other_trainings(plan),
        *paths.RUNS.rglob("*"),
        *paths.RESULTS.rglob(f".*{PARTIAL_SUFFIX}"),
    ]
    return sorted({*shards, *filter(Path.is_file, [*leftovers, *_of_removed_studies(plan)])})


def _of_other_trainings(plan: Plan) -> Iterator[Path]:
    """Their folders, and the features and image files that only they used."""
    models = [model for model in plan.models.values() if model.training]
    folders = {model.training.folder for model in models if model.training}
    for folder in set(folders_on_disk().values()) - folders:
        yield from () if folder.is_symlink() else folder.rglob("*")
    sets = [each.images for each in (*plan.trainsets.values(), *plan.testsets.values())]
    backbones = {(reader(m), precision_of(m, plan.inference)) for m in models if is_probe(m)}
    used = {features_path(*backbone, images) for backbone in backbones for images in sets}
    yield from set(paths.FEATURES.glob("*.features")) - used
    if not any(model.spec.train and model.spec.train.command for model in models):
        yield from paths.IMAGE_FILES.rglob("*")


def _of_removed_studies(plan: Plan) -> Iterator[Path]:
    """What effrob wrote there, but for a saved fit or a table that another study reads."""
    read = {file.resolve() for study in plan.studies.values() for file in study.spec.input_files()}
    for folder in removed_studies(plan):
        if not any(file.is_relative_to(folder.resolve()) for file in read):
            record = paths.EDITIONS / folder.relative_to(paths.RESULTS)
            yield from (folder / name for name in written_into(folder, record / "receipt.json"))
            yield from (folder / paths.OUTDATED_NOTICE, *record.rglob("*"))


def delete(files: list[Path]) -> None:
    for file in files:
        file.unlink(missing_ok=True)
        for folder in file.parents:
            if folder == paths.RESULTS or folder.is_symlink() or any(folder.iterdir()):
                break
            folder.rmdir()
