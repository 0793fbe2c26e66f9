"""timm classifiers, built from local files alone."""

import inspect
from pathlib import Path
from typing import Any
from unittest.mock import patch

import timm
import torch
from timm.models._hub import load_model_config_from_path
from timm.models._registry import get_pretrained_cfg, is_model

from effrob.data.class_spaces import resolve_classes
from effrob.inference.checkpoints import Checkpoint, building, load_fully
from effrob.inference.supervised import Supervised
from effrob.inference.trainer_args import check_timm_args
from effrob.inference.weights import load_weights
from effrob.models.cards import Card, check_head, preprocessing, timm_card
from effrob.models.downloads import Download
from effrob.models.folders import folder_card
from effrob.spec.classes import ClassSpace
from effrob.spec.errors import EffrobError, nearest
from effrob.spec.models import Model


def load_timm(model: Model, download: Download) -> Supervised:
    spec = model.spec
    folder = spec.folder or download.folder
    config = _config(spec.identifier, folder)
    card = folder_card(folder, "timm") if folder else timm_card(config)
    outputs = _outputs(model, card)
    inputs = preprocessing(card, spec)
    args: dict[str, Any] = {"num_classes": len(outputs), **spec.args}
    if args["num_classes"] != len(outputs):
        raise EffrobError(f"`classes` lists {len(outputs):,}, unlike `num_classes`. Remove that.")
    if config.get("fixed_input_size") and inputs.geometry.size != card.size:
        args.setdefault("img_size", inputs.geometry.size)

    # Asking for published weights can change the network (fbnetc_100's batch norm), but timm's
    # loader would download them and tolerate missing ones. Take its place, and keep its converter.
    as_published = spec.uses_published_weights or (not folder and "." in spec.identifier)
    with building(spec.identifier), patch("timm.models._builder.load_pretrained") as request:
        name = f"local-dir:{folder}" if folder else spec.identifier
        network: torch.nn.Module = timm.create_model(name, as_published, **args)

    def published(checkpoint: Checkpoint) -> None:
        asked = request.call_args.kwargs
        state = checkpoint.state
        if convert := asked["filter_fn"]:
            takes_network = len(inspect.signature(convert).parameters) > 1
            state = convert(state, network) if takes_network else convert(state)
        load_fully(network, state, checkpoint.path, spare=not asked["strict"])

    def trained(checkpoint: Checkpoint) -> None:
        check_timm_args(checkpoint, spec, card, _trainer_card(checkpoint) or card)
        load_fully(network, checkpoint.state, checkpoint.path)

    weights = load_weights(network, model, download, published=published, trained=trained)
    return Supervised(network.eval(), inputs, weights, outputs)


def _config(name: str, folder: Path | None) -> dict[str, Any]:
    if folder:
        return dict(load_model_config_from_path(folder)[0])
    if not is_model(name):
        raise EffrobError(f"timm has no model '{name}'. {nearest(name, timm.list_models())}")
    try:
        config = get_pretrained_cfg(name)
    except RuntimeError as error:
        raise EffrobError(f"{error} Check the tag.") from None
    return vars(config) if config else {}


def _outputs(model: Model, card: Card) -> ClassSpace:
    if model.spec.uses_published_weights:
        check_head(card, model.spec.identifier, len(model.classes) if model.classes else None)
    outputs = model.classes or resolve_classes(card.label_space or list(card.label_names))
    if model.spec.uses_published_weights and len(outputs) != card.outputs:
        raise EffrobError(
            f"The config of {model.spec.identifier} names {len(outputs):,} labels for "
            f"{card.outputs:,} outputs. List them under `classes`."
        )
    return outputs


def _trainer_card(checkpoint: Checkpoint) -> Card | None:
    """The card that timm's trainer took its defaults from."""
    try:
        config = get_pretrained_cfg(str(checkpoint.trainer_args.get("model")))
    except RuntimeError:
        return None
    return timm_card(vars(config)) if config else None
