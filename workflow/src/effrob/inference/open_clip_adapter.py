"""open_clip zero-shot classifiers and image towers, built from local files alone."""

import copy
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import open_clip
import torch
from open_clip.convert import convert_state_dict
from open_clip.model import convert_to_custom_text_state_dict, resize_pos_embed
from open_clip.naflex_convert import convert_naflex_state_dict

from effrob.inference.checkpoints import Checkpoint, State, building, load_fully
from effrob.inference.classifier import Backbone, linear_backbone
from effrob.inference.open_clip_prompts import encode
from effrob.inference.weights import load_weights
from effrob.inference.zero_shot import ZeroShot, text_cache, without, wording_of
from effrob.models.cards import Card, preprocessing
from effrob.models.downloads import Download
from effrob.models.open_clip_library import (
    LIBRARY,
    TIKTOKEN_KEYS,
    chosen_quick_gelu,
    clip_card,
    text_config,
)
from effrob.spec.errors import EffrobError, nearest
from effrob.spec.models import Model, ModelSpec
from effrob.spec.provenance import Weights

_TEXT_PARTS = {"text", "text_decoder", "transformer", "token_embedding", "ln_final"}
_TEXT_PARTS |= {"positional_embedding", "text_projection", "attn_mask"}
_SCALARS = ("logit_scale", "logit_bias")


class ImageTower(torch.nn.Module):
    def __init__(self, clip: Any) -> None:
        super().__init__()
        self.clip: Any = without(clip, _TEXT_PARTS)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        features: torch.Tensor = self.clip.encode_image(images, normalize=False)
        return features


def classifier(model: Model, download: Download, cache: Path) -> ZeroShot:
    builder = _Builder(model, download)
    clip, weights = builder.with_weights()
    text_tower = without(clip, {"visual"})
    tokenizer_config = json.dumps(_tokenizer_config(builder.config), sort_keys=True)

    def embed(prompts: list[str], device: torch.device) -> torch.Tensor:
        return encode(text_tower, _tokenizer(tokenizer_config)(prompts), device)

    texts = text_cache(cache, model, weights, download)
    images, wording = ImageTower(clip).eval(), wording_of(model, download)
    return ZeroShot(images, builder.inputs, weights, model, text_tower, embed, texts, wording)


def backbone(model: Model, download: Download, pretrained: bool) -> Backbone:
    builder = _Builder(model, download)
    clip, weights = builder.with_weights() if pretrained else (builder.at_random(), None)
    return linear_backbone(ImageTower(clip), builder.inputs, weights)


def registry() -> dict[str, dict[str, Card]]:
    cards: dict[str, dict[str, Card]] = {}
    for name in open_clip.list_models():
        config = open_clip.get_model_config(name)
        tags = open_clip.list_pretrained_tags_by_model(name)
        cards[name] = {"": clip_card(config, {})}
        for tag in tags:
            entry = open_clip.get_pretrained_cfg(name, tag)
            # ViT-B-16-plus-240's laion400m_e32 names e31's repository, but has its own URL.
            hub_tag = entry.get("hf_hub", "").rstrip("/").rpartition(".")[2]
            if hub_tag != tag and hub_tag in tags and entry.get("url"):
                entry = entry | {"hf_hub": ""}
            cards[name][tag] = clip_card(config, entry)
    return cards


class _Builder:
    def __init__(self, model: Model, download: Download) -> None:
        self._model, self._download, spec = model, download, model.spec
        self.config, self._card = clip_config(spec, download.folder)
        _point_at_local_files(self.config, spec, download)
        self.inputs = preprocessing(self._card, spec)
        height, width = size = self.inputs.geometry.size
        self._is_resized = size != self._card.size
        # Published weights of a timm tower are resized after loading; trained ones have their size.
        self._resize_later = (
            self._is_resized and spec.uses_published_weights and _has_timm_tower(self.config)
        )
        if self._is_resized and not self._resize_later:
            self.config["vision_cfg"]["image_size"] = height if height == width else size

    def with_weights(self) -> tuple[Any, Weights]:
        clip, weights = load_weights(
            self._model, self._download, self._card, published=self._loaded, trained=self._loaded
        )
        return self._finished(clip), weights

    def at_random(self) -> Any:
        return self._finished(self._new(random=True))

    def _new(self, *, random: bool) -> Any:
        spec = self._model.spec
        forced = {key: value for key, value in spec.args.items() if key.startswith("force_")}
        with building(spec.identifier, random=random), _as_folder(self.config) as name:
            return open_clip.create_model(name, load_weights=False, pretrained_text=False, **forced)

    def _loaded(self, checkpoint: Checkpoint) -> Any:
        clip = self._new(random=False)
        state = _converted(checkpoint.state_for(clip), clip, self._is_resized)
        load_fully(clip, state, checkpoint.path)
        return clip

    def _finished(self, clip: Any) -> Any:
        if self._resize_later:
            clip.visual.set_input_size(self.inputs.geometry.size)
        return clip.eval()


def clip_config(spec: ModelSpec, snapshot: Path | None) -> tuple[dict[str, Any], Card]:
    """The `model_cfg` to build, with the activation that its weights need, and its card."""
    if folder := spec.folder or snapshot:
        config = open_clip.get_model_config(f"local-dir:{folder}")
        saved = LIBRARY.layout.read_config(folder)
        tag = saved.get("preprocess_cfg") or {}
    else:
        name, tag_name = LIBRARY.split_name(spec)
        config, tag = open_clip.get_model_config(name), open_clip.get_pretrained_cfg(name, tag_name)
        if config is None:
            hint = nearest(name, open_clip.list_models())
            raise EffrobError(f"open_clip has no model '{name}'. {hint}")
        if tag_name and not tag:
            hint = nearest(tag_name, open_clip.list_pretrained_tags_by_model(name))
            raise EffrobError(f"{name} has no tag '{tag_name}'. {hint}")
    config |= {k: copy.deepcopy(v) for k, v in spec.args.items() if not k.startswith("force_")}
    card = clip_card(config, tag)
    if card.refusal:
        raise EffrobError(f"{spec.identifier} {card.refusal}")
    chosen = chosen_quick_gelu(spec)
    config["quick_gelu"] = card.quick_gelu if chosen is None else chosen
    if length := spec.args.get("force_context_length"):
        text_config(config)["context_length"] = length
    return config, card


def _has_timm_tower(config: dict[str, Any]) -> bool:
    return bool(config["vision_cfg"].get("timm_model_name"))


def _point_at_local_files(config: dict[str, Any], spec: ModelSpec, download: Download) -> None:
    text = text_config(config)
    for key in ("hf_tokenizer_name", "hf_model_name"):
        if not text.get(key):
            continue
        own = spec.folder if key == "hf_tokenizer_name" else None
        if (found := own or download.text_folders.get(text[key])) is None:
            raise EffrobError(
                f"{text[key]} is needed, but was not fetched. Save the model as a folder with "
                "this text config, and name it with `local-dir:`."
            )
        text[key] = str(found.absolute())
    if folder := spec.folder or download.folder:
        text |= {key: str(folder.absolute() / text[key]) for key in TIKTOKEN_KEYS if text.get(key)}


@contextmanager
def _as_folder(config: dict[str, Any]) -> Iterator[str]:
    """A name for this config. open_clip builds only what its registry or a folder holds."""
    logger = logging.getLogger("open_clip.factory")  # it would warn of weights that we load next
    was_disabled, logger.disabled = logger.disabled, True
    try:
        with TemporaryDirectory() as folder:
            Path(folder, LIBRARY.layout.config).write_text(json.dumps({"model_cfg": config}))
            if tokenizer := text_config(config).get("hf_tokenizer_name"):
                for file in Path(tokenizer).iterdir():
                    if file.name != LIBRARY.layout.config:
                        Path(folder, file.name).symlink_to(file)
            yield f"local-dir:{folder}"
    except ImportError as error:
        raise EffrobError(f"{error}. Run pip install 'effrob[transformers]'.") from None
    finally:
        logger.disabled = was_disabled


def _tokenizer_config(config: dict[str, Any]) -> dict[str, Any]:
    """The config without the towers' sizes, so that most models share one tokenizer."""
    sizes = ("width", "heads", "layers", "mlp_ratio")
    return {
        part: {key: value for key, value in config[part].items() if key not in sizes}
        for part in ("text_cfg", "multimodal_cfg")
        if part in config
    }


@lru_cache(maxsize=8)
def _tokenizer(config: str) -> Any:
    with _as_folder(json.loads(config)) as name:
        return open_clip.get_tokenizer(name)


def _converted(state: State, clip: Any, is_resized: bool) -> State:
    """open_clip's conversions, but position embeddings are resized only on request."""
    state = convert_naflex_state_dict(clip, convert_state_dict(clip, state))
    own = clip.state_dict()
    if "positional_embedding" in state and "positional_embedding" not in own:
        state = convert_to_custom_text_state_dict(state)
    if is_resized:
        resize_pos_embed(state, clip)
    # The logits' scale and bias change no ranking, and position ids are not learned.
    unused = (*_SCALARS, "text.transformer.embeddings.position_ids")
    kept = {key: value for key, value in state.items() if key not in unused}
    return kept | {key: own[key] for key in unused if key in own}
