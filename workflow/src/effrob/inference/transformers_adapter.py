"""transformers' classifiers, CLIPs and backbones, from local files and the library's own code."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers

from effrob.inference.checkpoints import Checkpoint, building, misfit_error, refuse_partial
from effrob.inference.classifier import Backbone, linear_backbone
from effrob.inference.supervised import Supervised, outputs_of
from effrob.inference.transformers_files import LOCAL_ONLY, reading
from effrob.inference.transformers_heads import (
    head_layers,
    is_in_final_norm,
    set_labels,
    without_head,
)
from effrob.inference.transformers_processor import processor_card
from effrob.inference.weights import load_weights
from effrob.inference.zero_shot import ZeroShot, text_cache, without, wording_of
from effrob.models.cards import Card, preprocessing
from effrob.models.downloads import Download
from effrob.models.folders import tokenizer_files
from effrob.models.head_labels import class_names
from effrob.models.transformers_library import (
    LIBRARY,
    check_config,
    has_text_tower,
)
from effrob.spec.collecting import batched
from effrob.spec.errors import EffrobError
from effrob.spec.models import Model
from effrob.spec.provenance import Weights

_PROMPTS_AT_ONCE = 128


class OneOutput(torch.nn.Module):
    """A model of the library, from images to one tensor."""

    def __init__(self, model: Any, method: str, output: str, *, flips: bool, resized: bool) -> None:
        super().__init__()
        self.model, self._method, self._output, self._flips = model, method, output, flips
        resizes = resized and _takes(getattr(model, method), "interpolate_pos_encoding")
        self._options = {"interpolate_pos_encoding": True} if resizes else {}

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        images = images.flip(1) if self._flips else images
        outputs = getattr(self.model, self._method)(images, return_dict=True, **self._options)
        if (found := outputs.get(self._output)) is None:
            raise EffrobError(
                f"transformers gives {type(self.model).__name__} neither a classifier nor pooled "
                "features, so there is no single feature vector for an image. Use timm's copy of "
                "the model, such as vit_base_patch16_224.mae, or pool its outputs in a `factory`."
            )
        return found.flatten(1)  # type: ignore[no-any-return]


def classifier(model: Model, download: Download, cache: Path) -> Supervised | ZeroShot:
    builder = _Builder(model, download)
    if builder.is_clip:
        return _zero_shot(builder, model, download, cache)
    config = builder.config
    by_number = config.id2label or dict.fromkeys(range(config.num_labels), "LABEL_")
    labels = [label for _, label in sorted(by_number.items())]
    is_unnamed = all(label.startswith("LABEL_") for label in labels)
    names = () if is_unnamed or model.classes else class_names(labels)
    outputs = outputs_of(model, Card(outputs=len(labels), label_names=names))
    if not model.spec.uses_published_weights:
        set_labels(config, (one.name for one in outputs))
    network, weights = builder.with_weights()
    return Supervised(builder.image_tower(network), builder.inputs, weights, outputs)


def backbone(model: Model, download: Download, pretrained: bool) -> Backbone:
    """A backbone whose features are the input of the library's own head."""
    builder = _Builder(model, download)
    network, weights = builder.with_weights() if pretrained else (builder.at_random(), None)
    return linear_backbone(builder.image_tower(network), builder.inputs, weights)


def _zero_shot(builder: "_Builder", model: Model, download: Download, cache: Path) -> ZeroShot:
    tokenizer_files(builder.folder)
    with reading(f"The tokenizer of {model.spec.identifier}"):
        tokenizer = transformers.AutoTokenizer.from_pretrained(builder.folder, **LOCAL_ONLY)
    clip, weights = builder.with_weights()
    text_tower: Any = without(clip, {"vision_model", "visual_projection"})
    # SigLIP reads its last token, so it needs the padding that it was trained with.
    padding = "max_length" if clip.config.model_type == "siglip" else "longest"
    length = clip.config.text_config.max_position_embeddings

    def embed(prompts: list[str], device: torch.device) -> torch.Tensor:
        parts = []
        for batch in batched(prompts, _PROMPTS_AT_ONCE):
            tokens = tokenizer(
                batch, padding=padding, max_length=length, truncation=True, return_tensors="pt"
            ).to(device)
            features = text_tower.get_text_features(tokens.input_ids, tokens.get("attention_mask"))
            parts.append(features.pooler_output)
        return torch.cat(parts)

    texts = text_cache(cache, model, weights, download)
    images, wording = builder.image_tower(clip), wording_of(model, download)
    return ZeroShot(images, builder.inputs, weights, model, text_tower, embed, texts, wording)


class _Builder:
    def __init__(self, model: Model, download: Download) -> None:
        self._model, self._download, spec = model, download, model.spec
        folder = spec.folder or download.folder
        assert folder
        check_config(spec, saved := LIBRARY.layout.read_config(folder))
        self.folder, self.is_clip = folder, has_text_tower(saved)
        if saved["model_type"] not in transformers.CONFIG_MAPPING:
            raise EffrobError(
                f"transformers {transformers.__version__} has no '{saved['model_type']}', and "
                "code that comes with a model is never run. Upgrade it, or use a `factory`."
            )
        with reading(f"The config of {spec.identifier}"):
            kind = transformers.CONFIG_MAPPING[saved["model_type"]]
            self.config: Any = kind.from_dict(_inert(saved))
        self._class = self._model_class()
        self._card, self._flips = processor_card(folder, self.config, spec)
        self.inputs = preprocessing(self._card, spec)
        self._is_classifier = "ForImageClassification" in self._class.__name__
        self._cut_off: list[str] = []
        if spec.is_backbone and self._is_classifier:
            set_labels(self.config, ("any", "two"))
            with reading(spec.identifier):
                self._cut_off = head_layers(self._class, self.config)

    def _model_class(self) -> Any:
        kind, spec = type(self.config), self._model.spec
        heads: Any = transformers.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING
        if self.is_clip or (spec.is_backbone and kind not in heads):
            with reading(spec.identifier):
                return transformers.MODEL_MAPPING[kind]
        if kind not in heads:
            raise EffrobError(
                f"{spec.identifier} is not one of transformers' built-in image classifiers."
            )
        known = heads[kind] if isinstance(heads[kind], tuple) else (heads[kind],)
        saved = () if spec.is_backbone else self.config.architectures or ()
        return next((one for one in known if one.__name__ in saved), known[0])

    def with_weights(self) -> tuple[Any, Weights]:
        return load_weights(
            self._model, self._download, self._card, published=self._loaded, trained=self._trained
        )

    def at_random(self) -> Any:
        with building(self._model.spec.identifier, random=True):
            return without_head(self._class(self.config).float(), self._cut_off)

    def _trained(self, checkpoint: Checkpoint) -> Any:
        with torch.device("meta"):
            empty = self.at_random()
        return self._loaded(Checkpoint(checkpoint.path, checkpoint.state_for(empty)))

    def _loaded(self, checkpoint: Checkpoint) -> Any:
        """Let the library rename the weights of its earlier versions, but refuse missing ones."""
        with reading(str(checkpoint.path)):
            network, report = self._class.from_pretrained(
                None,
                config=self.config,
                state_dict=checkpoint.state,
                dtype=torch.float32,
                ignore_mismatched_sizes=True,
                output_loading_info=True,
            )
        kept = without_head(network, self._cut_off).state_dict()
        if misfits := sorted(one for one in report["mismatched_keys"] if one[0] in kept):
            raise misfit_error(checkpoint.path, misfits)
        missing, surplus = kept.keys() & report["missing_keys"], report["unexpected_keys"]
        if self._model.spec.is_backbone:
            # It leaves out the heads that it was trained with, whatever their names.
            missing, surplus = {key for key in missing if not is_in_final_norm(network, key)}, ()
        refuse_partial(checkpoint.path, sorted(missing), sorted(surplus))
        return network

    def image_tower(self, network: Any) -> OneOutput:
        if self.is_clip:
            network = without(network, {"text_model", "text_projection"})
        method = "get_image_features" if self.is_clip else "forward"
        output = "logits" if self._is_classifier else "pooler_output"
        resized = self.inputs.geometry.size != self._card.size
        tower = OneOutput(network, method, output, flips=self._flips, resized=resized).eval()
        if resized or self._model.spec.is_backbone:
            self._try_one_image(tower, resized)
        return tower

    def _try_one_image(self, tower: OneOutput, resized: bool) -> None:
        """Run one image, to get a clear error from a network that refuses this size or input."""
        height, width = self.inputs.geometry.size
        try:
            with torch.no_grad():
                tower(torch.zeros(1, 3, height, width))
        except (AttributeError, IndexError, RuntimeError, TypeError, ValueError) as error:
            remedy = "Its weights may be tied to one size: remove `image_size`."
            raise EffrobError(
                f"transformers cannot run {self._model.spec.identifier} on an image of "
                f"{height}×{width} px ({' '.join(str(error).split())[:200]}). "
                f"{remedy if resized else 'Choose another model, or call it in a `factory`.'}"
            ) from None


def _inert(config: Any) -> Any:
    """The config without settings that name code, such as an attention kernel on the hub."""
    if not isinstance(config, dict):
        return config
    kept = (key for key in config if key != "auto_map" and "implementation" not in key)
    return {key: _inert(config[key]) for key in kept}


def _takes(function: Callable[..., Any], name: str) -> bool:
    return name in inspect.signature(function).parameters
