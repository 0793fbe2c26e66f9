"""A set's images under other labels: ReaL's real.json, or a table of corrections."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path, PureWindowsPath

from effrob.data.formats.listing import Source
from effrob.data.index_memo import Built
from effrob.data.indexfile import Index
from effrob.data.labelling import Labelling, labelling
from effrob.data.photos import VAL_NAME, Original
from effrob.data.presets import find_preset
from effrob.spec.corruptions import member_parts
from effrob.spec.errors import EffrobError, prefixing, some
from effrob.spec.files import FileMemo, digest, read_text, require
from effrob.spec.groups import composed
from effrob.spec.testsets import TestSet, TestSetSpec

NO_LABEL = "(none)"
"""In a table, it leaves the image out."""
_LEAST_AGREEMENT = 0.5
"""ReaL keeps 90% of ImageNet's labels. Lists in another order than the images keep almost none."""

Given = Mapping[str, Sequence[str | int]]
"""The right labels as the file spells them, by image id."""


def with_other_labels(original: Original, entry: TestSetSpec, memo: FileMemo) -> TestSet:
    """The images that have a right class, scored from the original's shards.

    An image counts under its old class while that is still right, and else under its lowest.
    """
    assert entry.labels
    require(file := entry.labels.expanduser())
    right = cache(lambda: _right_classes(original, entry, file))

    def one_each(index: Index) -> Built:
        rows = [row for row, classes in enumerate(right()) if classes]
        if not rows:
            raise EffrobError(f"{file} leaves out every image of {original.name}. Check the file.")
        old = [index.labels[row] for row in rows]
        new = [
            c if c in right()[row] else right()[row][0] for row, c in zip(rows, old, strict=True)
        ]
        source, *_ = member_parts(original.name) or [original.name]  # one note for a whole suite
        note = (
            f"The images of {source} under other labels: "
            f"{sum(a != b for a, b in zip(old, new, strict=True)):,} get another class, "
            f"{sum(len(classes) > 1 for classes in right()):,} have several right classes, and "
            f"{len(index.ids) - len(rows):,} have none and are left out."
        )
        return Built(replace(index.take(rows), labels=new), [note])

    def every(index: Index) -> Built:
        rows = [row for row, classes in enumerate(right()) for _ in classes]
        return Built(replace(index.take(rows), labels=[c for classes in right() for c in classes]))

    key = [original.name, original.testset.spec, memo.file_digest(file), entry.label_column]
    own, answers = (
        original.changed(["labels", key], one_each),
        original.changed(["all", key], every),
    )
    facts = {"answers": answers.index, "digest": digest([own.digest, answers.digest])}
    return original.lend_photos(own).model_copy(update=facts | {"scored_from": original.name})


def _right_classes(original: Original, entry: TestSetSpec, file: Path) -> list[list[int]]:
    """For each row of the original's index. Labels outside its scored classes are dropped."""
    index, classes, spec = original.index, original.testset.classes, original.testset.spec
    if spec.exported:
        labels = Labelling(classes, frozenset(), classes, tuple(range(len(classes))))
    else:
        labels = labelling(spec, find_preset(spec.preset) if spec.preset else None)
    is_lists = file.suffix.lower() == ".json"
    source = Source(entry, None, file, file, {}, labels)
    given = _read_lists(original, file) if is_lists else _read_table(original, source)
    with prefixing(f"{file}:"):
        stored = labels.positions({label for own in given.values() for label in own}, None)
    scored = {label: None if at is None else labels.targets[at] for label, at in stored.items()}
    right = [
        sorted({c for one in given[id_] if (c := scored[one]) is not None})
        if id_ in given
        else [old]
        for id_, old in zip(index.ids, index.labels, strict=True)
    ]
    agreeing = [old in own for old, own in zip(index.labels, right, strict=True) if own]
    if is_lists and sum(agreeing) < _LEAST_AGREEMENT * len(agreeing):
        raise EffrobError(
            f"{file} keeps the label of only {sum(agreeing):,} of {len(agreeing):,} images of "
            f"{original.name}, so its lists seem to be of other images or classes. Check `from`, "
            "or give a table of `id` and `label`."
        )
    return right


def _read_lists(original: Original, file: Path) -> Given:
    """List i is that of ImageNet's validation image i + 1, or else that of row i."""
    try:
        lists = json.loads(read_text(file))
    except (ValueError, RecursionError) as error:
        raise EffrobError(f"{file} is not JSON ({error}). Download it again.") from None
    if not isinstance(lists, list) or not all(
        isinstance(own, list) and all(type(label) is int for label in own) for own in lists
    ):
        raise EffrobError(
            f"{file} must hold a list of class numbers for each image, as ReaL's real.json does. "
            "Or give a table of `id` and `label`."
        )
    places = {i: int(name[1]) - 1 for i in original.listed if (name := VAL_NAME.search(i))}
    if not places and len(lists) == len(original.listed):
        places = {id_: row for row, id_ in enumerate(original.listed)}
    if lacking := [i for i in original.index.ids if not 0 <= places.get(i, -1) < len(lists)]:
        raise EffrobError(
            f"{file} has {len(lists):,} lists, and none for {len(lacking):,} images of "
            f"{original.name} ({some(lacking, 3)}). They need ImageNet's file names, such as "
            "ILSVRC2012_val_00000001.JPEG, or a list for each row."
        )
    return {id_: lists[places[id_]] for id_ in original.index.ids}


def _read_table(original: Original, source: Source) -> Given:
    """A row for each right label of an image. Images that it does not list keep theirs."""
    from effrob.data.formats import label_tables as tables

    table = tables.read_label_table(source, source.path)
    names = table.column(table.find(*tables.PATH_COLUMNS, *tables.ID_COLUMNS) or "")
    labels = map(tables.as_label, table.column(tables.label_title(source, table)))
    ids = original.find([str(name).strip() for name in names])
    unknown = [name for name, id_ in zip(names, ids, strict=True) if id_ is None]
    if unknown and not (original.is_part and any(ids)):
        raise EffrobError(
            f"{table.path} names {len(unknown):,} images that {original.name} does not have, or "
            f"has several of: {some(unknown, 3)}. Its ids look like {original.index.ids[0]}."
        )
    given: dict[str, list[str | int]] = defaultdict(list)
    for row, (id_, label) in enumerate(zip(ids, labels, strict=True)):
        if id_ is not None and _may_be_another_file(str(names[row]), id_):
            raise EffrobError(
                f"{table.where(row)}: {original.name} has no {names[row]}, and {id_} may be "
                "another image. Write the path as the set has it, or remove the row."
            )
        if label is None:
            raise EffrobError(
                f"{table.where(row)}: the label is empty. Remove the row to keep the image's "
                f"label, or write {NO_LABEL} to leave the image out."
            )
        if id_ is not None:
            given[id_] += [] if str(label).casefold() == NO_LABEL else [label]
    return dict(given)


def _may_be_another_file(name: str, id_: str) -> bool:
    """Many sets number their files within each class's folder. ImageNet's names are unique."""
    folders = {composed(PureWindowsPath(path).parent.name) for path in (name, id_)}
    return len(folders - {""}) > 1 and not VAL_NAME.search(id_)
