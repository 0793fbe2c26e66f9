"""Files under results/ that the config no longer uses."""

from pathlib import Path

from effrob.spec import paths
from effrob.spec.files import PARTIAL_SUFFIX
from effrob.spec.plan import Plan
from effrob.store.inventory import is_own, shards_on_disk


def unused_files(plan: Plan) -> list[Path]:
    """Shards of other settings, damaged shards, and what killed runs left behind."""
    used = {pair.fingerprint for pair in plan.pairs}
    shards = [file for key, files in shards_on_disk().items() if key not in used for file in files]
    # A link may lead to a colleague's shards, which are not ours to delete.
    shards = [file for file in shards if is_own(file)]
    leftovers = [
        *paths.DAMAGED.rglob("*"),
        *paths.RUNS.rglob("*"),
        *paths.RESULTS.rglob(f".*{PARTIAL_SUFFIX}"),
    ]
    return sorted({*shards, *filter(Path.is_file, leftovers)})


def delete(files: list[Path]) -> None:
    for file in files:
        file.unlink(missing_ok=True)
        for folder in file.parents:
            if folder == paths.RESULTS or folder.is_symlink() or any(folder.iterdir()):
                break
            folder.rmdir()
