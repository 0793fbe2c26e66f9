"""timm's names, configs and heads."""

from collections.abc import Mapping
from typing import Any

from effrob.data.class_spaces import resolve_classes
from effrob.models.cards import Card, Config, as_pair, check_head
from effrob.models.catalogue import Catalogue
from effrob.models.folders import Layout
from effrob.models.library import NETWORK_KEYS
from effrob.models.registered import Registered
from effrob.models.settings import check_own_args, require_classes
from effrob.spec.classes import ClassSpace
from effrob.spec.errors import EffrobError
from effrob.spec.models import ModelSpec, Origin

_LABEL_SPACES = {
    1000: "imagenet-1k",
    11221: "imagenet-21k-miil",
    11821: "imagenet-12k",
    21841: "imagenet-22k",
    21842: "imagenet-22k-ms",
    21843: "imagenet-21k-goog",
}
_OWN_ARGS = ("pretrained", "checkpoint_path", "cache_dir", "device", "dtype", "features_only")
_TRAINING_ONLY = ("drop", "init", "grad_checkpointing", "pretrained")


class Timm(Registered):
    distribution = "timm"
    takes = NETWORK_KEYS | {"revision", "classes", "crop_pct", "resolution"}
    instead = {
        "pretrained": "Put the tag in the name, as in resnet50.a1_in1k.",
        "prompts": "Only zero-shot models have prompts.",
        "class_names": "Name the outputs with `classes`.",
    }
    layout = Layout(
        "timm", "config.json", "architecture", ("model.safetensors", "pytorch_model.bin")
    )
    separator = "."
    where_tags_go = "after a dot"
    needs_a_tag = (
        "'{0}' has no tag, and timm's default may be trained on other data. "
        "Write {0}.TAG, or give a `checkpoint`."
    )

    def split_name(self, spec: ModelSpec) -> tuple[str, str]:
        architecture, _, tag = spec.identifier.partition(".")
        return architecture, tag

    def naming(self, architecture: str, tag: str) -> dict[str, str]:
        return {"timm": f"{architecture}.{tag}"}

    def pattern(self, spec: ModelSpec) -> str:
        """As in `timm.list_models`, a star can span the dot."""
        return spec.identifier

    def check(self, spec: ModelSpec) -> None:
        super().check(spec)
        require_classes(spec)
        check_own_args(spec, _OWN_ARGS)
        if "num_classes" in spec.args and spec.uses_published_weights:
            raise EffrobError(
                "args: `num_classes` would replace the trained head with a random one. Remove it; "
                "the outputs are mapped onto each test set's classes."
            )
        built_for = spec.args.get("img_size")
        if built_for and spec.image_size and as_pair(built_for) != as_pair(spec.image_size):
            raise EffrobError("`image_size` differs from `img_size` in `args`. Keep `image_size`.")

    def config_card(self, config: Config) -> Card:
        own, args = pretrained_config(config), config.get("model_args") or {}
        card = timm_card(own)
        changes = {"channels": args.get("in_chans") or card.channels}
        if args.get("img_size") and own.get("fixed_input_size"):
            changes["size"] = as_pair(args["img_size"])
        return card.model_copy(update=changes)

    def check_registered(self, spec: ModelSpec, catalogue: Catalogue) -> None:
        card = catalogue.card(*self.split_name(spec))
        if uses_published_head(spec) and card.outputs == 1000 and card.label_space is None:
            raise EffrobError(
                f"{spec.timm} claims 1,000 classes, but was not trained on them. Choose another."
            )

    def check_card(self, card: Card, spec: ModelSpec, classes: ClassSpace | None) -> None:
        if not uses_published_head(spec):
            return
        check_head(card, spec.identifier, len(classes) if classes else None)
        base = resolve_classes(card.label_space) if spec.wise_ft and card.label_space else classes
        if classes and base != classes:
            raise EffrobError(
                f"WiSE-FT averages the two heads too, but `classes` is not {spec.timm}'s "
                f"{card.label_space}. Give a `base` that has the checkpoint's classes."
            )

    def trainer_defaults(
        self, spec: ModelSpec, options: Mapping[str, Any], catalogue: Catalogue
    ) -> dict[str, Any]:
        architecture, _, tag = (name := str(options.get("model"))).partition(".")
        if not catalogue.has(architecture):
            return {}
        # Architectures can differ in nothing that their weights show, such as an activation.
        if architecture != self.split_name(spec)[0] and not (spec.folder or spec.repo):
            raise EffrobError(f"{spec.checkpoint} was trained as {name}. Set `timm: {name}`.")
        return (
            catalogue.card(architecture, tag).settings() if catalogue.has(architecture, tag) else {}
        )

    def lacking_args(self, spec: ModelSpec, card: Card, used: Mapping[str, Any]) -> dict[str, Any]:
        return {
            key: value
            for key, value in used.items()
            if key not in spec.args and not any(word in key for word in _TRAINING_ONLY)
        }

    def guessed(self, spec: ModelSpec, card: Card) -> dict[str, Any]:
        """A bare name brings the preprocessing of its default tag."""
        return {} if spec.folder or spec.repo or self.split_name(spec)[1] else card.settings()

    def origin(self, spec: ModelSpec, card: Card | None) -> Origin | None:
        needs_the_hub = spec.repo or spec.uses_published_weights
        return super().origin(spec, card) if needs_the_hub else Origin()


def uses_published_head(spec: ModelSpec) -> bool:
    return spec.uses_published_weights and spec.train is None


def pretrained_config(config: Config) -> Config:
    """A saved config's `pretrained_cfg`. Early versions of timm saved nothing else."""
    top = {key: config[key] for key in ("num_classes", "label_names") if key in config}
    return {**config.get("pretrained_cfg", config), **top}


def timm_card(config: Config) -> Card:
    """The card of a `pretrained_cfg`."""
    channels, *size = config.get("input_size") or (3, 224, 224)
    shared = ("crop_pct", "test_crop_pct", "crop_mode", "interpolation", "mean", "std")
    outputs = config.get("num_classes", 1000)
    # Some self-supervised weights claim 1,000 classes, and only the tag tells them apart.
    is_known = outputs != 1000 or "in1k" in (config.get("tag") or "")
    names = config.get("label_names")
    return Card.model_validate(
        {key: config[key] for key in shared if config.get(key)}
        | {
            "size": size,
            "channels": channels,
            "test_size": (config.get("test_input_size") or ())[1:] or None,
            "outputs": outputs,
            "label_space": _LABEL_SPACES.get(outputs) if is_known and not names else None,
            "label_names": names if isinstance(names, list | tuple) else (),
            "origin": Origin(
                repo=config.get("hf_hub_id"),
                filename=config.get("hf_hub_filename"),
                url=None if config.get("hf_hub_id") else config.get("url") or None,
            ),
        }
    )


LIBRARY = Timm()
