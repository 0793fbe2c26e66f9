"""The files that decide a factory's scores, besides its own, found without running it."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from effrob.models.python_sources import Source, all_sources, joined, nearby_sources
from effrob.spec.collecting import nested
from effrob.spec.inputs import distinct_files, is_left_out, listed_files
from effrob.spec.models import ModelSpec

_SETTINGS = (".json", ".yaml", ".yml", ".toml", ".py")
_WEIGHTS = (".safetensors", ".pt", ".pth", ".tar", ".bin", ".ckpt", ".npz", ".npy", ".pkl")


class FactoryFiles(NamedTuple):
    nearby: list[Path]
    """Modules in its folder or the project's, and the settings and weights that they name."""
    listed: list[Path]
    """The other files that `inputs` lists."""
    further: list[Path]
    """Modules from elsewhere and what they name, and weights that a `scratch` network loads."""


def factory_files(file: Path, spec: ModelSpec) -> FactoryFiles:
    """The files that a factory reads. Weights do not count if a checkpoint overwrites them."""
    arguments, published = nested(spec.args, str), spec.uses_published_weights
    is_scratch = spec.train is not None and spec.train.method == "scratch"
    found = (
        _used(nearby_sources(file), arguments, with_weights=published),
        _used(all_sources(file, arguments), arguments, with_weights=published or is_scratch),
    )
    kept, further = ([p for p in paths if not is_left_out(p, spec.inputs)] for paths in found)
    nearby = [path for path in kept if not path.samefile(file)]
    listed = distinct_files(listed_files(spec.inputs), besides=[file, *nearby])
    return FactoryFiles(nearby, listed, distinct_files(further, besides=[file, *nearby, *listed]))


def named_files(file: Path, spec: ModelSpec) -> set[Path]:
    """Every file that a string in its sources or its `args` names, whether tracked or not."""
    arguments = nested(spec.args, str)
    texts, folders, _ = _mentions(all_sources(file, arguments), arguments)
    return set(filter(os.path.isfile, joined(folders, texts)))


def knows_its_place(file: Path) -> bool:
    """Whether a copy of it in another folder may read other files."""
    return any(source.knows_its_place for source in nearby_sources(file).values())


def _mentions(
    sources: Mapping[Path, Source], arguments: list[str]
) -> tuple[set[str], set[Path], set[Path]]:
    """All strings, the folders that they may be relative to, and the sources' own among these."""
    texts = {*arguments, *(text for source in sources.values() for text in source.texts)}
    homes = {path.parent for path, source in sources.items() if source.knows_its_place}
    return texts, {Path(), *homes, *(home.parent for home in homes)}, homes


def _used(sources: Mapping[Path, Source], arguments: list[str], *, with_weights: bool) -> set[Path]:
    texts, folders, homes = _mentions(sources, arguments)
    found = sources.keys() | _named_files(texts, folders, _SETTINGS)
    if with_weights:
        # A name can be computed, so all that lie beside such a source then count.
        beside = (path for home in homes for path in home.glob("[!.]*") if _is_weights(path))
        found |= _named_files(texts, folders, _WEIGHTS) or set(beside)
    return found


def _is_weights(path: Path) -> bool:
    return path.suffix.lower() in _WEIGHTS and path.is_file()


def _named_files(texts: set[str], folders: set[Path], suffixes: tuple[str, ...]) -> set[Path]:
    """The files that these texts name, alone or below one of them that is a folder."""
    if not (names := {text for text in texts if text.lower().endswith(suffixes)}):
        return set()
    roots = folders | set(filter(os.path.isdir, joined(folders, texts - names)))
    return set(filter(os.path.isfile, joined(roots, names)))
