"""A test set's index, built once and then recognised from its files' signatures.

Every planning comes through here, so readers and their libraries load only when one is built.
"""

from collections.abc import Iterable
from pathlib import Path

from pydantic import ValidationError

from effrob.data.class_spaces import RELABELLINGS
from effrob.data.formats.listing import Source
from effrob.data.formats.walk import walk
from effrob.data.labelling import Labelling, labelling
from effrob.data.presets import Preset, find_preset
from effrob.data.prompts import resolve_prompts, with_class_names
from effrob.spec.base import Frozen
from effrob.spec.classes import ClassSpace
from effrob.spec.files import digest, require, signature, write_text
from effrob.spec.testsets import TestSet, TestSetSpec

READERS_VERSION = 1
"""Raise it when a reader would list the same files differently, to index every set again."""


class _Memo(Frozen):
    """What indexing found. Losing it only costs time."""

    files: str
    watched: list[str]
    watched_files: str
    index: str
    digest: str
    counts: list[int]
    notes: list[str]


def declared(spec: TestSetSpec) -> tuple[ClassSpace, tuple[str, ...]]:
    """The classes and prompts, without looking at the images."""
    preset = find_preset(spec.preset) if spec.preset else None
    return _worded(spec, preset, labelling(spec, preset))


def ensure_index(spec: TestSetSpec, folder: Path) -> TestSet:
    """Index the test set under `folder`, unless its files and settings are as they last were."""
    preset = find_preset(spec.preset) if spec.preset else None
    require(spec.path.expanduser())
    labels = labelling(spec, preset)
    classes, prompts = _worded(spec, preset, labels)
    source = _source(spec, preset, labels)
    settings = spec.model_dump(exclude={"prompts", "class_names"})
    spaces = [[(c.name, c.members) for c in space] for space in (labels.stored, labels.classes)]
    key = digest([READERS_VERSION, str(source.root), settings, preset, spaces])
    memo_path = folder / f"{key[:24]}.json"
    memo = _recall(memo_path, source)
    if memo is None:
        memo = _build(source, labels, folder)
        write_text(memo_path, memo.model_dump_json())
    notes = memo.notes
    if spec.relabel:
        made_by = ", a model-labelled map" if spec.relabel in RELABELLINGS else ""
        notes = [*notes, f"Relabelled by {Path(spec.relabel).name}{made_by}."]
    return TestSet(
        spec=spec,
        index=folder / memo.index,
        digest=memo.digest,
        classes=classes,
        counts=tuple(memo.counts),
        prompts=prompts,
        citation=preset.citation if preset else "",
        notes=tuple(notes),
    )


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
    keys = {key for image_class in labels.stored for key in image_class.keys} | labels.foreign
    return Source(spec, preset, path, root, walk(root), frozenset(map(str.casefold, keys)))


def _recall(path: Path, source: Source) -> _Memo | None:
    try:
        memo = _Memo.model_validate_json(path.read_bytes())
    except (OSError, ValidationError):
        return None
    unchanged = memo.files == digest(source.files) and memo.watched_files == _state(memo.watched)
    return memo if unchanged and path.with_name(memo.index).exists() else None


def _build(source: Source, labels: Labelling, folder: Path) -> _Memo:
    from effrob.data.build import build_index
    from effrob.data.formats.detect import list_images

    listing = list_images(source)
    watched = [str(file.absolute()) for file in listing.watched]
    state = _state(watched)  # before reading, so that an edit meanwhile is seen next time
    index, content, counts, notes = build_index(source, listing, labels, folder)
    return _Memo(
        files=digest(source.files),
        watched=watched,
        watched_files=state,
        index=index.name,
        digest=content,
        counts=counts,
        notes=notes,
    )


def _state(files: Iterable[str]) -> str:
    signatures: list[str | None] = []
    for file in files:
        try:
            signatures.append(signature(Path(file)))
        except OSError:
            signatures.append(None)
    return digest(signatures)
