"""Importing a factory, so that its modules are not taken for another factory's.

Jobs give each factory its own process. `effrob check` loads one after another in the same.
"""

import importlib
import sys
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from types import ModuleType

import torch

from effrob.models.factory_library import factory_file, split_factory
from effrob.models.python_sources import is_installed
from effrob.spec.errors import EffrobError, nearest

_imported: set[str] = set()
"""The modules that factories imported from the user's folders."""
_added_paths: list[str] = []
"""What the last factory put on `sys.path`."""


@contextmanager
def users_code(factory: str) -> Iterator[None]:
    """Run a factory's code, and undo what it changes that effrob relies on.

    Its modules stay imported, so that an import inside `forward` finds them again.
    """
    folders = [str(Path.cwd())]
    if split_factory(factory)[0].endswith(".py"):
        folders.insert(0, str(factory_file(factory).absolute().parent))
    importlib.invalidate_caches()
    known, dtype = set(sys.modules), torch.get_default_dtype()
    before = sys.path, sys.dont_write_bytecode
    sys.path, sys.dont_write_bytecode = [*_added_paths, *folders, *sys.path], True
    try:
        with chdir(Path.cwd()), torch.set_grad_enabled(torch.is_grad_enabled()):
            yield
    except (EffrobError, MemoryError):
        raise
    except Exception as error:
        raise EffrobError(f"{factory} failed: {error!r}. Check the function and `args`.") from error
    finally:
        _added_paths[:] = [str(one) for one in sys.path if one not in (*folders, *before[0])]
        own = {
            Path(one).resolve() for one in (*folders, *_added_paths) if not is_installed(Path(one))
        }
        _imported.update(name for name in sys.modules.keys() - known if _is_from(name, own))
        sys.path, sys.dont_write_bytecode = before
        torch.set_default_dtype(dtype)


@contextmanager
def imported_anew() -> Iterator[None]:
    """Forget the user's modules. If the block fails, networks that exist already get them back."""
    earlier = {name: sys.modules.pop(name) for name in _imported if name in sys.modules}
    _imported.clear()
    _added_paths.clear()
    try:
        yield
    except BaseException:
        sys.modules.update(earlier)
        _imported.update(earlier)
        raise


def _is_from(module: str, folders: set[Path]) -> bool:
    spec = getattr(sys.modules.get(module.partition(".")[0]), "__spec__", None)
    places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else ()
    return any(Path(place).parent.resolve() in folders for place in places)


def find_function(factory: str) -> Callable[..., object]:
    """Import the factory's function. Call this within `users_code`."""
    name, function = split_factory(factory)
    path = factory_file(factory)
    if name.endswith(".py") or ("." not in name and path.name != "__init__.py"):
        # Run the planned text itself, and not a module or bytecode from an earlier version.
        module = ModuleType(f"effrob_factory_{path.stem}")
        module.__file__ = str(path.absolute())
        sys.modules[module.__name__] = module
        exec(compile(path.read_bytes(), module.__file__, "exec", dont_inherit=True), vars(module))
    else:
        module = importlib.import_module(name)
    found: Callable[..., object] | None = getattr(module, function, None)
    if not callable(found):
        known = [key for key, value in vars(module).items() if callable(value)]
        raise EffrobError(f"{path} has no function '{function}'. {nearest(function, known)}")
    return found
