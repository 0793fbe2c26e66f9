"""One entry into many: name patterns, checkpoint globs and WiSE-FT's alphas."""

import glob
from pathlib import Path

from effrob.models.catalogue import Catalogues
from effrob.models.patterns import Named, by_pattern, has_name_pattern, is_excluded, is_pattern
from effrob.spec.errors import EffrobError
from effrob.spec.models import ModelSpec, WiseFtSpec


def expand(name: str, spec: ModelSpec, catalogues: Catalogues) -> list[Named]:
    """A plain entry keeps its name. Others get `name:` and what tells them apart."""
    if has_name_pattern(spec):
        parts = by_pattern(spec, catalogues)
    elif spec.checkpoint and is_pattern(str(spec.checkpoint)) and not spec.checkpoint.exists():
        parts = _by_glob(spec, spec.checkpoint.expanduser())
    elif spec.exclude:
        raise EffrobError("`exclude` needs a pattern in the name, the tag or `checkpoint`.")
    else:
        return _by_alpha(name, spec)
    if not parts:
        raise EffrobError("`exclude` leaves out every match. Narrow it.")
    return [named for part, one in parts for named in _by_alpha(f"{name}:{part}", one)]


def _by_glob(spec: ModelSpec, pattern: Path) -> list[Named]:
    fixed = next(parent for parent in pattern.parents if not is_pattern(str(parent)))
    # Unlike Path.glob, this passes over hidden files, as a shell does.
    found = glob.glob(str(pattern), recursive=True)  # noqa: PTH207
    files = sorted(path for path in map(Path, found) if path.is_file())
    if not files:
        raise EffrobError(
            f"No file matches {pattern}. Relative paths start at the folder where the command runs."
        )
    parts = []
    for file in files:
        below = file.relative_to(fixed)
        if not is_excluded(spec, (str(file), str(below), file.name)):
            name = ":".join(below.parts).removesuffix(file.suffix).removesuffix(".pth")
            parts.append((name, spec.model_copy(update={"checkpoint": file, "exclude": []})))
    return parts


def _by_alpha(name: str, spec: ModelSpec) -> list[Named]:
    if spec.wise_ft is None:
        return [(name, spec)]
    return [
        (
            f"{name}:alpha={alpha:g}",
            spec.model_copy(update={"wise_ft": WiseFtSpec(alphas=[alpha], base=spec.wise_ft.base)}),
        )
        for alpha in spec.wise_ft.alphas
    ]
