"""Where a result came from."""

from pydantic import Field

from effrob.spec.base import Frozen
from effrob.spec.preprocessing import Preprocessing
from effrob.spec.resources import Precision
from effrob.spec.testsets import TestSet


class Weights(Frozen):
    source: str
    """For people: `timm resnet18.a1_in1k`, or an architecture and its checkpoint."""
    digest: str
    """SHA-256 of the weights file; of the recipe, for weights that are mixed or built in code."""
    revision: str | None = None
    """The hub commit."""


class Imported(Frozen):
    """What a file of predictions can and cannot tell."""

    top1_only: bool = False
    """A ranking is then the prediction and the label, and says nothing of the classes between."""
    tied: int = 0
    """Images whose label shares the highest or the lowest score with another class."""


class PairProvenance(Frozen):
    """How one shard was made. Stored in its metadata."""

    weights: Weights
    preprocessing: Preprocessing | None
    """Unknown for imported predictions, as the precision is."""
    prompts: tuple[str, ...] = ()
    """The templates, for a zero-shot model."""
    wording_checked: bool = Field(default=False, exclude_if=lambda value: not value)
    """Set for a zero-shot hub repository, to tell its shards from those of release 0.2.0."""
    precision: Precision | None
    device: str
    data_digest: str
    libraries: dict[str, str]
    missing_classes: tuple[int, ...] = ()
    """The test set's classes for which the model has no output."""
    imported: Imported | None = Field(default=None, exclude_if=lambda value: value is None)
    """Left out for an evaluated model, so that earlier releases can read its shard."""

    @property
    def top1_only(self) -> bool:
        return self.imported is not None and self.imported.top1_only


class StudyProvenance(Frozen):
    """What the report says of a study's evaluated models and test sets."""

    testsets: dict[str, TestSet] = {}
    pairs: dict[str, dict[str, PairProvenance]] = {}
    """By model, then by test set."""
