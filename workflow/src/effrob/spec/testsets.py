"""A test set, as the config declares it and as indexing found it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from effrob.spec.base import Frozen
from effrob.spec.captions import CaptionsSpec
from effrob.spec.classes import ClassesSetting, ClassNamesSetting, ClassSpace, PromptsSetting
from effrob.spec.files import digest
from effrob.spec.images import Images, Transform


class TestSetSpec(Frozen):
    """One entry under `testsets`."""

    path: Path
    """The folder, archive or file that holds the images. Without it, `labels` is the whole set."""
    images: bool = True
    """False for a set of labels alone, which only models with `predictions` can use."""
    preset: str | None = None
    """A known test set, which brings its classes, counts, prompts and citation."""
    classes: ClassesSetting | None = None
    """What the labels stand for, or `folders` for the class folders' names. With a preset: the
    subset or merge of its classes to keep."""
    relabel: str | None = None
    """Coarser classes: `imagenet-to-cifar-10`, or a file that maps each name to its members."""
    labels: Path | None = None
    """Labels kept apart from the images: ImageNet's devkit, a table, a list file or a .npy."""
    label_column: str | None = None
    """The table's column of labels, where it is not `label`."""
    split: str | None = None
    """Which split to read, where `path` holds several."""
    exclude: list[str] | None = None
    """Patterns of image ids to leave out, such as `*/draft-*`. Replaces the preset's."""
    without: list[str] = []
    """Other training or test sets. Images that are identical to one of theirs are left out."""
    mappings: Path | None = None
    """ObjectNet's mappings folder, where it is not beside the images."""
    border: NonNegativeInt | None = None
    """Pixels to cut from each edge of every image. Replaces the preset's."""
    subset: bool = False
    """Say that `path` holds only part of the test set on purpose. The outputs show it."""
    limit: PositiveInt | None = None
    """Use a class-balanced sample of this many images, for a quick trial. The outputs show it."""
    seed: int = 0
    """Chooses the images that `limit` and `holdout` take."""
    prompts: PromptsSetting | None = None
    """Prompt templates for zero-shot models."""
    class_names: ClassNamesSetting | None = None
    """The words that prompts use for each class."""
    captions: CaptionsSpec | None = None
    """Label the images at `path` from their captions."""
    exported: Path | None = None
    """A set's folder from `effrob export`. `path` is then your copy of its images, if any."""

    @model_validator(mode="before")
    @classmethod
    def _labels_alone(cls, given: Any) -> Any:
        if isinstance(given, Mapping) and given.get("path") is None:
            if given.get("exported"):
                return {**given, "path": given["exported"], "images": False}
            if given.get("labels"):
                return {**given, "path": given["labels"], "labels": None, "images": False}
        return given

    @model_validator(mode="after")
    def _needs_images(self) -> Self:
        for key in (
            () if self.images or self.exported else ("captions", "border", "without", "labels")
        ):
            if getattr(self, key):
                raise ValueError(f"a set of labels alone cannot have `{key}`. Remove it")
        return self


class TestSet(Frozen):
    """A test set or a training set: its `images`, and the truth about them.

    The truth is the ids and labels in `index`, and `classes`. No cache depends on it.
    """

    spec: TestSetSpec
    index: Path
    """The Parquet index: a row per image, sorted by id. Its name changes with its content."""
    images: Images
    digest: str
    """Covers both the images and the truth, and a training set's captions. No paths, no prompts."""
    classes: ClassSpace
    counts: tuple[int, ...]
    """Images per class. Empty while a caption step has yet to label the set."""
    prompts: tuple[str, ...]
    """Templates, each with `{}` for the class name."""
    citation: str = ""
    notes: tuple[str, ...] = ()
    """What a reader of the results must know: a sample, a subset, automatic labels."""
    holdout: str = ""
    """In words, how it was divided from a training set. Unlike `notes`, it is no caution."""
    photos_of: str | None = None
    """The set whose photos these are, at the root of any chain of `from`."""
    photos: Path | None = None
    """That set's index, with a row for each of this set's rows. See `data.images.photo_ids`."""
    decode_ms: float = 0
    """About what one core takes to decode and resize one image. 0 where that is unknown."""
    older_index: Path | None = Field(None, exclude=True)
    """The index that this one has just replaced, if its release recorded no holdout's sides."""

    def transformed(self, transform: Transform) -> Self:
        """The same truth about changed images, which have caches and shards of their own."""
        images = self.images.model_copy(update={"transforms": (*self.images.transforms, transform)})
        changed = {"images": images, "digest": digest([self.digest, transform])}
        return self.model_copy(update=changed)
