"""The `inputs` key: more files that decide a result, and files that do not."""

import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path

from effrob.spec import paths
from effrob.spec.errors import EffrobError
from effrob.spec.files import require

MOST_FILES = 10_000


def listed_files(inputs: Sequence[str]) -> list[Path]:
    """The listed files, sorted. A folder's hidden files, bytecode and results/ are skipped."""
    files = set()
    for pattern in (text for text in inputs if not text.startswith("!")):
        kept = (file for file in _matches(pattern) if not is_left_out(file, inputs))
        if not (found := list(islice(kept, MOST_FILES + 1))):
            if glob.escape(pattern) == pattern:
                require(Path(pattern).expanduser())
            raise EffrobError(f"inputs: '{pattern}' matches no file. Correct it, or remove it.")
        files.update(found)
        if len(files) > MOST_FILES:
            raise EffrobError(
                f"inputs: with '{pattern}' there are over {MOST_FILES:,} files. List only code, "
                "settings and weights: the training images are tracked already."
            )
    return sorted(files)


def is_left_out(file: Path, inputs: Sequence[str]) -> bool:
    """Whether an entry such as `!train.log` matches the file, or a folder that it is in."""
    patterns = [Path(text[1:]).expanduser() for text in inputs if text.startswith("!")]
    return any(
        fnmatchcase(os.path.relpath(place), os.path.relpath(pattern))
        for pattern in patterns
        for place in (file, *file.parents)
    )


def _matches(pattern: str) -> Iterator[Path]:
    named = Path(pattern).expanduser()
    # Unlike Path.glob, this passes over hidden files, as a shell does.
    found = [named] if named.exists() else glob.iglob(str(named), recursive=True)  # noqa: PTH207
    for path in map(Path, found):
        yield from _files_in(path) if path.is_dir() else filter(_counts, [path])


def _files_in(folder: Path) -> Iterator[Path]:
    results = paths.RESULTS.resolve()
    if folder.resolve() == results:
        return
    for root, folders, names in os.walk(folder):
        folders[:] = [n for n in folders if n[0] != "." and Path(root, n).resolve() != results]
        yield from filter(_counts, (Path(root, name) for name in names if name[0] != "."))


def _counts(file: Path) -> bool:
    return file.is_file() and "__pycache__" not in file.parts


def distinct_files(files: Iterable[Path], besides: Iterable[Path] = ()) -> list[Path]:
    """The files sorted and without repeats. Those in the project get relative paths."""
    here, known = Path.cwd(), {file.resolve() for file in besides}
    whole = (Path(os.path.abspath(file)) for file in files)  # noqa: PTH100 (keeps links)
    spelled = sorted({one.relative_to(here) if one.is_relative_to(here) else one for one in whole})
    first = {file.resolve(): file for file in reversed(spelled)}
    return sorted(file for target, file in first.items() if target not in known)
