"""Which classes a file's names and numbers stand for."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from effrob.data.class_spaces import match_outputs
from effrob.predictions.batches import whole_number
from effrob.predictions.layout import ONE_COLUMN
from effrob.spec.classes import ClassSpace, ImageClass
from effrob.spec.collecting import unambiguous
from effrob.spec.errors import EffrobError, nearest, some
from effrob.store.rankings import Integers

NO_CLASS = -1
_SET_CLASSES = (
    "Set the model's `classes` to imagenet-1k, cifar-10, a file, or a list of names in the order "
    "of its outputs."
)


def columns_of_logits(
    width: int, names: Sequence[str], declared: ClassSpace | None, scored: ClassSpace
) -> ClassSpace:
    """The class of each column. The file's own `names` decide, where it has them."""
    if width == 1 and len(scored) > 1:
        raise EffrobError(f"It has one score for each image. {ONE_COLUMN}")
    if names and len(names) != width:
        raise EffrobError(f"It names {len(names):,} classes, but has {width:,} logits a row.")
    if names and not _count_positions(names, declared or scored):
        return named_outputs(names, declared, scored)
    if declared is None:
        raise EffrobError(
            f"effrob does not know what its {width:,} columns stand for. {_SET_CLASSES}"
        )
    if width != len(declared):
        background = "If the first is a background class, drop it. " * (width == len(declared) + 1)
        raise EffrobError(
            f"It has {width:,} logits a row, but `classes` has {len(declared):,} classes. "
            f"{background}List one class for each column. One file can have its own: "
            "{path: FILE, classes: CLASSES}."
        )
    numbers = [int(name) for name in names] or range(width)
    first = min(numbers)
    return tuple(declared[number - first] for number in numbers)


def named_outputs(
    names: Sequence[str], declared: ClassSpace | None, scored: ClassSpace
) -> ClassSpace:
    outputs = classes_meant(names, declared, scored)
    counts = Counter(output.name for output in outputs)
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise EffrobError(f"It names these classes twice: {some(repeated)}. Keep one of each.")
    return outputs


def classes_meant(
    values: Sequence[str], declared: ClassSpace | None, scored: ClassSpace
) -> ClassSpace:
    """Names are the model's classes, or else the test set's. Numbers count the model's from 0."""
    space = declared or scored
    known = _by_name(space)
    numbers = [whole_number(value) for value in values]
    named = [
        known.get(value) or known.get(_folded(value) if number is None else str(number))
        for value, number in zip(values, numbers, strict=True)
    ]
    by_name = tuple(filter(None, named))
    positions = [number for number in numbers if number is not None]
    if declared and len(positions) == len(values) and all(0 <= n < len(space) for n in positions):
        by_position = tuple(declared[number] for number in positions)
        if len(by_name) == len(values) and by_name != by_position:
            raise EffrobError(
                "The classes are named by numbers that are not their positions, so a number in the "
                "file could be a name or a position. Save names in the file, and remove the "
                "model's `classes`."
            )
        return by_position
    if len(by_name) == len(values):
        return by_name
    if len(positions) == len(values):
        raise _bad_numbers(positions, declared)
    unknown = [value for value, found in zip(values, named, strict=True) if found is None]
    unknown = [value for value in unknown if whole_number(value) is None] or unknown
    whose = "the model's `classes`" if declared else "the test set's classes (the model sets none)"
    raise EffrobError(
        f"Not among {whose}: {some(map(repr, unknown), 5)}. "
        f"{nearest(unknown[0], (one.name for one in space))} Give `logits`, or a `prediction` "
        "that is a class's name or number in every row. ImageNet's classes go by wnid."
    )


def class_positions(
    values: Sequence[str], outputs: ClassSpace | None, classes: ClassSpace
) -> Integers:
    """The test set's class for each name or number, or NO_CLASS."""
    distinct = list(dict.fromkeys(values))
    matched = match_outputs(classes_meant(distinct, outputs, classes), classes)
    position = {distinct[found]: index for index, own in enumerate(matched) for found in own}
    return np.array([position.get(value, NO_CLASS) for value in values], np.int32)


def name_finder(space: ClassSpace) -> Callable[[str], bool]:
    """A test of whether some text is the name of one of these classes."""
    known = _by_name(space)
    return lambda text: text in known or _folded(text) in known


def _count_positions(names: Sequence[str], space: ClassSpace) -> bool:
    """Whether the columns are just numbered, from 0 or from 1."""
    if not all(name.isdecimal() for name in names) or _by_name(space).keys() >= set(names):
        return False
    return sorted(map(int, names)) in ([*range(len(names))], [*range(1, len(names) + 1)])


def _bad_numbers(numbers: Sequence[int], declared: ClassSpace | None) -> EffrobError:
    if declared is None:
        return EffrobError(f"effrob does not know what its class numbers stand for. {_SET_CLASSES}")
    low, high = min(numbers), max(numbers)
    remedy = (
        "These seem to count from 1. Count from 0, or give the classes' names."
        if low > 0 and high == len(declared)
        else "List the model's outputs in `classes`, and give every image one of them."
    )
    return EffrobError(
        f"Its class numbers run from {low} to {high}, but the {len(declared):,} `classes` are "
        f"numbered 0 to {len(declared) - 1}. {remedy}"
    )


def _by_name(space: ClassSpace) -> dict[str, ImageClass]:
    exact = {member: ImageClass(name=member) for one in space for member in one.members}
    exact |= {one.name: one for one in space}
    return unambiguous((_folded(name), one) for name, one in exact.items()) | exact


def _folded(name: str) -> str:
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFC", name).casefold())
