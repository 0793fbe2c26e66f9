"""A set's folder in an export: each image's id, label and digest, and how to read a copy."""

import csv
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from effrob.data.exported import LABELS, RECORD, ExportedSet, Part, Section, read_exported
from effrob.data.formats.listing import Place
from effrob.data.indexfile import Index, read_index, write_index
from effrob.data.labelling import labelling
from effrob.data.other_labels import NO_LABEL
from effrob.data.presets import find_preset
from effrob.data.slices import read_slices, slices_index
from effrob.export.private_paths import ids_without_folder, without_folders
from effrob.planning.image_sets import ImageSets
from effrob.spec.collecting import grouped
from effrob.spec.files import file_digest
from effrob.spec.testsets import TestSet, TestSetSpec
from effrob.store.pins import write_pin


def write_set(
    folder: Path, entry: TestSetSpec, parts: Mapping[Section, TestSet], sets: ImageSets
) -> None:
    indexes = {section: read_index(part.index) for section, part in parts.items()}
    if (stored := sets.stored_as(entry)).exported:
        record = read_exported(stored.exported.expanduser())
    else:
        record = _how_to_read_a_copy(entry, sets.whole(stored), next(iter(indexes.values())))
    indexes = {section: _public(index) for section, index in indexes.items()}
    written = {}
    for section, part in parts.items():
        file = write_index(indexes[section], folder)
        others = {"photos": _public(read_index(part.photos))} if part.photos else {}
        if part.slices:
            titles, numbers = read_slices(part)
            others["slices"] = slices_index(indexes[section], [titles[n] for n in numbers])
        other_files = {field: write_index(own, folder).name for field, own in others.items()}
        files = {"spec", "index", "photos", "slices"}
        facts = part.model_dump(mode="json", exclude=files, exclude_defaults=True)
        facts["notes"] = without_folders(part.notes)
        written[section] = Part(
            index=file.name, index_digest=file_digest(file), other_indexes=other_files, facts=facts
        )
    write_pin(folder / RECORD, record.model_copy(update={"parts": written}))
    if record.has_labels:
        with (folder / LABELS).open("w", encoding="utf-8", newline="") as table:
            writer = csv.writer(table)
            writer.writerow(("path", "label"))
            for section, index in indexes.items():
                names = (parts[section].classes[label].name for label in index.labels)
                writer.writerows(zip(index.ids, names, strict=True))


def write_other_labels(file: Path, testset: TestSet, source: TestSet) -> None:
    """A table of corrections that gives `testset` again, from the exported `source`."""
    assert testset.answers
    answers, ids = read_index(testset.answers), read_index(source.index).ids
    names = (testset.classes[label].name for label in answers.labels)
    right = grouped(zip(answers.ids, names, strict=True))
    file.parent.mkdir(parents=True)
    with file.open("w", encoding="utf-8", newline="") as table:
        writer = csv.writer(table)
        writer.writerow(("id", "label"))
        for name, public in zip(ids, ids_without_folder(ids), strict=True):
            writer.writerows((public, label) for label in right.get(name, [NO_LABEL]))


def _how_to_read_a_copy(entry: TestSetSpec, whole: TestSet, index: Index) -> ExportedSet:
    spec = whole.spec
    has_labels = bool(spec.labels) and index.places[0].kind in ("file", "tar", "zip")
    kept = {"preset", "corrupt", "severities", "border", "exclude"}
    kept |= set() if has_labels else {"split", "label_column"}
    if isinstance(spec.class_names, dict):  # a file's words are in the classes already
        kept.add("class_names")
    names_folders = any(pattern.startswith("/") for pattern in spec.exclude or ())
    kept -= {"exclude"} if names_folders else set()
    return ExportedSet(
        settings=spec.model_dump(mode="json", include=kept, exclude_defaults=True),
        labelling=labelling(spec, find_preset(spec.preset) if spec.preset else None),
        has_labels=has_labels,
        size=None if spec.limit or has_labels or names_folders else sum(whole.counts),
        holdout=getattr(entry, "holdout", None),
        parts={},
    )


def _public(index: Index) -> Index:
    nowhere = [Place("none", "")] * len(index.ids)
    return replace(index, ids=ids_without_folder(index.ids), places=nowhere, captions=())
