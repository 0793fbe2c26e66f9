"""Settings for labelling a test set from captions or tags."""

from pathlib import Path
from typing import Self

from pydantic import NonNegativeInt, PositiveInt, model_validator

from effrob.spec.base import Frozen

PER_CLASS = 50
MIN_PER_CLASS = 100


class CaptionsSpec(Frozen):
    """How to label the images at the test set's `path` from their captions."""

    per_class: PositiveInt | None = None
    """Images to take from each class. By default 50, or what `manifest` was made with."""
    min_per_class: PositiveInt | None = None
    """Classes with fewer matching images are left out. By default 100. With `manifest`, it is
    `per_class`, or the size of the manifest's smallest class if that is less."""
    seed: NonNegativeInt = 0
    """The seed for sampling the images."""
    names: str = "open_clip"
    """The names to look for: `open_clip`, `wordnet`, or a file that gives each class's names."""
    tags: bool = False
    """Each caption is a comma-separated list of tags, and a name must equal a whole tag."""
    manifest: Path | None = None
    """The `effrob label` manifest that `path` was downloaded from. It gives the labels, and its
    spares replace dead links."""

    @model_validator(mode="after")
    def _manifest_has_decided(self) -> Self:
        if self.manifest and (self.seed or self.tags or self.names != "open_clip"):
            raise ValueError(
                "a manifest already has its labels and its order, so seed, names and tags "
                "would do nothing. Remove them, or make the manifest again with them"
            )
        return self
