"""Classifiers that a user's function builds."""

import hashlib
import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from effrob.inference.checkpoints import Checkpoint, load_fully
from effrob.inference.classifier import Backbone
from effrob.inference.supervised import Supervised
from effrob.inference.weights import load_weights
from effrob.models.cards import Card, preprocessing
from effrob.models.downloads import Download
from effrob.models.factory_library import factory_file, split_factory
from effrob.spec.errors import EffrobError, nearest
from effrob.spec.models import Model, ModelSpec
from effrob.spec.preprocessing import Geometry
from effrob.spec.provenance import Weights


def classifier(model: Model, download: Download, cache: Path) -> Supervised:
    inputs, outputs = preprocessing(Card(), model.spec), model.classes or ()
    with _users_code(model.spec.identifier):
        network, weights = _with_weights(model)
        _check_outputs(network, model.spec.identifier, inputs.geometry, len(outputs))
    return Supervised(network, inputs, weights, outputs)


def backbone(model: Model, download: Download, pretrained: bool) -> Backbone:
    """The function's network has its head already."""
    name, inputs = model.spec.identifier, preprocessing(Card(), model.spec)
    with _users_code(name):
        if pretrained:
            network, weights = _with_weights(model)
        else:
            network, weights = _build(_function(name), model.spec), None

    def with_head(classes: int) -> torch.nn.Module:
        with _users_code(name):
            _check_outputs(network, name, inputs.geometry, classes)
        return network

    return Backbone(network, inputs, weights, with_head)


def _with_weights(model: Model) -> tuple[torch.nn.Module, Weights]:
    spec, function = model.spec, _function(model.spec.identifier)

    def seeded(seed: int) -> torch.nn.Module:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            return _build(function, spec)

    def trained(checkpoint: Checkpoint) -> torch.nn.Module:
        load_fully(network := seeded(0), checkpoint.state_for(network), checkpoint.path)
        return network

    if spec.checkpoint:
        return load_weights(model, Download(), Card(), published=trained, trained=trained)
    weights = Weights(source=spec.full_name, digest=_state_digest(network := seeded(0)))
    if _state_digest(seeded(1)) != weights.digest:
        raise EffrobError(
            f"{spec.factory} returns other weights on each call, so some are random. "
            "Load them all in the function, or give a `checkpoint`."
        )
    return network, weights


_local_modules: set[str] = set()
"""What earlier factories imported from their folders. Another's `layers` is another module."""


@contextmanager
def _users_code(factory: str) -> Iterator[None]:
    folders = [str(Path.cwd())]
    if split_factory(factory)[0].endswith(".py"):
        folders.insert(0, str(factory_file(factory).absolute().parent))
    while _local_modules:
        sys.modules.pop(_local_modules.pop(), None)
    importlib.invalidate_caches()
    before, known = (sys.path, sys.dont_write_bytecode), set(sys.modules)
    sys.path, sys.dont_write_bytecode = folders + sys.path, True
    try:
        yield
    except (EffrobError, MemoryError):
        raise
    except Exception as error:
        raise EffrobError(f"{factory} failed: {error!r}. Check the function and `args`.") from error
    finally:
        sys.path, sys.dont_write_bytecode = before
        new = sys.modules.keys() - known
        _local_modules.update(name for name in new if _is_from(name.partition(".")[0], folders))


def _is_from(package: str, folders: list[str]) -> bool:
    spec = getattr(sys.modules.get(package), "__spec__", None)
    places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else ()
    return any(str(Path(place).parent) in folders for place in places)


def _function(factory: str) -> Any:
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
    if not callable(found := getattr(module, function, None)):
        known = [key for key, value in vars(module).items() if callable(value)]
        raise EffrobError(f"{path} has no function '{function}'. {nearest(function, known)}")
    return found


def _build(function: Any, spec: ModelSpec) -> torch.nn.Module:
    network = function(**spec.args)
    if not isinstance(network, torch.nn.Module):
        raise EffrobError(f"{spec.factory} returned a {type(network).__name__}. Return a module.")
    return network.cpu().float().eval()


def _state_digest(network: torch.nn.Module) -> str:
    running = hashlib.sha256()
    for key, value in network.state_dict().items():
        if isinstance(value, torch.Tensor):
            running.update(key.encode())
            running.update(value.contiguous().reshape(-1).view(torch.uint8).numpy().tobytes())
    return running.hexdigest()


def _check_outputs(network: torch.nn.Module, name: str, shape: Geometry, classes: int) -> None:
    with torch.no_grad():
        scores = network(torch.zeros(2, shape.channels, *shape.size))
    found = list(scores.shape) if isinstance(scores, torch.Tensor) else f"a {type(scores).__name__}"
    if found != [2, classes]:
        raise EffrobError(
            f"For 2 images, the model from {name} returns {found}, but `classes` needs a tensor "
            f"of shape [2, {classes}]. Return one score for each class."
        )
