"""transformers' classifiers, CLIPs and backbones, from local files and the library's own code."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

from effrob.data.geometry import to_pixels
from effrob.inference.checkpoints import Checkpoint, building, refuse_partial
from effrob.inference.classifier import Backbone, linear_backbone
from effrob.inference.supervised import Supervised, outputs_of
from effrob.inference.weights import load_weights
from effrob.inference.zero_shot import ZeroShot, text_cache, without, wording_of
from effrob.models.cards import Card, as_values, crop_share, preprocessing
from effrob.models.downloads import Download
from effrob.models.folders import tokenizer_files
from effrob.models.head_labels import class_names
from effrob.models.transformers_library import (
    LIBRARY,
    PROCESSOR_FILES,
    check_config,
    has_text_tower,
)
from effrob.spec.errors import EffrobError, some
from effrob.spec.models import Model, ModelSpec
from effrob.spec.provenance import Weights

_LOCAL: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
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
            raise EffrobError(f"{type(self.model).__name__} has no pooled features to train on.")
        return found.flatten(1)  # type: ignore[no-any-return]


def classifier(model: Model, download: Download, cache: Path) -> Supervised | ZeroShot:
    builder = _Builder(model, download)
    if builder.is_clip:
        return _zero_shot(builder, model, download, cache)
    labels = [label for _, label in sorted(builder.config.id2label.items())]
    is_unnamed = all(label.startswith("LABEL_") for label in labels)
    names = () if is_unnamed or model.classes else class_names(labels)
    outputs = outputs_of(model, Card(outputs=len(labels), label_names=names))
    builder.config.id2label = {index: one.name for index, one in enumerate(outputs)}
    network, weights = builder.with_weights()
    return Supervised(builder.image_tower(network), builder.inputs, weights, outputs)


def backbone(model: Model, download: Download, pretrained: bool) -> Backbone:
    """Its features are those that the library's own head would get."""
    builder = _Builder(model, download)
    builder.config.id2label = {}
    network, weights = builder.with_weights() if pretrained else (builder.at_random(), None)
    return linear_backbone(builder.image_tower(network), builder.inputs, weights)


def _zero_shot(builder: "_Builder", model: Model, download: Download, cache: Path) -> ZeroShot:
    tokenizer_files(builder.folder)
    with _reading(f"The tokenizer of {model.spec.identifier}"):
        tokenizer = transformers.AutoTokenizer.from_pretrained(builder.folder, **_LOCAL)
    clip, weights = builder.with_weights()
    text_tower: Any = without(clip, {"vision_model", "visual_projection"})
    # SigLIP reads its last token, so it needs the padding that it was trained with.
    padding = "max_length" if clip.config.model_type == "siglip" else "longest"
    length = clip.config.text_config.max_position_embeddings

    def embed(prompts: list[str], device: torch.device) -> torch.Tensor:
        parts = []
        for start in range(0, len(prompts), _PROMPTS_AT_ONCE):
            batch = prompts[start : start + _PROMPTS_AT_ONCE]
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
        with _reading(f"The config of {spec.identifier}"):
            kind = transformers.CONFIG_MAPPING[saved["model_type"]]
            self.config: Any = kind.from_dict(_inert(saved))
        self._class = self._model_class()
        self._card, self._flips = _processor_card(folder, self.config, spec)
        self.inputs = preprocessing(self._card, spec)

    def _model_class(self) -> Any:
        kind, spec = type(self.config), self._model.spec
        heads: Any = transformers.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING
        if self.is_clip or (spec.is_backbone and kind not in heads):
            with _reading(spec.identifier):
                return transformers.MODEL_MAPPING[kind]
        if kind not in heads:
            raise EffrobError(f"{spec.identifier} is no image classifier of transformers' own.")
        known = heads[kind] if isinstance(heads[kind], tuple) else (heads[kind],)
        saved = () if spec.is_backbone else self.config.architectures or ()
        return next((one for one in known if one.__name__ in saved), known[0])

    def with_weights(self) -> tuple[Any, Weights]:
        return load_weights(
            self._model, self._download, self._card, published=self._loaded, trained=self._trained
        )

    def at_random(self) -> Any:
        with building(self._model.spec.identifier, random=True):
            return self._class(self.config).float()

    def _trained(self, checkpoint: Checkpoint) -> Any:
        with torch.device("meta"):
            empty = self.at_random()
        return self._loaded(Checkpoint(checkpoint.path, checkpoint.state_for(empty)))

    def _loaded(self, checkpoint: Checkpoint) -> Any:
        """The library renames weights of its earlier versions, but makes up missing ones."""
        with _reading(str(checkpoint.path)):
            network, report = self._class.from_pretrained(
                None,
                config=self.config,
                state_dict=checkpoint.state,
                dtype=torch.float32,
                ignore_mismatched_sizes=True,
                output_loading_info=True,
            )
        if misfits := sorted(key for key, *_ in report["mismatched_keys"]):
            raise EffrobError(
                f"{checkpoint.path} does not fit the model in {some(misfits, 3)}. Check that the "
                "config and `classes` are as in training."
            )
        # A backbone leaves out the heads that it was trained with, whatever their names.
        surplus = () if self._model.spec.is_backbone else report["unexpected_keys"]
        refuse_partial(checkpoint.path, sorted(report["missing_keys"]), sorted(surplus))
        return network

    def image_tower(self, network: Any) -> OneOutput:
        if self.is_clip:
            network = without(network, {"text_model", "text_projection"})
        method = "get_image_features" if self.is_clip else "forward"
        output = "logits" if "ForImageClassification" in type(network).__name__ else "pooler_output"
        resized = self.inputs.geometry.size != self._card.size
        return OneOutput(network, method, output, flips=self._flips, resized=resized).eval()


def _processor_card(folder: Path, config: Any, spec: ModelSpec) -> tuple[Card, bool]:
    """The preprocessing that gives the processor's own pixels, and whether they are BGR.

    Each processor reads its sizes in its own way, so the readings are tried against it.
    """
    keys = [key for key in Card().settings() if key != "crop_mode" and getattr(spec, key) is None]
    remedy = f"Set {', '.join(f'`{key}`' for key in keys)}, as in validation."
    if not any((folder / name).is_file() for name in PROCESSOR_FILES):
        if keys:
            raise EffrobError(f"{spec.identifier} has no {PROCESSOR_FILES[0]}. {remedy}")
        return Card(rules="transformers"), False
    noise = np.random.default_rng(0).integers(0, 256, (61, 97, 3), dtype=np.uint8)
    probes = [Image.fromarray(noise), Image.fromarray(noise.transpose(1, 0, 2))]
    with _reading(f"The image processor of {spec.identifier}"):
        processor = transformers.AutoImageProcessor.from_pretrained(
            folder, config=config, backend="pil", **_LOCAL
        )
        wanted = [processor(one, return_tensors="np")["pixel_values"][0] for one in probes]
    flips = bool(getattr(processor, "do_flip_channel_order", False))
    wanted = [np.moveaxis(pixels[::-1] if flips else pixels, 0, -1) for pixels in wanted]
    for card in _readings(processor, *wanted[0].shape[:2]):
        if all(_gives(card, *pair) for pair in zip(probes, wanted, strict=True)):
            return card, flips
    if keys:
        raise EffrobError(f"effrob cannot reproduce the processor of {spec.identifier}. {remedy}")
    return Card(rules="transformers"), flips


def _readings(processor: Any, height: int, width: int) -> Iterator[Card]:
    size = getattr(processor, "size", None)
    stated = [getattr(size, key, None) for key in ("shortest_edge", "height")]
    shares = (getattr(processor, "crop_pct", None) or 1, 0.875)
    resizes = dict.fromkeys([height, *filter(None, stated), *(int(height / s) for s in shares)])
    is_scaled = getattr(processor, "do_normalize", False)
    mean = as_values(processor.image_mean if is_scaled else 0.0)
    std = as_values(processor.image_std if is_scaled else 1.0)
    squared = tuple(value**2 for value in std)  # EfficientNet divides twice
    resample = Image.Resampling(getattr(processor, "resample", None) or 0).name.lower()
    fixed = {"rules": "transformers", "size": (height, width), "interpolation": resample}
    for resize, mode, scale in product(resizes, ("center", "squash"), (std, squared)):
        crop = {"crop_pct": crop_share(height, resize), "crop_mode": mode}
        yield Card.model_validate(fixed | crop | {"mean": mean, "std": scale})


def _gives(card: Card, image: Image.Image, wanted: Any) -> bool:
    inputs = preprocessing(card, ModelSpec())
    levels = 255 * (wanted * np.array(inputs.std) + inputs.mean)
    ours = to_pixels(image, inputs.geometry)
    return ours.shape == levels.shape and np.allclose(ours, levels, rtol=0, atol=0.5)


def _inert(config: Any) -> Any:
    """Without the settings that name code, such as an attention kernel on the hub."""
    if not isinstance(config, dict):
        return config
    kept = (key for key in config if key != "auto_map" and "implementation" not in key)
    return {key: _inert(config[key]) for key in kept}


def _takes(function: Callable[..., Any], name: str) -> bool:
    return name in inspect.signature(function).parameters


@contextmanager
def _reading(what: str) -> Iterator[None]:
    """Without the library's progress bars, and its report on weights that we check ourselves."""
    logging: Any = transformers.logging
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # each damage has its own error type
        reason = " ".join(str(error).split())[:400]
        raise EffrobError(f"{what} cannot be loaded by transformers: {reason}") from None
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
