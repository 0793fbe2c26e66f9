"""Hugging Face transformers' names, folders and configs."""

import importlib.util
import re
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from effrob.models.cards import Card, Config
from effrob.models.folders import TOKENIZER_FILES, Layout, check_location, read_json, weights_parts
from effrob.models.library import NETWORK_KEYS, Library
from effrob.models.patterns import is_pattern
from effrob.models.settings import require_classes
from effrob.spec.errors import EffrobError
from effrob.spec.models import Model, ModelSpec, Origin, Wording

if TYPE_CHECKING:
    from effrob.models.catalogue import Catalogues
    from effrob.models.hub import Hub

PROCESSOR_FILES = ("preprocessor_config.json", "processor_config.json")
_SUPPORT_FILES = (*PROCESSOR_FILES, *TOKENIZER_FILES)
_ADAPTER = "adapter_config.json"
_WEIGHTS = tuple(
    name + index
    for name in ("model.safetensors", "pytorch_model.bin")
    for index in ("", ".index.json")
)
_ZERO_SHOT_TYPES = ("clip", "siglip")
_LOWERING_TOKENIZERS = ("cliptokenizer", "sigliptokenizer", "siglip2tokenizer")


class Transformers(Library):
    distribution = "transformers"
    takes = NETWORK_KEYS - {"args"} | {"revision", "classes", "crop_pct", "prompts", "class_names"}
    instead = {
        "pretrained": "The repository or folder has the weights.",
        "args": "Its config.json says how it is built.",
        "resolution": "Set `image_size`.",
    }
    layout = Layout("transformers", "config.json", "model_type", _WEIGHTS)

    def spelled_out(self, spec: ModelSpec) -> ModelSpec:
        """As in the library, a folder comes before a repository of the same name."""
        if spec.folder or spec.repo:
            return spec
        name = spec.identifier
        is_path = name.startswith((".", "/", "~")) or name.count("/") > 1 or is_pattern(name)
        scheme = "local-dir" if is_path or Path(name).exists() else "hf-hub"
        return spec.model_copy(update={"transformers": f"{scheme}:{name}"})

    def check(self, spec: ModelSpec) -> None:
        check_location(spec)
        if importlib.util.find_spec("transformers") is None:
            raise EffrobError("This model needs transformers: pip install 'effrob[transformers]'.")

    def card(self, spec: ModelSpec, catalogues: "Catalogues") -> None:
        """The preprocessing is known only to the library's processor."""
        if (folder := spec.folder) and folder.is_file():
            raise EffrobError(f"{folder} is a file. Name the folder that `save_pretrained` wrote.")
        if folder:
            _refuse_adapter(spec, folder)
            check_config(spec, self.layout.read_config(folder))

    def parts(self, spec: ModelSpec) -> dict[str, Path]:
        if (folder := spec.folder) is None:
            return {}
        files = [
            path for form in (self.layout.config, *_SUPPORT_FILES) for path in folder.glob(form)
        ]
        parts = {}
        if spec.uses_published_weights:
            parts["weights"] = self._layout_of(folder).weights_file(folder)
            files += set(weights_parts(parts["weights"])) - {parts["weights"]}
        return parts | {f"folder/{path.name}": path for path in files}

    def origin(self, spec: ModelSpec, card: Card | None) -> Origin | None:
        return Origin() if spec.folder else None

    def download(self, spec: ModelSpec, origin: Origin | None, hub: "Hub") -> None:
        assert spec.repo
        folder = hub.file(spec.repo, self.layout.config, _ADAPTER).parent
        hub.files(spec.repo, (*_SUPPORT_FILES, _ADAPTER))
        _refuse_adapter(spec, folder)
        check_config(spec, self.layout.read_config(hub.config(spec.repo, self.layout.config)))
        if spec.uses_published_weights:
            hub.weights(spec.repo, self._layout_of(folder).weights)

    def _layout_of(self, folder: Path) -> Layout:
        """A config can name its own file of weights, which the library then prefers."""
        if (name := self.layout.read_config(folder).get("transformers_weights")) is None:
            return self.layout
        if Path(str(name)).name != name:
            raise EffrobError(
                f"The config in {folder} names weights in another folder, {name}. "
                "Name that file with `checkpoint`."
            )
        return replace(self.layout, weights=(name,))

    def digest_settings(self, spec: ModelSpec, card: Card | None) -> dict[str, Any]:
        settings = super().digest_settings(spec, card)
        if spec.is_backbone and self._is_pvt(spec):
            # Release 0.2.0 trained on PVT's logits, so nothing that it stored can be reused.
            settings["features"] = "before the head"
        return settings

    def _is_pvt(self, spec: ModelSpec) -> bool:
        """Whether it is a PVT, as far as planning can tell. This only affects reruns."""
        if spec.folder:
            return bool(self.layout.read_config(spec.folder)["model_type"] == "pvt")
        return re.search(r"\bpvt\b(?!-v2)", spec.identifier, re.IGNORECASE) is not None

    def is_zero_shot(self, model: Model) -> bool:
        """True for any repository, so that fetching it does not change its fingerprints."""
        spec = model.spec
        if spec.is_backbone or spec.classes:
            return False
        if spec.folder is None:
            return True
        return _folder_is_zero_shot(spec.folder, model.files[str(spec.folder / self.layout.config)])

    def wording(self, spec: ModelSpec, card: Card | None) -> Wording | None:
        """SigLIP was trained on lower case. Gemma's tokenizer, in SigLIP 2, keeps capitals."""
        if spec.is_backbone or spec.classes:
            return Wording()
        if (folder := spec.folder) is None:
            return None
        if not has_text_tower(config := self.layout.read_config(folder)):
            return Wording()
        file = folder / "tokenizer_config.json"
        tokenizer = read_json(file) if file.is_file() else {}
        is_siglip = config["model_type"] == "siglip"
        was_lower_case = tokenizer.get("do_lower_case", is_siglip)
        own = tokenizer.get("tokenizer_class") or f"{config['model_type']}Tokenizer"
        lowers_itself = str(own).lower().removesuffix("fast") in _LOWERING_TOKENIZERS
        return Wording(spaces=not spec.train, lower_case=bool(was_lower_case) and not lowers_itself)


@lru_cache(maxsize=4096)
def _folder_is_zero_shot(folder: Path, _config_digest: str) -> bool:
    return has_text_tower(LIBRARY.layout.read_config(folder))


def _refuse_adapter(spec: ModelSpec, folder: Path) -> None:
    """Refuse a model with an adapter, whose weights alone would be another model."""
    is_alone = not (folder / LIBRARY.layout.config).exists()
    if (folder / _ADAPTER).exists() and (is_alone or spec.uses_published_weights):
        raise EffrobError(
            f"{spec.folder or spec.repo} has a LoRA or other adapter ({_ADAPTER}), which effrob "
            "does not apply. Merge it into the weights with peft, as in "
            "`PeftModel.from_pretrained(base, folder).merge_and_unload().save_pretrained(new)`, "
            "save the image processor there too, and name the new folder."
        )


def has_text_tower(config: Config) -> bool:
    return config["model_type"] in _ZERO_SHOT_TYPES and not has_head(config)


def has_head(config: Config) -> bool:
    return any("ForImageClassification" in name for name in config.get("architectures") or ())


def check_config(spec: ModelSpec, config: Config) -> None:
    """Refuse a model that cannot do what its entry asks."""
    name = spec.folder or spec.repo
    if config.get("quantization_config"):
        raise EffrobError(f"{name} is quantised. Name the model in full precision.")
    if spec.is_backbone:
        return
    if has_text_tower(config):
        if spec.classes:
            raise EffrobError(
                f"`classes` does not apply to {name}, which takes the test set's classes. "
                "Reword them with `class_names`."
            )
    elif spec.prompts or spec.class_names:
        raise EffrobError(
            f"{name} is not a CLIP or SigLIP model. Remove `prompts` and `class_names`."
        )
    elif not spec.uses_published_weights:
        require_classes(spec)
    elif not has_head(config):
        raise EffrobError(
            f"{name} has no classifier head, and is not a CLIP or SigLIP model with a fixed image "
            "size. Choose a fine-tuned model, or give it a head with `train`."
        )


LIBRARY = Transformers()
