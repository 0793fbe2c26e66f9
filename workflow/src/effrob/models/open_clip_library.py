"""open_clip's names, tags and configs."""

import importlib.util
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from effrob.models.cards import CROP_MODES, Card, Config, as_pair, as_values
from effrob.models.catalogue import Catalogue
from effrob.models.folders import Layout, tokenizer_files
from effrob.models.library import NETWORK_KEYS
from effrob.models.registered import Registered
from effrob.models.settings import check_own_args
from effrob.spec.classes import ClassSpace
from effrob.spec.errors import EffrobError, some
from effrob.spec.models import Model, ModelSpec, Origin, Wording

if TYPE_CHECKING:
    from effrob.models.hub import Hub

TIKTOKEN_KEYS = ("tiktoken_bpe_path", "tiktoken_config_path")
_OPENAI_MEAN = (0.48145466, 0.4578275, 0.40821073)
_OPENAI_STD = (0.26862954, 0.26130258, 0.27577711)
_WEIGHTS = (
    "open_clip_model.safetensors",
    "open_clip_pytorch_model.safetensors",
    "open_clip_pytorch_model.bin",
)
_OWN_ARGS = {"pretrained", "load_weights", "weights_only", "require_pretrained"}
_OWN_ARGS |= {"cache_dir", "device", "dtype", "precision"}
_ARGS_WITH_KEYS = {"force_image_size": "`image_size`", "force_preprocess_cfg": "`mean` and `std`"}
_PREPROCESSING = ("mean", "std", "crop_mode", "interpolation")


class OpenClip(Registered):
    distribution = "open_clip_torch"
    takes = NETWORK_KEYS | {"pretrained", "revision", "prompts", "class_names"}
    instead = {
        "classes": "It takes the test set's classes; reword them with `class_names`.",
        "crop_pct": "Its crop keeps the whole shorter side.",
        "resolution": "Set `image_size`.",
    }
    layout = Layout("open_clip", "open_clip_config.json", "model_cfg", _WEIGHTS)
    separator = ":"
    where_tags_go = "under `pretrained`"
    needs_a_tag = "'{0}' alone has random weights. Set `pretrained` or `checkpoint`."

    def split_name(self, spec: ModelSpec) -> tuple[str, str]:
        return spec.identifier.replace("/", "-"), (spec.pretrained or "").lower().replace("-", "_")

    def naming(self, architecture: str, tag: str) -> dict[str, str]:
        return {"open_clip": architecture, "pretrained": tag}

    def check(self, spec: ModelSpec) -> None:
        super().check(spec)
        if spec.pretrained and (
            "/" in spec.pretrained or spec.pretrained.endswith((".pt", ".bin"))
        ):
            raise EffrobError("`pretrained` takes a tag. Name a file with `checkpoint`.")
        for key in filter(_ARGS_WITH_KEYS.get, spec.args):
            raise EffrobError(f"args: replace `{key}` with the model's {_ARGS_WITH_KEYS[key]}.")
        check_own_args(spec, _OWN_ARGS)

    def config_card(self, config: Config) -> Card:
        return clip_card(config["model_cfg"], config.get("preprocess_cfg") or {})

    def check_registered(self, spec: ModelSpec, catalogue: Catalogue) -> None:
        """Refuse a checkpoint whose preprocessing or QuickGELU is in doubt, for lack of a tag."""
        architecture, tag = self.split_name(spec)
        if tag or spec.checkpoint is None:
            return
        plain = catalogue.card(architecture, "")
        cards = {tag: catalogue.card(architecture, tag) for tag in catalogue.tags(architecture)}
        unset = [key for key in _PREPROCESSING if getattr(spec, key) is None]
        unusual = [
            tag
            for tag, card in cards.items()
            if any(getattr(card, key) != getattr(plain, key) for key in unset)
        ]
        if unusual:
            raise EffrobError(
                f"The published {architecture} is not preprocessed as open_clip's default. If the "
                f"checkpoint comes from it, set `pretrained` to its tag ({some(unusual)}); "
                f"otherwise set {', '.join(f'`{key}`' for key in unset)}."
            )
        quick = [tag for tag, card in cards.items() if card.quick_gelu != plain.quick_gelu]
        if quick and spec.checkpoint.name in _WEIGHTS and chosen_quick_gelu(spec) is None:
            raise EffrobError(
                f"{spec.checkpoint} looks like a download, and some of {architecture}'s tags need "
                f"QuickGELU ({some(quick)}). Set `pretrained` to the file's tag or, for your own "
                "weights, `args: {force_quick_gelu: false}` or true."
            )

    def check_card(self, card: Card, spec: ModelSpec, classes: ClassSpace | None) -> None:
        if card.refusal:
            raise EffrobError(f"{spec.identifier} {card.refusal}")
        needs_transformers = card.origin.tokenizer or card.origin.text_tower
        if needs_transformers and importlib.util.find_spec("transformers") is None:
            raise EffrobError(
                f"{spec.identifier} needs transformers: pip install 'effrob[transformers]'."
            )

    def trainer_defaults(
        self, spec: ModelSpec, options: Mapping[str, Any], catalogue: Catalogue
    ) -> dict[str, Any]:
        """Its trainer takes the preprocessing from the tag, but the activation from the name."""
        names = self.naming(str(options.get("model")), str(options.get("pretrained") or ""))
        architecture, tag = self.split_name(spec.model_copy(update=names))
        if not catalogue.has(architecture):
            return {}
        card = catalogue.card(architecture, tag if catalogue.has(architecture, tag) else "")
        settings = {key: getattr(card, key) for key in _PREPROCESSING}
        return settings | {"args.force_quick_gelu": catalogue.card(architecture, "").quick_gelu}

    def lacking_args(self, spec: ModelSpec, card: Card, used: Mapping[str, Any]) -> dict[str, Any]:
        is_quick = used.get("force_quick_gelu", card.quick_gelu)
        is_open = chosen_quick_gelu(spec) is None
        return {"force_quick_gelu": is_quick} if is_open and is_quick != card.quick_gelu else {}

    def guessed(self, spec: ModelSpec, card: Card) -> dict[str, Any]:
        """The assumed settings. QuickGELU is one: no file shows it, and fine-tuning may drop it."""
        if spec.folder or spec.repo or (spec.uses_published_weights and not spec.checkpoint):
            return {}
        guesses = {} if spec.pretrained else {key: getattr(card, key) for key in _PREPROCESSING}
        is_settled = "quickgelu" in spec.identifier or (spec.pretrained and not card.quick_gelu)
        if not is_settled and chosen_quick_gelu(spec) is None:
            guesses["args"] = {"force_quick_gelu": card.quick_gelu}
        return guesses

    def support_files(self, folder: Path) -> list[Path]:
        files = super().support_files(folder) + [folder / name for name in self._tiktoken(folder)]
        return files + (
            tokenizer_files(folder) if self.folder_card(folder).origin.tokenizer else []
        )

    def digest_settings(self, spec: ModelSpec, card: Card | None) -> dict[str, Any]:
        settings = super().digest_settings(spec, card)
        if chosen_quick_gelu(spec) is False and (card is None or card.quick_gelu):
            # The first release kept QuickGELU on here, so its shards are of another network.
            settings["activation"] = "gelu"
        return settings

    def download(self, spec: ModelSpec, origin: Origin | None, hub: "Hub") -> None:
        super().download(spec, origin, hub)
        if spec.repo:
            for name in self._tiktoken(hub.config(spec.repo, self.layout.config)):
                hub.file(spec.repo, name)

    def is_zero_shot(self, model: Model) -> bool:
        return not model.spec.is_backbone

    def wording(self, spec: ModelSpec, card: Card | None) -> Wording | None:
        """Its tokenizers set the letter case. A `train` command saw class names as they are."""
        if spec.train:
            return Wording()
        if spec.repo:
            return None
        card = card or (self.folder_card(spec.folder) if spec.folder else Card())
        return Wording(spaces=not card.cleans_underscores)

    def _tiktoken(self, folder: Path) -> list[str]:
        text = text_config(self.layout.read_config(folder)["model_cfg"])
        return [text[key] for key in TIKTOKEN_KEYS if text.get(key)]


def chosen_quick_gelu(spec: ModelSpec) -> bool | None:
    """The entry's own choice of activation, which wins over the tag's."""
    given = [spec.args[key] for key in ("force_quick_gelu", "quick_gelu") if key in spec.args]
    return any(given) if given else None


def clip_card(model: Config, tag: Config) -> Card:
    """The card of a `model_cfg`, with a tag's entry in the registry or a `preprocess_cfg`."""
    text = text_config(model)
    cleaning = (text.get("tokenizer_kwargs") or {}).get("clean")
    repo, _, filename = (tag.get("hf_hub") or "").rpartition("/")
    return Card.model_validate(
        {
            "rules": "open_clip",
            "size": as_pair(model.get("vision_cfg", {}).get("image_size", 224)),
            "crop_pct": 1,
            "crop_mode": CROP_MODES[tag.get("resize_mode") or "shortest"],
            "interpolation": "bilinear" if tag.get("interpolation") == "bilinear" else "bicubic",
            "mean": as_values(tag.get("mean") or _OPENAI_MEAN),
            "std": as_values(tag.get("std") or _OPENAI_STD),
            "fill": tag.get("fill_color") or 0,
            # On if either says so: one tag omits the flag that its architecture needs.
            "quick_gelu": bool(model.get("quick_gelu") or tag.get("quick_gelu")),
            "cleans_underscores": cleaning == "canonicalize",
            "refusal": _clip_refusal(model),
            "origin": Origin(
                repo=repo or None,
                filename=filename or None,
                url=None if repo else tag.get("url") or None,
                tokenizer=text.get("hf_tokenizer_name") or None,
                text_tower=text.get("hf_model_name") or None,
            ),
        }
    )


def text_config(model: Config) -> dict[str, Any]:
    found: dict[str, Any] = model.get("text_cfg") or model.get("multimodal_cfg") or {}
    return found


def _clip_refusal(model: Config) -> str:
    if "vision_cfg" not in model:
        return "is an audio model. Choose an image-text model."
    if "genlip_cfg" in model:
        return "only generates captions, and has no text features. Choose a contrastive model."
    text = text_config(model)
    if text.get("tokenizer_type") == "tiktoken" and not text.get("tiktoken_bpe_path"):
        return (
            "downloads its tokenizer while it loads, which offline jobs cannot. Save it with "
            "open_clip.push_to_hf_hub.save_for_hf, and name that folder with `local-dir:`."
        )
    return ""


LIBRARY = OpenClip()
