"""A test set, as the config declares it and as indexing found it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    model_validator,
)

from effrob.spec.base import Frozen
from effrob.spec.captions import CaptionsSpec
from effrob.spec.classes import ClassesSetting, ClassNamesSetting, ClassSpace, PromptsSetting
from effrob.spec.corruptions import CORRUPTIONS, EXTRA_CORRUPTIONS, SEVERITIES, SUITE_PRESETS
from effrob.spec.errors import nearest, some
from effrob.spec.files import digest
from effrob.spec.images import Images, Transform

_NEED_IMAGES = ("captions", "border", "without", "without_near_duplicates", "labels", "cropped")
_WITH_BORROWED_IMAGES = {"from_", "path", "images"}
_WITH_OTHER_LABELS = _WITH_BORROWED_IMAGES | {"labels", "label_column"}
_WITH_CORRUPT = _WITH_BORROWED_IMAGES | {"corrupt", "severities", "limit", "seed"}


def _listed(given: object) -> Sequence[Any]:
    return given if isinstance(given, list | tuple) else [given]


def _corruptions(given: object) -> object:
    listed = _listed(given)
    names = [one for name in listed for one in (CORRUPTIONS if name == "all" else [str(name)])]
    known = (*CORRUPTIONS, *EXTRA_CORRUPTIONS)
    for name in names:
        if name not in known:
            raise ValueError(f"unknown corruption '{name}'. {nearest(name, known)}")
    return names


def _severities(given: object) -> object:
    listed = SEVERITIES if given == "all" else _listed(given)
    for severity in listed:
        if str(severity) not in map(str, SEVERITIES):
            raise ValueError(f"unknown severity '{severity}'. List numbers from 1 to 5")
    return sorted(map(int, listed))


class TestSetSpec(Frozen):
    """One entry under `testsets`."""

    model_config = ConfigDict(serialize_by_alias=True)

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
    slices: Annotated[
        list[str], BeforeValidator(_listed, json_schema_input_type=list[str] | str)
    ] = []
    """Columns of the table of labels. Each combination of their values is a slice."""
    split: str | None = None
    """Which split to read, where `path` holds several."""
    exclude: list[str] | None = None
    """Patterns of image ids to leave out, such as `*/draft-*`. Replaces the preset's."""
    without: list[str] = []
    """Other training or test sets. Images that are identical to one of theirs are left out."""
    without_near_duplicates: list[str] = []
    """Like `without`, but resized, recompressed, mirrored and lightly cropped copies go too. A
    training set with `holdout` can name itself, to train on no copy of a held-out image."""
    mappings: Path | None = None
    """ObjectNet's mappings folder, where it is not beside the images."""
    border: NonNegativeInt | None = None
    """Pixels to cut from each edge of every image. Replaces the preset's."""
    subset: bool = False
    """True if `path` holds only part of the test set on purpose. The outputs mention it."""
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
    from_: str | None = Field(default=None, alias="from")
    """The test set whose photos these are. With `path`, they are matched by file name or by row.
    Without it, they are that set's own images, under other `labels` or with `corrupt`."""
    corrupt: Annotated[
        list[str], BeforeValidator(_corruptions, json_schema_input_type=list[str] | str)
    ] = []
    """Corruptions to apply to the images of `from`, or `all` for the usual 15. With the preset
    imagenet-c or cifar-10-c: those to read."""
    severities: Annotated[
        list[int], BeforeValidator(_severities, json_schema_input_type=list[int] | int)
    ] = []
    """The severities of the corruptions, from 1 to 5. By default, all five."""
    cropped: bool | None = None
    """True if the images are already cropped, so that models only resize them. False if they
    only look so."""

    @property
    def borrows_images(self) -> bool:
        """Whether its images are those stored for the set in `from`."""
        return bool(self.from_) and not self.images and self.path == Path()

    @property
    def has_other_labels(self) -> bool:
        return self.borrows_images and self.labels is not None

    @property
    def is_suite(self) -> bool:
        """Whether it stands for a set for each of `corrupt` and `severities`."""
        return bool(self.corrupt) or self.preset in SUITE_PRESETS

    @model_validator(mode="before")
    @classmethod
    def _labels_alone(cls, given: Any) -> Any:
        if isinstance(given, Mapping) and given.get("path") is None:
            if given.get("exported"):
                return {**given, "path": given["exported"], "images": False}
            if given.get("from"):
                return {**given, "path": Path(), "images": False}
            if given.get("labels"):
                return {**given, "path": given["labels"], "labels": None, "images": False}
        return given

    @model_validator(mode="after")
    def _check_borrowing(self) -> Self:
        if self.borrows_images:
            if not (self.labels or self.corrupt):
                raise ValueError("`from` needs `path`, `labels` or `corrupt`. Say what differs")
            allowed = _WITH_OTHER_LABELS if self.labels else _WITH_CORRUPT
            if others := self.model_dump(exclude=allowed, exclude_defaults=True):
                raise ValueError(
                    f"`from` with `{'labels' if self.labels else 'corrupt'}` cannot have "
                    f"{some(f'`{key}`' for key in others)}. Give that to {self.from_}, or remove it"
                )
        elif (self.from_ or self.slices) and self.captions:
            raise ValueError("`from` and `slices` cannot go with `captions`. Remove one of them")
        elif (self.corrupt or self.severities) and self.preset not in SUITE_PRESETS:
            raise ValueError(
                "`corrupt` and `severities` go with `from` and no `path`, as in {from: val, "
                f"corrupt: all}}, or with the preset {' or '.join(SUITE_PRESETS)}"
            )
        return self

    @model_validator(mode="after")
    def _needs_images(self) -> Self:
        if self.images or self.exported or self.borrows_images:
            return self
        for key in _NEED_IMAGES:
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
    """In words, how it was split from a training set. Unlike `notes`, this is not a warning."""
    photos_of: str | None = None
    """The set whose photos these are, at the root of any chain of `from`."""
    photos: Path | None = None
    """That set's index, with a row for each of this set's rows. See `data.images.photo_ids`."""
    scored_from: str | None = None
    """For a set under other labels, the set whose shards score it. It has none of its own."""
    answers: Path | None = None
    """With `scored_from`, an index with a row for each right class of each image."""
    slices: Path | None = None
    """An index of each image's slice. See `data.slices`."""
    square_side: int = 0
    """The side in pixels, if all the stored images are squares of one size."""
    decode_ms: float = 0
    """About what one core takes to decode and resize one image. 0 where that is unknown."""
    older_index: Path | None = Field(None, exclude=True)
    """The index that this one has just replaced, if its release recorded no holdout's sides."""

    @property
    def is_cropped(self) -> bool:
        """Whether effrob was told so, or crops the photos itself to corrupt them."""
        return any(each.name in ("cropped", "corrupt") for each in self.images.transforms)

    def transformed(self, transform: Transform) -> Self:
        """The same truth about changed images, which have caches and shards of their own."""
        images = self.images.model_copy(update={"transforms": (*self.images.transforms, transform)})
        changed = {"images": images, "digest": digest([self.digest, transform])}
        return self.model_copy(update=changed)
