"""Libraries with a registry of architectures and tags, which also save models as folders."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING

from effrob.models.cards import Card, Config
from effrob.models.catalogue import Catalogue, Catalogues
from effrob.models.folders import Layout, check_location
from effrob.models.library import Library
from effrob.spec.errors import EffrobError, some
from effrob.spec.models import ModelSpec, Origin

if TYPE_CHECKING:
    from effrob.models.hub import Hub


class Registered(Library, ABC):
    layout: Layout
    separator: str
    """Joins an architecture and its tag, in patterns and in the names that they give."""
    where_tags_go: str
    needs_a_tag: str
    """The refusal of published weights without a tag, with {0} for the architecture."""

    @abstractmethod
    def split_name(self, spec: ModelSpec) -> tuple[str, str]:
        """The architecture and tag, spelled as the registry has them."""

    @abstractmethod
    def naming(self, architecture: str, tag: str) -> dict[str, str]:
        """The settings that name these published weights."""

    @abstractmethod
    def config_card(self, config: Config) -> Card:
        """The card of a saved folder's config."""

    @abstractmethod
    def check_registered(self, spec: ModelSpec, catalogue: Catalogue) -> None:
        """Refuse what only the registry shows to be wrong."""

    def pattern(self, spec: ModelSpec) -> str:
        architecture, tag = self.split_name(spec)
        return f"{architecture}{self.separator}{tag or '*'}"

    def check(self, spec: ModelSpec) -> None:
        check_location(spec)
        if spec.folder or spec.repo:
            return
        if ":" in spec.identifier:
            raise EffrobError(
                f"'{spec.identifier}' has a colon, but starts with neither `hf-hub:` nor "
                f"`local-dir:`. A tag goes {self.where_tags_go}."
            )
        if spec.revision and not spec.uses_published_weights:
            raise EffrobError("`revision` is for models from the hub. Remove it.")

    def card(self, spec: ModelSpec, catalogues: Catalogues) -> Card | None:
        """Without a catalogue, only the name's form is checked."""
        if spec.folder or spec.repo:
            return self.folder_card(spec.folder) if spec.folder else None
        catalogue, (architecture, tag) = catalogues.get(spec.kind), self.split_name(spec)
        card = catalogue.card(architecture, tag) if catalogue else None
        if not tag and spec.uses_published_weights:
            tags = some(catalogue.tags(architecture), 40) or "none" if catalogue else "unknown"
            raise EffrobError(f"{self.needs_a_tag.format(architecture)} Its tags: {tags}.")
        if catalogue:
            self.check_registered(spec, catalogue)
        return card

    def folder_card(self, folder: Path) -> Card:
        config = self.layout.read_config(folder)
        try:
            return self.config_card(config)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise EffrobError(
                f"{folder / self.layout.config} is not a config as {self.layout.library} saves "
                f"it: {error}"
            ) from None

    def support_files(self, folder: Path) -> list[Path]:
        """The files that a model reads in its folder, other than its weights."""
        return [folder / self.layout.config]

    def parts(self, spec: ModelSpec) -> dict[str, Path]:
        if spec.folder is None:
            return {}
        parts = {f"folder/{path.name}": path for path in self.support_files(spec.folder)}
        if spec.uses_published_weights:
            parts["weights"] = self.layout.weights_file(spec.folder)
        return parts

    def origin(self, spec: ModelSpec, card: Card | None) -> Origin | None:
        if card is None:
            return None
        if spec.folder:
            return Origin(text_tower=card.origin.text_tower)
        if spec.uses_published_weights:
            return card.origin
        return Origin(tokenizer=card.origin.tokenizer, text_tower=card.origin.text_tower)

    def download(self, spec: ModelSpec, origin: Origin | None, hub: "Hub") -> None:
        if spec.repo:
            folder = hub.config(spec.repo, self.layout.config)
            origin = self.folder_card(folder).origin.model_copy(update={"repo": spec.repo})
        assert origin, "a registered name's origin is known, from the plan or from the registry"
        if spec.uses_published_weights and not spec.folder:
            names = self.layout.weights
            if origin.filename:
                names = (str(Path(origin.filename).with_suffix(".safetensors")), origin.filename)
            if origin.repo:
                hub.weights(origin.repo, names)
            else:
                hub.url(origin.url or "")
        for repo in filter(None, dict.fromkeys((origin.tokenizer, origin.text_tower))):
            hub.text(repo, tokenizer=repo == origin.tokenizer, config=repo == origin.text_tower)
