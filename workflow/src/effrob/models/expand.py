"""One entry into many: name patterns, checkpoint globs and WiSE-FT's alphas."""

import glob
from collections.abc import Callable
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
        files = _by_glob(spec, spec.checkpoint.expanduser(), Path.is_file)
        parts = [(part, _with(spec, checkpoint=file)) for part, file in files]
    elif spec.folder and is_pattern(str(spec.folder)) and not spec.folder.exists():
        folders = _by_glob(spec, spec.folder, Path.is_dir)
        parts = [(part, _with(spec, **{spec.kind: f"local-dir:{one}"})) for part, one in folders]
    elif spec.exclude:
        raise EffrobError("`exclude` needs a pattern in the name, the tag or `checkpoint`.")
    else:
        return _by_alpha(name, spec)
    if not parts:
        raise EffrobError("`exclude` leaves out every match. Narrow it.")
    return [named for part, one in parts for named in _by_alpha(f"{name}:{part}", one)]


def _with(spec: ModelSpec, **match: object) -> ModelSpec:
    return spec.model_copy(update={**match, "exclude": []})


def _by_glob(
    spec: ModelSpec, pattern: Path, is_wanted: Callable[[Path], bool]
) -> list[tuple[str, Path]]:
    fixed = next(parent for parent in pattern.parents if not is_pattern(str(parent)))
    # Unlike Path.glob, this passes over hidden files, as a shell does.
    found = glob.glob(str(pattern), recursive=True)  # noqa: PTH207
    paths = sorted(filter(is_wanted, map(Path, found)))
    if not paths:
        raise EffrobError(
            f"No file matches {pattern}. Relative paths start at the folder where the command runs."
        )
    parts = []
    for path in paths:
        below = path.relative_to(fixed)
        if not is_excluded(spec, (str(path), str(below), path.name)):
            suffix = path.suffix if path.is_file() else ""
            parts.append((":".join(below.parts).removesuffix(suffix).removesuffix(".pth"), path))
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
