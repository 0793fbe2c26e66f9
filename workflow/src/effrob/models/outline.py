"""What a torch file holds, read with no torch, no tensor's data and none of the file's code."""

import pickle
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import IO, Any, ClassVar, NamedTuple

_TENSOR_BUILDERS = ("torch._utils._rebuild", "torch._tensor._rebuild")
_PYTHON_2_MODULES = {"__builtin__": "builtins", "copy_reg": "copyreg"}
_PYTHON_2_NAMES = {"long": "int", "unicode": "str", "xrange": "range"}
_PICKLES_BEFORE_THE_CONTENT = 3
"""Before torch 1.6, a file began with a magic number, a version and facts of the machine."""


class Tensor:
    def __init__(self, *_: object) -> None: ...


class Inert(dict[Any, Any]):
    """Stands for an object of any class, and only keeps what the file says of it."""

    container: ClassVar[type | None] = None
    """`dict` or `list`, if the file puts items into objects of this class."""
    arguments: tuple[object, ...] = ()
    state: object = None
    __hash__ = object.__hash__  # type: ignore[assignment]

    def __init__(self, *arguments: object) -> None:
        self.arguments = arguments

    def __setstate__(self, state: object) -> None:
        self.state = state

    def __setitem__(self, key: object, value: object) -> None:
        type(self).container = dict
        super().__setitem__(key, value)

    def extend(self, _: object) -> None:
        type(self).container = list

    append = extend


class Outline(NamedTuple):
    content: object
    containers: dict[str, type | None]
    """For each class or function that the file names: `dict` or `list`, if it is used as one."""


class _Reader(pickle.Unpickler):
    """Imports nothing: every name in the file is answered with a class of ours."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, encoding="latin1")
        self.classes: dict[str, type[Inert]] = {}

    def find_class(self, module: str, name: str) -> type:
        if module == "__builtin__":
            name = _PYTHON_2_NAMES.get(name, name)
        path = f"{_PYTHON_2_MODULES.get(module, module)}.{name}"
        if path == "collections.OrderedDict":
            return OrderedDict
        if path.startswith(_TENSOR_BUILDERS):
            return type("Tensor", (Tensor,), {})
        return self.classes.setdefault(path, type("Inert", (Inert,), {}))

    def persistent_load(self, _: object) -> None:
        """A tensor's data stays in the file."""


def read_outline(path: Path) -> Outline:
    """A torch file's outline. Empty if it cannot be read: loading the file will then say why."""
    try:
        if path.suffix.lower() == ".safetensors":
            from safetensors import safe_open

            with safe_open(path, "numpy") as tensors:
                return Outline(dict.fromkeys(tensors.keys(), Tensor()), {})
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                name = next(name for name in archive.namelist() if name.endswith("/data.pkl"))
                with archive.open(name) as member:
                    return _outline(member)
        with path.open("rb") as file:
            for _ in range(_PICKLES_BEFORE_THE_CONTENT):
                _outline(file)
            return _outline(file)
    except Exception:  # each damage has its own error type
        return Outline(None, {})


def _outline(file: IO[bytes]) -> Outline:
    reader = _Reader(file)
    content = reader.load()
    return Outline(content, {name: one.container for name, one in reader.classes.items()})


def plain(value: object, depth: int = 8) -> Any:
    """Settings as JSON would hold them, from a Namespace, a config object or an enum."""
    if depth == 0:
        return None
    if isinstance(value, Inert) and not value:
        state = value.state
        if isinstance(state, dict):
            # OmegaConf keeps a container's items and a leaf's value under these names.
            return plain(state.get("_content", state.get("_val", state)), depth - 1)
        return plain(value.arguments[0], depth - 1) if len(value.arguments) == 1 else None
    if isinstance(value, dict):
        return {key: plain(item, depth - 1) for key, item in value.items() if isinstance(key, str)}
    if isinstance(value, list | tuple):
        return [plain(item, depth - 1) for item in value]
    return value if isinstance(value, str | int | float) else None
