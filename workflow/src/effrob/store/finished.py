"""A second home for costly outputs, until their run ends.

Snakemake deletes the outputs of a job that fails or is cancelled, even a moment after the job wrote
them. It does not know of these copies.
"""

import shutil
from pathlib import Path

from effrob.spec import paths
from effrob.spec.files import atomic


def home(output: Path) -> Path:
    return paths.FINISHED / output.relative_to(paths.RESULTS)


def keep(output: Path) -> None:
    _copy(output, home(output))


def restore(output: Path) -> None:
    _copy(home(output), output)


def settle() -> None:
    """Put back what Snakemake deleted, and drop the copies: a user may delete a file to redo it."""
    for kept in paths.FINISHED.rglob("[!.]*"):
        output = paths.RESULTS / kept.relative_to(paths.FINISHED)
        if kept.is_file() and not output.exists():
            restore(output)
    shutil.rmtree(paths.FINISHED, ignore_errors=True)


def drop_copies() -> None:
    """Of outputs that are in place."""
    for kept in paths.FINISHED.rglob("[!.]*"):
        if kept.is_file() and (paths.RESULTS / kept.relative_to(paths.FINISHED)).exists():
            kept.unlink()


def _copy(source: Path, target: Path) -> None:
    with atomic(target) as scratch:  # not a link, since results/shards may lead to another disk
        shutil.copyfile(source, scratch)
