"""The project's files that a factory's source imports or names, found without running it."""

import ast
import os
import sysconfig
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from effrob.spec.files import signature

_SETTINGS = (".json", ".yaml", ".yml", ".toml", ".py")
_WEIGHTS = (".safetensors", ".pt", ".pth", ".tar", ".bin", ".ckpt", ".npz", ".npy", ".pkl")
_WAYS_TO_ITS_PLACE = {"__file__", "__spec__", "inspect", "importlib", "pkgutil"}
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))


class _Source(NamedTuple):
    imports: frozenset[tuple[int, str]]
    """Each module's number of leading dots, and its name."""
    texts: frozenset[str]
    knows_its_place: bool


def files_used(file: Path, arguments: Iterable[str], *, with_weights: bool) -> set[Path]:
    """Besides `file`. Weights do not count where a checkpoint overwrites them."""
    sources = {} if _is_installed(file) else _sources(file)
    texts = {*arguments, *(text for source in sources.values() for text in source.texts)}
    homes = {path.parent for path, source in sources.items() if source.knows_its_place}
    folders = {Path(), *homes, *(home.parent for home in homes)}
    found = sources.keys() | _named_files(texts, folders, _SETTINGS)
    if with_weights:
        # A name can be computed, so all that lie beside such a source then count.
        beside = (path for home in homes for path in home.glob("[!.]*") if _is_weights(path))
        found |= _named_files(texts, folders, _WEIGHTS) or set(beside)
    return {path for path in found if not path.samefile(file)}


def knows_its_place(file: Path) -> bool:
    """Whether a copy of it in another folder may read other files."""
    return not _is_installed(file) and any(one.knows_its_place for one in _sources(file).values())


def _is_installed(path: Path) -> bool:
    in_packages = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return in_packages or path.is_relative_to(_STANDARD_LIBRARY)


def _is_weights(path: Path) -> bool:
    return path.suffix.lower() in _WEIGHTS and path.is_file()


def _sources(file: Path) -> dict[Path, _Source]:
    """The file, and the modules that it leads to beside it or where the command runs."""
    found: dict[Path, _Source] = {}
    waiting = [file]
    while waiting:
        if (path := waiting.pop()) in found:
            continue
        found[path] = source = _parsed(path.absolute(), signature(path))
        for dots, name in source.imports:
            roots = path.parents[dots - 1 : dots] if dots else {file.parent, Path()}
            waiting += [module for root in roots for module in _modules(root, name)]
    return found


def _named_files(texts: set[str], folders: set[Path], suffixes: tuple[str, ...]) -> set[Path]:
    """The files that these texts name, alone or below one of them that is a folder."""
    if not (names := {text for text in texts if text.lower().endswith(suffixes)}):
        return set()
    roots = folders | set(filter(os.path.isdir, _joined(folders, texts - names)))
    return set(filter(os.path.isfile, _joined(roots, names)))


def _joined(roots: set[Path], texts: set[str]) -> Iterator[Path]:
    return (root / os.path.expanduser(text) for root in roots for text in texts)  # noqa: PTH111


def _modules(root: Path, name: str) -> Iterator[Path]:
    for part in filter(None, name.split(".")):
        root /= part
        yield from filter(Path.is_file, (root.with_suffix(".py"), root / "__init__.py"))
        if not root.is_dir():
            return


@lru_cache(maxsize=1024)
def _parsed(path: Path, _signature: str) -> _Source:
    try:
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
    except (SyntaxError, ValueError):  # running it will say so
        nodes = []
    imports = set()
    for node in nodes:
        if isinstance(node, ast.Import):
            imports |= {(0, alias.name) for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            imports |= {(node.level, f"{node.module or ''}.{alias.name}") for alias in node.names}
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    names |= {name.partition(".")[0] for _, name in imports}
    values = (node.value for node in nodes if isinstance(node, ast.Constant))
    return _Source(
        frozenset(imports),
        frozenset(value for value in values if isinstance(value, str)),
        not names.isdisjoint(_WAYS_TO_ITS_PLACE),
    )
