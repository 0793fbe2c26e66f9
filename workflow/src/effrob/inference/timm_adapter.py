"""timm classifiers and backbones, built from local files alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import timm
import torch

from effrob.inference.checkpoints import Checkpoint, State, building, load_fully, refuse_partial
from effrob.inference.classifier import Backbone
from effrob.inference.supervised import Supervised, outputs_of
from effrob.inference.timm_conversion import hooking_new_modules, in_timms_names, refuse_resized
from effrob.inference.weights import load_weights
from effrob.models.cards import Card, Config, preprocessing
from effrob.models.downloads import Download
from effrob.models.timm_library import LIBRARY, pretrained_config, timm_card
from effrob.spec.errors import EffrobError, nearest
from effrob.spec.models import Model

AS_PUBLISHED = {"fbnetc_100": {"bn_eps": 1e-3}}
"""What timm changes in a network when it is asked for published weights."""


def classifier(model: Model, download: Download, cache: Path) -> Supervised:
    builder = _Builder(model, download)
    outputs = outputs_of(model, builder.card)
    if builder.args.setdefault("num_classes", len(outputs)) != len(outputs):
        raise EffrobError(
            f"`classes` lists {len(outputs):,} classes, which differs from `num_classes`. Remove "
            "`num_classes`."
        )

    def trained(checkpoint: Checkpoint) -> torch.nn.Module:
        network: torch.nn.Module = builder.new()
        original = checkpoint.state_for(network)
        state = builder.converted(original, network)
        load_fully(network, state, checkpoint.path)
        if state is not original:
            refuse_resized(original, network, checkpoint.path)
        return network

    network, weights = load_weights(
        model, download, builder.card, published=builder.published, trained=trained
    )
    return Supervised(network.eval(), builder.inputs, weights, outputs)


def backbone(model: Model, download: Download, pretrained: bool) -> Backbone:
    """A backbone that gets timm's own head, so that plain timm loads what is trained."""
    builder = _Builder(model, download)
    network: Any

    def trained(checkpoint: Checkpoint) -> torch.nn.Module:
        network = builder.new()
        network.reset_classifier(1)
        head = set(network.state_dict())
        network.reset_classifier(0)
        head -= set(network.state_dict())
        state = builder.converted(checkpoint.state_for(network), network)
        load_fully(network, {key: state[key] for key in state if key not in head}, checkpoint.path)
        return network  # type: ignore[no-any-return]

    def with_head(classes: int) -> Any:
        network.reset_classifier(classes)
        return network

    if pretrained:
        network, weights = load_weights(
            model, download, builder.card, published=builder.published, trained=trained
        )
    else:
        network, weights = builder.new(random=True), None
    network.reset_classifier(0)
    return Backbone(network.eval(), builder.inputs, weights, with_head)


def registry() -> dict[str, dict[str, Card]]:
    cards: dict[str, dict[str, Card]] = {}
    for name in (*timm.list_models(), *timm.list_pretrained()):
        architecture, _, tag = name.partition(".")
        cards.setdefault(architecture, {})[tag] = timm_card(_registered_config(name))
    return cards


class _Builder:
    def __init__(self, model: Model, download: Download) -> None:
        spec = self._spec = model.spec
        if folder := spec.folder or download.folder:
            saved = LIBRARY.layout.read_config(folder)
            config, self.card = pretrained_config(saved), LIBRARY.folder_card(folder)
            self._name, published = f"local-dir:{folder}", spec.uses_published_weights
            architecture = saved["architecture"]
        else:
            config = _registered_config(spec.identifier)
            self._name, self.card = spec.identifier, timm_card(config)
            architecture, published = spec.identifier.partition(".")[0], "." in spec.identifier
        self.inputs = preprocessing(self.card, spec)
        self.args: dict[str, Any] = dict(AS_PUBLISHED.get(architecture, {}) if published else {})
        self.args |= spec.args
        if config.get("fixed_input_size") and self.inputs.geometry.size != self.card.size:
            self.args.setdefault("img_size", self.inputs.geometry.size)

    def new(self, *, random: bool = False) -> Any:
        with building(self._spec.identifier, random=random):
            return timm.create_model(self._name, **self.args)

    def converted(self, state: State, network: torch.nn.Module) -> State:
        """The weights under timm's names: the same dict if it has those already."""
        if all(name in state for name, _ in network.named_parameters()):
            return state
        with building(self._spec.identifier):
            return in_timms_names(state, partial(timm.create_model, self._name, **self.args))

    def published(self, checkpoint: Checkpoint) -> torch.nn.Module:
        """Let timm convert and resize published weights, but refuse missing ones."""
        source = {"state_dict": checkpoint.state, "source": None}
        with building(self._spec.identifier), _refusing_missing_weights(checkpoint.path):
            network: torch.nn.Module = timm.create_model(
                self._name, pretrained=True, pretrained_cfg_overlay=source, **self.args
            )
        return network


@contextmanager
def _refusing_missing_weights(path: Path) -> Iterator[None]:
    """Refuse if a network that is built in this block loads only in part."""
    missing = set()

    def note(_: object, result: Any) -> None:
        missing.update(result.missing_keys)

    try:
        with hooking_new_modules(lambda module: module.register_load_state_dict_post_hook(note)):
            yield
    finally:
        refuse_partial(path, sorted(missing), ())


def _registered_config(name: str) -> Config:
    if not timm.is_model(name):
        raise EffrobError(f"timm has no model '{name}'. {nearest(name, timm.list_models())}")
    try:
        config = timm.get_pretrained_cfg(name)
    except RuntimeError as error:
        raise EffrobError(f"{error} Check the tag.") from None
    return vars(config) if config else {}
