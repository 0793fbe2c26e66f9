"""What planning asks of a kind of model. Each kind answers in its own KEY_library.py."""

import importlib
import importlib.metadata
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from effrob.models.cards import Card
from effrob.models.catalogue import Catalogue, Catalogues
from effrob.spec.classes import ClassSpace
from effrob.spec.models import Model, ModelSpec, Origin, Wording

if TYPE_CHECKING:
    from effrob.models.hub import Hub

NETWORK_KEYS = frozenset(
    {"checkpoint", "exclude", "ema", "weights_under", "wise_ft", "args", "train"}
    | {"image_size", "crop_mode", "interpolation", "mean", "std"}
    | {"precision", "batch_size", "resources"}
)
"""The settings that every model takes that effrob runs itself."""


class Library:
    """One kind of model, described without torch. The defaults suit a model with no download."""

    distribution = ""
    """The package that runs the models. Shards record its version."""
    takes: frozenset[str] = frozenset()
    """The settings that apply, besides `group` and `family`. Any other is refused."""
    instead: Mapping[str, str] = {}
    """What to do in place of a setting that does not apply."""

    def check(self, spec: ModelSpec) -> None:
        """Refuse settings that do not go together. `spec` may still have a pattern."""

    def spelled_out(self, spec: ModelSpec) -> ModelSpec:
        """The entry with a name in its full form."""
        return spec

    def card(self, spec: ModelSpec, catalogues: Catalogues) -> Card | None:
        """What is known before the model is fetched or loaded."""
        return None

    def check_card(self, card: Card, spec: ModelSpec, classes: ClassSpace | None) -> None:
        """Refuse a model that cannot classify, or not into `classes`."""

    def trainer_defaults(
        self, spec: ModelSpec, options: Mapping[str, Any], catalogue: Catalogue
    ) -> dict[str, Any]:
        """The settings that the library's own trainer took from the name that it was given."""
        return {}

    def lacking_args(self, spec: ModelSpec, card: Card, used: Mapping[str, Any]) -> dict[str, Any]:
        """Those of a trainer's `args` that would change this entry's network."""
        return {}

    def guessed(self, spec: ModelSpec, card: Card) -> dict[str, Any]:
        """The defaults that say nothing of how these weights were trained, `args` among them."""
        return {}

    def parts(self, spec: ModelSpec) -> dict[str, Path]:
        """The local files, other than checkpoints, that affect all its scores, by their role.

        Entries share the answer if they agree in name, `args` and `uses_published_weights`.
        """
        return {}

    def side_files(self, spec: ModelSpec) -> list[Path]:
        """The local files that decide its scores on some test sets only."""
        return [Path(words)] if (words := spec.class_names_file) else []

    def digest_settings(self, spec: ModelSpec, card: Card | None) -> dict[str, Any]:
        """What identifies the model in its digest, in place of its name. It holds no path."""
        return {spec.kind: "local-dir:" if spec.folder else spec.identifier}

    def origin(self, spec: ModelSpec, card: Card | None) -> Origin | None:
        """What must be fetched: empty for nothing, or None if only the fetch can tell."""
        return Origin()

    def download(self, spec: ModelSpec, origin: Origin | None, hub: "Hub") -> None:
        """Ask `hub` for each file that loading will read."""

    def is_zero_shot(self, model: Model) -> bool:
        """Whether prompts can change its scores."""
        return False

    def wording(self, spec: ModelSpec, card: Card | None) -> Wording | None:
        """What must be done to its prompts, or None if only the fetch can tell."""
        return Wording()


def library_of(spec: ModelSpec) -> Library:
    return library_named(spec.kind)


def installed_version(kind: str) -> str:
    return importlib.metadata.version(library_named(kind).distribution)


def process_key(model: Model) -> str:
    """Only models with the same key may share a process.

    A factory can change what every later model gets: the modules that it imports, timm's registry,
    or torch itself. So it runs only beside itself, with other checkpoints.
    """
    return repr((model.spec.factory, model.spec.args)) if model.spec.factory else ""


@cache
def library_named(kind: str) -> Library:
    library: Library = importlib.import_module(f"effrob.models.{kind}_library").LIBRARY
    return library
