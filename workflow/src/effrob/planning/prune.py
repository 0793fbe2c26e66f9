"""Files under results/ that the config no longer uses."""

from collections.abc import Iterator
from pathlib import Path

from effrob.planning.editions import removed_studies
from effrob.spec import paths
from effrob.spec.files import PARTIAL_SUFFIX
from effrob.spec.plan import Plan
from effrob.store.inventory import is_own, shards_on_disk
from effrob.store.receipts import written_into


def unused_files(plan: Plan) -> list[Path]:
    """Shards of other settings, damaged shards, removed studies, and what killed runs left."""
    used = {pair.fingerprint for pair in plan.pairs}
    shards = [file for key, files in shards_on_disk().items() if key not in used for file in files]
    # A link may lead to a colleague's shards, which are not ours to delete.
    shards = [file for file in shards if is_own(file)]
    leftovers = [
        *paths.DAMAGED.rglob("*"),
        *paths.RUNS.rglob("*"),
        *paths.RESULTS.rglob(f".*{PARTIAL_SUFFIX}"),
    ]
    return sorted({*shards, *filter(Path.is_file, [*leftovers, *_of_removed_studies(plan)])})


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
