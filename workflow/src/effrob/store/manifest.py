"""The manifest of a folder of outputs: what they are made from, and which files are effrob's."""

import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from effrob.spec import paths
from effrob.spec.base import Frozen
from effrob.spec.errors import EffrobError
from effrob.spec.files import atomic, file_digest, read_record, write_record

_OLD_LIST = ".report-files"
"""Earlier releases listed a study's figures and tables here, and wrote these files besides."""
_OLD_FILES = (
    *("accuracy.csv", "fits.csv", "robustness.csv", "contrasts.csv", "left_out.csv", "fit.json"),
    *("result.record", "report.html", "summary.txt", "warnings.txt", _OLD_LIST),
)


class Manifest(Frozen):
    inputs: str = ""
    """A digest of all that shows in the outputs. Empty outside the workflow."""
    run: str = ""
    """The run that wrote the outputs. Empty while they wait to be written from `inputs`."""
    shards: str = ""
    """One digest of every shard's content."""
    files: dict[str, str] = {}
    """The SHA-256 of each output, by its path in the folder. Any other file is the user's."""


def read_manifest(folder: Path) -> Manifest:
    if (stored := read_record(folder / paths.MANIFEST)) is not None:
        files = {n: d for n, d in stored["files"].items() if not re.search(r"(^|/)\.\./|^/", n)}
        return Manifest.model_validate(stored | {"files": files})
    if not (folder / _OLD_LIST).exists():
        return Manifest()
    listed = (folder / _OLD_LIST).read_text("utf-8", errors="replace").split()
    names = [name for name in listed if re.fullmatch(r"(figures|tables)/\w[\w.-]*", name)]
    sheets = [f"{name.removesuffix('.tex')}.csv" for name in names if name.endswith(".tex")]
    return Manifest(files=dict.fromkeys([*names, *sheets, *_OLD_FILES], ""))


def replace_outputs(
    folder: Path, staged: Path, made_from: Manifest, sources: Iterable[Path] = ()
) -> None:
    """Put the files under `staged` in place of a folder's outputs, unless one is in `sources`."""
    files = filter(Path.is_file, sorted(staged.rglob("*")))
    new = {str(file.relative_to(staged)): file_digest(file) for file in files}
    old = read_manifest(folder).files
    replaced = {(folder / name).resolve() for name in (*new, *old)}
    for source in sources:
        if source.resolve() in replaced:
            raise EffrobError(
                f"Writing to {folder} would overwrite {source}. Choose another folder."
            )
    # Stale files go first: where letter case is ignored, one may be the same file as a new one.
    for name in old.keys() - new.keys():
        (folder / name).unlink(missing_ok=True)
    # Listed before they arrive, so that the next run knows them even if this one is killed.
    write_record(folder / paths.MANIFEST, made_from.model_copy(update={"files": new}))
    for name in new:
        with atomic(folder / name) as scratch:
            shutil.copyfile(staged / name, scratch)
