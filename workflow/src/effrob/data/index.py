"""A set's index, built once and then recognised from its files' signatures.

Every planning comes through here, so readers and their libraries load only when one is built.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from effrob.data.class_spaces import RELABELLINGS
from effrob.data.formats.listing import Listing, Source
from effrob.data.formats.walk import walk
from effrob.data.index_memo import Built, remembered
from effrob.data.indexfile import read_index
from effrob.data.labelling import Labelling, labelling
from effrob.data.presets import Preset, preset_of, require_members
from effrob.data.prompts import resolve_prompts, with_class_names
from effrob.spec.classes import ClassSpace
from effrob.spec.files import require
from effrob.spec.images import Transform
from effrob.spec.testsets import TestSet, TestSetSpec
from effrob.spec.trainsets import TrainSetSpec

READERS_VERSION = 3
"""Raise it when a reader would list the same files differently, to index every set again."""
_ALWAYS_IN_KEY = {"path", "images", "preset", "classes", "relabel", "labels", "split", "exclude"}
_ALWAYS_IN_KEY |= {"label_column", "mappings", "border", "subset", "limit", "seed", "captions"}
"""The settings of release 0.2.0. Newer ones count only when set, so its indexes are still found."""


class Reader(NamedTuple):
    """Lists a source's images in place of its format's own reader."""

    key: object
    """What the listing depends on, besides the source's files."""
    list_images: Callable[[Source], Listing]


def declared(spec: TestSetSpec) -> tuple[ClassSpace, tuple[str, ...]]:
    """The classes and prompts, without looking at the images."""
    preset = _preset(spec)
    return _worded(spec, preset, labelling(spec, preset))


def ensure_index(
    spec: TestSetSpec, folder: Path, reader: Reader | None = None, labels: Labelling | None = None
) -> TestSet:
    """Index the set under `folder`, unless its files and settings are as they last were.

    This is the whole set: `holdout` and `without` are applied to it afterwards.
    """
    spec = _for_its_purpose(spec)
    preset = _preset(spec)
    require(spec.path.expanduser())
    require_members([spec])
    labels = labels or labelling(spec, preset)
    classes, prompts = _worded(spec, preset, labels)
    source = _source(spec.model_copy(update={"slices": []}), preset, labels)

    def build() -> Built:
        from effrob.data.build import build_index
        from effrob.data.formats.detect import list_images

        listing = (reader.list_images if reader else list_images)(source)
        return build_index(source, listing)

    applied_later = {"prompts", "class_names", "holdout", "without", "from_", "cropped", "slices"}
    applied_later |= {"without_near_duplicates"}
    settings = spec.model_dump(exclude=applied_later, exclude_defaults=True)
    settings |= spec.model_dump(include=_ALWAYS_IN_KEY)
    spaces = [[(c.name, c.members) for c in space] for space in (labels.stored, labels.classes)]
    key = [
        2,  # fixed, so that an earlier release's index is found and its holdout kept
        # Both as typed and as links lead: labels are looked for around the one, read in the other.
        [str(source.root), str(source.root.resolve())],
        spec.labels and str(spec.labels.expanduser().absolute()),
        [
            settings,
            preset,
            spaces,
            sorted(labels.foreign),
            labels.first_number,
            source.is_training,
            reader and reader.key,
        ],
    ]
    state = [READERS_VERSION, source.files]
    found, slices = remembered(folder, key, state, classes, build), None

    def list_slices() -> Built:
        from effrob.data.slices import build_slices

        return build_slices(replace(source, spec=spec), read_index(folder / found.index))

    if spec.slices:
        key += [found.index, spec.slices]
        slices = folder / remembered(folder, key, state, classes, list_slices).index
    notes = found.notes
    if spec.relabel:
        made_by = ", a model-labelled map" if spec.relabel in RELABELLINGS else ""
        notes += (f"Relabelled by {Path(spec.relabel).name}{made_by}.",)
    testset = TestSet(
        spec=TestSetSpec(**spec.model_dump(exclude={"holdout"}, exclude_unset=True)),
        index=folder / found.index,
        images=found.images,
        digest=found.digest,
        classes=classes,
        counts=found.counts,
        prompts=prompts,
        citation=preset.citation if preset else "",
        notes=notes,
        decode_ms=found.decode_ms,
        slices=slices,
        square_side=found.square_side,
        older_index=found.older_index,
    )
    is_cropped = spec.preset == "imagenet-c" if spec.cropped is None else spec.cropped
    return testset.transformed(Transform(name="cropped")) if is_cropped else testset


def source_ids(spec: TestSetSpec) -> list[str]:
    """The source's split in storage order, before any image is left out. It is listed afresh."""
    from effrob.data.formats.detect import list_images

    preset = _preset(spec)
    return [e.id for e in list_images(_source(spec, preset, labelling(spec, preset))).entries]


def _preset(spec: TestSetSpec) -> Preset | None:
    return preset_of(spec) if spec.preset else None


def _for_its_purpose(spec: TestSetSpec) -> TestSetSpec:
    """The spec with its training preset: under `trainsets`, `cifar-10` means the train split."""
    preset = _preset(spec)
    if preset and preset.training and isinstance(spec, TrainSetSpec) and spec.split != "test":
        return spec.model_copy(update={"preset": preset.training})
    return spec


def _worded(
    spec: TestSetSpec, preset: Preset | None, labels: Labelling
) -> tuple[ClassSpace, tuple[str, ...]]:
    prompts = preset.prompts if preset and spec.prompts is None else spec.prompts
    return with_class_names(labels.classes, spec.class_names, strict=True), resolve_prompts(prompts)


def _source(spec: TestSetSpec, preset: Preset | None, labels: Labelling) -> Source:
    path = spec.path.expanduser().absolute()
    # Narrowing first keeps a neighbouring train folder of a million files out of the walk.
    inside = [spec.split] if spec.split else preset.inside if preset else []
    root = next((path / name for name in inside if (path / name).exists()), path)
    return Source(spec, preset, path, root, walk(root), labels)
