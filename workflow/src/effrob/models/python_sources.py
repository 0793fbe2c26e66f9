"""The user's own modules that a Python file imports, found without running it."""

import ast
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from effrob.spec.files import signature

_WAYS_TO_ITS_PLACE = {"__file__", "__spec__", "inspect", "importlib", "pkgutil"}
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))


class Source(NamedTuple):
    imports: frozenset[tuple[int, str]]
    """Each module's number of leading dots, and its name."""
    texts: frozenset[str]
    """Its string constants."""
    knows_its_place: bool
    """Whether it can find the folder that it is in."""
    extends_path: bool
    imports_by_name: bool


def is_installed(path: Path) -> bool:
    in_packages = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return in_packages or path.is_relative_to(_STANDARD_LIBRARY)


def nearby_sources(file: Path) -> dict[Path, Source]:
    """The file, and the modules that it leads to in its own folder or the project's."""
    return _sources(file, {file.parent, Path()}, (), everywhere=False)


def all_sources(
    file: Path, arguments: Collection[str] = (), folders: Iterable[Path] = ()
) -> dict[Path, Source]:
    """Also the modules in `folders`, on PYTHONPATH, in editable installs, and in folders that a
    source may put on `sys.path`. `arguments` can name such folders, or modules."""
    roots = {file.parent, Path(), *folders}
    while True:
        found = _sources(file, roots, arguments, everywhere=True)
        added = {
            folder
            for path, source in found.items()
            if source.extends_path
            for folder in _possible_roots(path, {*source.texts, *arguments})
        }
        if added <= roots:
            return found
        roots |= added


def module_files(name: str, roots: Iterable[Path]) -> list[Path]:
    """The user's files that importing a module runs: its own, and those of its packages."""
    near = [file for root in roots for file in _modules(root, name)]
    return near or [file for root in _roots_on_path(name) for file in _modules(root, name)]


def joined(roots: Iterable[Path], texts: Collection[str]) -> Iterator[Path]:
    return (root / os.path.expanduser(text) for root in roots for text in texts)  # noqa: PTH111


def _sources(
    file: Path, roots: set[Path], arguments: Collection[str], *, everywhere: bool
) -> dict[Path, Source]:
    found: dict[Path, Source] = {}
    waiting = [] if is_installed(file) else [file]
    while waiting:
        if (path := waiting.pop()) in found:
            continue
        found[path] = source = _parsed(path.absolute(), signature(path))
        imports = set(source.imports)
        if everywhere and source.imports_by_name:
            imports |= {(0, text) for text in (*source.texts, *arguments) if _is_module_name(text)}
        for dots, name in imports:
            if everywhere and not dots:
                waiting += module_files(name, roots)
            else:
                starts = path.parents[dots - 1 : dots] if dots else roots
                waiting += [module for root in starts for module in _modules(root, name)]
    return found


def _is_module_name(text: str) -> bool:
    return len(text) < 200 and all(part.isidentifier() for part in text.split("."))


def _possible_roots(path: Path, texts: set[str]) -> set[Path]:
    """The folders above a source, and those that one or two of its strings name."""
    starts = {Path(), *path.resolve().parents[:3]}
    named = set(filter(os.path.isdir, joined(starts, texts)))
    named |= set(filter(os.path.isdir, joined(named, texts)))
    return {root for root in map(Path.resolve, starts | named) if not is_installed(root)}


def _roots_on_path(name: str) -> list[Path]:
    """Where Python finds the module's top package, unless that is an installed library."""
    top, spec = name.partition(".")[0], None
    if top.isidentifier() and top not in sys.stdlib_module_names and top != "effrob":
        with suppress(ImportError, ValueError):
            spec = importlib.util.find_spec(top)
    places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else ()
    return [Path(place).parent for place in places if place and not is_installed(Path(place))]


def _modules(root: Path, name: str) -> Iterator[Path]:
    for part in filter(None, name.split(".")):
        if "/" in part:
            return
        root /= part
        yield from filter(os.path.isfile, (root.with_suffix(".py"), root / "__init__.py"))
        if not os.path.isdir(root):  # noqa: PTH112 (any text may come)
            return


@lru_cache(maxsize=1024)
def _parsed(path: Path, _signature: str) -> Source:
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
    dotted = {name for _, name in imports} | {
        f"{node.value.id}.{node.attr}"
        for node in nodes
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name)
    }
    values = (node.value for node in nodes if isinstance(node, ast.Constant))
    return Source(
        imports=frozenset(imports),
        texts=frozenset(value for value in values if isinstance(value, str)),
        knows_its_place=not names.isdisjoint(_WAYS_TO_ITS_PLACE),
        extends_path=not dotted.isdisjoint({"sys.path", "site.addsitedir"}),
        imports_by_name=not names.isdisjoint({"importlib", "__import__"}),
    )
