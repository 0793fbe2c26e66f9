"""A set as `effrob export` wrote it, and finding its images in someone else's copy."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from effrob.data.index import ensure_index
from effrob.data.index_memo import Built, derived
from effrob.data.indexfile import Index, read_index
from effrob.data.labelling import Labelling
from effrob.data.without import Others
from effrob.spec import paths
from effrob.spec.base import Frozen
from effrob.spec.errors import EffrobError, some
from effrob.spec.files import FileMemo, require
from effrob.spec.testsets import TestSet, TestSetSpec
from effrob.store.pins import read_pin

RECORD, LABELS = "set.json", "labels.csv"
RESTORE = "Restore it from the export."
OF_THE_COPY = {"split", "exclude", "labels", "label_column"}
"""The settings that may differ between two people's copies of a set."""

Section = Literal["testsets", "trainsets"]


class Part(Frozen):
    """A whole set, or one side of its holdout."""

    index: str
    """A file beside the record, with each image's id, label and digest."""
    index_digest: str
    other_indexes: dict[str, str] = {}
    """The files of its `photos` and `slices`."""
    facts: dict[str, Any]
    """The other fields of its `TestSet`."""


class ExportedSet(Frozen):
    format: Literal[1] = 1
    settings: dict[str, Any]
    """Those of the author's that apply to a copy too."""
    labelling: Labelling
    has_labels: bool
    """Whether labels.csv labels a copy, because the author kept labels apart from the images."""
    size: int | None
    """The images in the author's copy. None if the set took only some of them."""
    holdout: float | None
    parts: dict[Section, Part]


def read_exported(folder: Path) -> ExportedSet:
    require(folder / RECORD)
    return read_pin(folder / RECORD, ExportedSet, RESTORE)


def exported_set(spec: TestSetSpec, section: Section, memo: FileMemo) -> TestSet:
    """The set as its author had it. With `path`, that copy's images stand in for the author's."""
    assert spec.exported
    folder = spec.exported.expanduser()
    record = read_exported(folder)
    _refuse_changes(spec, record, section)
    part = record.parts[section]
    if memo.file_digest(index := folder / part.index) != part.index_digest:
        raise EffrobError(f"{index} is damaged. {RESTORE}")
    files: dict[str, Any] = {field: folder / name for field, name in part.other_indexes.items()}
    own = spec.model_dump(include={"path", "images", "exported", *OF_THE_COPY}, exclude_unset=True)
    settings = record.settings | own
    exported = TestSet(spec=TestSetSpec(**settings), index=index, **files, **part.facts)
    if not spec.images:
        return exported

    labelling = record.labelling
    if record.has_labels and not spec.labels:
        settings |= {"labels": folder / LABELS, "label_column": None}
        classes = exported.classes
        labelling = Labelling(classes, frozenset(), classes, tuple(range(len(classes))))
    # A partial copy is refused below, with the names of the images that it lacks.
    copy = ensure_index(type(spec)(**settings, subset=True), paths.INDEXES, labels=labelling)
    found = derived(copy, ["exported", part.index_digest], lambda own: _locate(index, own, record))
    return exported.model_copy(update={"spec": copy.spec, "index": found.index})


def exported_images(title: str, folder: Path, *, only_tested: bool) -> Others:
    """An exported set's images, for another set's `without`."""
    parts = read_exported(folder := folder.expanduser()).parts
    files = [part.index for name, part in parts.items() if name == "testsets" or not only_tested]
    indexes = (read_index(folder / file) for file in files)
    return Others(title, " ".join(files), lambda: [d for index in indexes for d in index.digests])


def _refuse_changes(spec: TestSetSpec, record: ExportedSet, section: Section) -> None:
    allowed = {"path", "images", "exported", "holdout", *(OF_THE_COPY if spec.images else ())}
    if fixed := sorted(spec.model_dump(exclude=allowed, exclude_defaults=True)):
        raise EffrobError(f"An exported set keeps its author's settings. Remove {some(fixed)}.")
    if section not in record.parts:
        raise EffrobError(f"{spec.exported} was not exported under `{section}`. Move it back.")
    if getattr(spec, "holdout", record.holdout) != record.holdout:
        had = f"`holdout: {record.holdout}`" if record.holdout else "no `holdout`"
        raise EffrobError(
            f"It was exported with {had}, and cannot be split again. Restore that setting."
        )


def _locate(index: Path, copy: Index, record: ExportedSet) -> Built:
    """The exported rows, each with the place of an identical image of the same class."""
    exported = read_index(index)
    row_of = {image: row for row, image in enumerate(zip(copy.digests, copy.labels, strict=True))}
    wanted = list(zip(exported.digests, exported.labels, strict=True))
    present = set(copy.digests)
    absent, relabelled = [], []
    for name, image in zip(exported.ids, wanted, strict=True):
        if image[0] not in present:
            absent.append(name)
        elif image not in row_of:
            relabelled.append(name)
    differences = [
        f"{len(names):,} of {len(wanted):,} images {how} ({some(names, 3)})"
        for names, how in ((absent, "are missing or changed"), (relabelled, "have another label"))
        if names
    ]
    if record.size not in (None, len(copy.ids)):
        differences.append(f"it has {len(copy.ids):,} images, and the author's {record.size:,}")
    if differences:
        raise EffrobError(
            f"The copy at `path` differs from the exported set: {'; '.join(differences)}. Models "
            "on different images cannot be compared. Get the author's files, not converted ones."
        )
    found = copy.take([row_of[image] for image in wanted])
    return Built(replace(found, ids=exported.ids))
