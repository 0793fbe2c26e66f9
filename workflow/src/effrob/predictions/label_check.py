"""Checking a file's own `label` column, which shows a wrong class order or shuffled ids."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress

from effrob.data.class_spaces import match_outputs
from effrob.predictions.batches import whole_number
from effrob.predictions.class_values import NO_CLASS, class_positions, name_finder
from effrob.spec.classes import ClassSpace
from effrob.spec.errors import EffrobError
from effrob.spec.tables import EMPTY
from effrob.store.rankings import Integers

_REMEDY = (
    "Check the order of `classes` and of the ids. If the labels differ on purpose, remove them "
    "from the file."
)


def check_labels(
    given: Mapping[int, str],
    declared: ClassSpace | None,
    ids: Sequence[str],
    labels: Integers,
    classes: ClassSpace,
) -> None:
    """`given` has the file's label for each row of the test set. An odd one skips only its row."""
    given = {
        row: value
        for row, value in sorted(given.items())
        if value.casefold() not in EMPTY and (whole_number(value) or 0) >= 0
    }
    truth, values = labels.tolist(), set(given.values())
    meanings, differing = [_as_names(values, declared, classes)], []
    for meaning in meanings + (_as_numbers(values, declared, classes) if declared else []):
        rows = [row for row, value in given.items() if value in meaning]
        if len(rows) > len(given) / 2:
            differing.append([row for row in rows if meaning[given[row]] != truth[row]])
    if wrong := min(differing, key=len) if differing else _strays(given, truth):
        raise EffrobError(
            f"Its `label` differs from the test set's for {len(wrong):,} of {len(ids):,} images: "
            f"'{ids[wrong[0]]}' has {given[wrong[0]]}, but is of the class "
            f"'{classes[truth[wrong[0]]].name}'. {_REMEDY}"
        )


def _as_names(values: set[str], declared: ClassSpace | None, classes: ClassSpace) -> dict[str, int]:
    """The test set's class for each value that is a class's name."""
    names = list(filter(name_finder(declared or classes), values))
    with suppress(EffrobError):  # numbers that could be names or positions
        return dict(zip(names, class_positions(names, declared, classes).tolist(), strict=True))
    return {}


def _as_numbers(
    values: set[str], declared: ClassSpace, classes: ClassSpace
) -> list[dict[str, int]]:
    """The same for numbers, which may count the test set's classes or the model's, from 0 or 1."""
    numbers = {value: n for value in values if (n := whole_number(value)) is not None}
    meanings = []
    for space in (classes, declared):
        owners = {i: k for k, own in enumerate(match_outputs(space, classes)) for i in own}
        for first in (0, 1) if len(space) in numbers.values() else (0,):
            inside = {v: n - first for v, n in numbers.items() if 0 <= n - first < len(space)}
            meanings.append({value: owners.get(n, NO_CLASS) for value, n in inside.items()})
    return meanings


def _strays(given: Mapping[int, str], truth: Sequence[int]) -> list[int]:
    """Labels in the user's own terms must still group the images as the classes do.

    They may be finer or coarser. Gives the rows that break the better of those two readings.
    """
    pairs = {row: (value, truth[row]) for row, value in given.items()}
    rarest_first = Counter(pairs.values()).most_common()[::-1]
    usual = (set({pair[side]: pair for pair, _ in rarest_first}.values()) for side in (0, 1))
    return min(([row for row in pairs if pairs[row] not in one] for one in usual), key=len)
