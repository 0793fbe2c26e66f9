"""Classifiers that a user's function builds.

The function is called twice, with two seeds. A difference between the two networks shows a random
part, which would not be the one that the model was trained with.
"""

import hashlib
import zlib
from copy import deepcopy
from pathlib import Path

import torch
from torch import nn

from effrob.inference.checkpoints import Checkpoint, load_fully
from effrob.inference.classifier import Backbone
from effrob.inference.factory_imports import find_function, imported_anew, users_code
from effrob.inference.fixed_inputs import are_close, fixed_outputs, seed_generators, seeded
from effrob.inference.supervised import Supervised
from effrob.inference.weights import load_weights
from effrob.models.cards import Card, preprocessing
from effrob.models.downloads import Download
from effrob.spec.errors import EffrobError
from effrob.spec.models import Model, ModelSpec
from effrob.spec.preprocessing import Geometry
from effrob.spec.provenance import Weights

SAVE_EVERY_TENSOR = (
    "Make each tensor that is random, or that changes in training, a parameter or a persistent "
    "buffer."
)


def classifier(model: Model, download: Download, cache: Path) -> Supervised:
    inputs, outputs = preprocessing(Card(), model.spec), model.classes or ()
    with imported_anew():
        network, weights = _with_weights(model, inputs.geometry)
        _prepare(network, model.spec.identifier, inputs.geometry, len(outputs))
    return Supervised(network, inputs, weights, outputs)


def backbone(model: Model, download: Download, pretrained: bool) -> Backbone:
    """The factory's network, to be trained. It has its head already."""
    name, inputs = model.spec.identifier, preprocessing(Card(), model.spec)
    with imported_anew():
        if pretrained:
            network, weights = _with_weights(model, inputs.geometry)
        else:
            network, twin = map(_unwrapped, _build_twice(model.spec, torch.initial_seed()))
            weights = None
            _require_same_outputs(network, twin, model.spec, inputs.geometry)

    def with_head(classes: int) -> nn.Module:
        _prepare(network, name, inputs.geometry, classes)
        return network

    return Backbone(network, inputs, weights, with_head)


def _with_weights(model: Model, geometry: Geometry) -> tuple[nn.Module, Weights]:
    spec = model.spec

    def trained(checkpoint: Checkpoint) -> nn.Module:
        network, twin = map(_unwrapped, _build_twice(spec))
        load_fully(network, checkpoint.state_for(network), checkpoint.path)
        _require_same_outputs(network, twin, spec, geometry)
        return network

    if spec.checkpoint:
        with users_code(spec.identifier):
            return load_weights(model, Download(), Card(), published=trained, trained=trained)
    network, twin = _build_twice(spec)
    weights = Weights(source=spec.full_name, digest=_state_digest(network))
    if _state_digest(twin) != weights.digest:
        raise EffrobError(
            f"{spec.factory} returns other weights on each call, so some are random. "
            "Load them all in the function, or give a `checkpoint`."
        )
    network, twin = _unwrapped(network), _unwrapped(twin)
    _require_same_outputs(network, twin, spec, geometry)
    return network, weights


def _build_twice(spec: ModelSpec, seed: int = 0) -> tuple[nn.Module, nn.Module]:
    with users_code(spec.identifier), seeded(seed):
        start = torch.get_rng_state()
        function = find_function(spec.identifier)
        draws_at_import = not torch.equal(start, torch.get_rng_state())
        seed_generators(seed)
        first = _checked(function(**spec.args), spec)
        if not draws_at_import:
            seed_generators(seed + 1)
            second = _checked(function(**spec.args), spec)
    if draws_at_import:
        with imported_anew(), users_code(spec.identifier), seeded(seed + 1):
            second = _checked(find_function(spec.identifier)(**spec.args), spec)
    if set(first.parameters()).isdisjoint(second.parameters()):
        return first, second
    # The function keeps its layers between calls, so other models would get these weights too.
    return deepcopy(first), deepcopy(second)


def _checked(network: object, spec: ModelSpec) -> nn.Module:
    if not isinstance(network, nn.Module):
        raise EffrobError(f"{spec.factory} returned a {type(network).__name__}. Return a module.")
    return network.cpu().float().eval()


def _unwrapped(network: nn.Module) -> nn.Module:
    """The network without DataParallel and torch.compile, as checkpoints are read without both."""
    if isinstance(network, nn.DataParallel):
        return _unwrapped(network.module)
    compiled = dict(network.named_children()).get("_orig_mod")
    return network if compiled is None else _unwrapped(compiled)


def _state_digest(network: nn.Module) -> str:
    running = hashlib.sha256()
    for key, value in network.state_dict().items():
        if isinstance(value, torch.Tensor):
            running.update(key.encode())
            running.update(value.contiguous().reshape(-1).view(torch.uint8).numpy().tobytes())
    return running.hexdigest()


def _require_same_outputs(
    network: nn.Module, twin: nn.Module, spec: ModelSpec, shape: Geometry
) -> None:
    with users_code(spec.identifier):
        outputs = fixed_outputs(network, shape)  # first, as it gives lazy layers their weights
        twin.load_state_dict(network.state_dict())
        if isinstance(outputs, torch.Tensor) and not are_close(outputs, fixed_outputs(twin, shape)):
            raise EffrobError(
                f"Two networks from {spec.factory} give different scores with the same state dict, "
                f"so a part of the network is random and is not saved. {SAVE_EVERY_TENSOR}"
            )
        if spec.is_backbone:  # for what only the training mode imports, or gets wrong
            fixed_outputs(twin.train(), shape)


def _prepare(network: nn.Module, name: str, shape: Geometry, classes: int) -> None:
    """Check the shape of its scores, and make them repeatable if they are random."""
    with users_code(name):
        scores, again = (fixed_outputs(network, shape, seed) for seed in (0, 1))
    found = list(scores.shape) if isinstance(scores, torch.Tensor) else f"a {type(scores).__name__}"
    if found != [2, classes]:
        raise EffrobError(
            f"For 2 images, the model from {name} returns {found}, but `classes` needs a tensor "
            f"of shape [2, {classes}]. Return one score for each class."
        )
    if not are_close(scores, again):
        network.register_forward_pre_hook(_seed_from_batch)


def _seed_from_batch(network: nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
    """Seed from the batch, so that random numbers do not depend on what ran before."""
    if not network.training:
        pixels = inputs[0].float().cpu().contiguous().numpy()
        seed_generators(zlib.crc32(pixels.tobytes()), gpu=True)
