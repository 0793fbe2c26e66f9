"""One file of predictions, as rankings of one test set's classes."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from effrob.data.class_spaces import match_outputs
from effrob.data.images import read_labels
from effrob.data.index import source_ids
from effrob.models.pairing import outputs_of_classes
from effrob.models.predictions_library import file_of, own_classes
from effrob.predictions.batches import Batch, whole_number
from effrob.predictions.class_values import (
    NO_CLASS,
    class_positions,
    columns_of_logits,
    named_outputs,
)
from effrob.predictions.label_check import check_labels
from effrob.predictions.opening import open_predictions
from effrob.predictions.row_ids import NO_ROW, RowFinder
from effrob.spec.classes import ClassSpace
from effrob.spec.errors import EffrobError, some
from effrob.spec.models import Model
from effrob.spec.provenance import Imported
from effrob.spec.testsets import TestSet
from effrob.store.rankings import ClassScores, Integers, Reals, rank

_BLANKS = ("", "nan", "NaN")

Collect = Callable[[list[int], Integers, Integers], None]
"""Takes rows of the test set, their rankings end to end, and the rankings' lengths."""


@dataclass(frozen=True)
class Truth:
    """The test set that a file must answer."""

    ids: Sequence[str]
    labels: Integers
    classes: ClassSpace
    source_ids: Callable[[], Iterable[str]]
    """Those of the images that the set leaves out too."""

    @classmethod
    def of(cls, testset: TestSet) -> "Truth":
        @cache
        def listed() -> Iterable[str]:
            return () if testset.spec.captions else source_ids(testset.spec)

        return cls(*read_labels(testset), testset.classes, listed)


@dataclass(frozen=True)
class Outcome:
    missing_classes: tuple[int, ...]
    imported: Imported


Matched = Iterator[tuple[NDArray[np.int64], Batch]]


def rank_model(model: Model, testset: str, truth: Truth, collect: Collect) -> Outcome:
    declared = own_classes(model.spec, testset) or model.classes
    return rank_file(file_of(model.spec, testset), declared, truth, collect)


def rank_file(path: Path, declared: ClassSpace | None, truth: Truth, collect: Collect) -> Outcome:
    """Rank the file's rows. `declared` is the model's `classes`. On an error, discard the rows."""
    with open_predictions(path, declared or truth.classes) as content:
        read = _rank_logits if content.layout.logits else _rank_top1
        batches = _matched(content.batches, declared, truth)
        return read(batches, content.output_names, declared, truth, collect)


def _matched(batches: Iterator[Batch], declared: ClassSpace | None, truth: Truth) -> Matched:
    """The rows that belong to the test set. Refuses at the end unless they are all of it."""
    finder = RowFinder(truth.ids)
    own_labels: dict[int, str] = {}
    for batch in batches:
        rows = finder.find(batch.ids)
        if len(kept := np.flatnonzero(rows != NO_ROW)):
            batch = batch.take(kept)
            own_labels.update(zip(rows[kept].tolist(), batch.labels, strict=False))
            yield rows[kept], batch
    finder.require_each_once(truth.source_ids)
    if own_labels:
        check_labels(own_labels, declared, truth.ids, truth.labels, truth.classes)


def _rank_logits(
    batches: Matched,
    names: Sequence[str],
    declared: ClassSpace | None,
    truth: Truth,
    collect: Collect,
) -> Outcome:
    width, tied = None, 0
    for rows, batch in batches:
        assert batch.logits is not None
        if batch.logits.shape[1] != width:
            if width is not None:
                raise EffrobError(
                    f"From '{batch.ids[0]}' on, rows no longer have {width:,} logits."
                )
            width = batch.logits.shape[1]
            outputs = columns_of_logits(width, names, declared, truth.classes)
            matched = outputs_of_classes(outputs, truth.classes)
            class_scores = ClassScores(matched)
        scores, labels = class_scores(batch.logits), truth.labels[rows]
        usable = (batch.logits < np.inf).all(axis=1) & _are_above_bottom(scores).any(axis=1)
        if not usable.all():
            raise EffrobError(
                f"The scores for image '{batch.ids[usable.argmin()]}' are not finite. "
                "Compute them again; fp16 overflows in some models."
            )
        tied += _count_ties(scores, labels)
        collect(rows.tolist(), *rank(scores, labels))
    return Outcome(_missing(matched), Imported(tied=tied))


def _are_above_bottom(scores: Reals) -> NDArray[np.bool_]:
    """Which scores are above -inf, which stands for the logarithm of 0 or a masked class."""
    return scores > np.finfo(scores.dtype).min


def _count_ties(scores: Reals, labels: Integers) -> int:
    """Count labels that tie for first or last, as with rounded, one-hot or top-k scores."""
    own = np.take_along_axis(scores, labels[:, None], axis=1)
    below = ((scores < own) & _are_above_bottom(scores)).any(axis=1)
    at_an_end = ~(scores > own).any(axis=1) | ~below
    return int((at_an_end & ((scores == own).sum(axis=1) > 1)).sum())


def _rank_top1(
    batches: Matched,
    names: Sequence[str],
    declared: ClassSpace | None,
    truth: Truth,
    collect: Collect,
) -> Outcome:
    by_row: dict[int, str] = {}
    for rows, batch in batches:
        by_row.update(zip(rows.tolist(), batch.predictions, strict=True))
    values = [by_row[row] for row in range(len(truth.ids))]
    if empty := [truth.ids[row] for row, value in enumerate(values) if value in _BLANKS]:
        raise EffrobError(
            f"{len(empty):,} images have no prediction: {some(empty, 3)}. Give each one a class."
        )
    outputs = named_outputs(names, declared, truth.classes) if names else declared
    missing = _missing(outputs_of_classes(outputs, truth.classes)) if outputs else ()
    predicted = class_positions(values, outputs, truth.classes)
    wrong = predicted != truth.labels
    if outputs:
        _refuse_counting_from_one(values, outputs, truth, int((~wrong).sum()))
    if len(outside := np.flatnonzero(predicted == NO_CLASS)):
        raise EffrobError(
            f"{len(outside):,} predictions lie outside the test set's {len(truth.classes):,} "
            f"classes, such as {values[outside[0]]} for '{truth.ids[outside[0]]}'. A top-1 "
            "prediction cannot be restricted to fewer classes, since the runner-up is unknown. "
            "Give `logits`, or predict among the test set's classes only. If the file already "
            "numbers those classes, give it its own `classes`: {path: FILE, classes: CLASSES}."
        )
    both = np.stack([predicted, truth.labels], axis=1)
    ranked = both[np.stack([wrong, np.ones_like(wrong)], axis=1)]
    collect(list(range(len(values))), ranked, (1 + wrong).astype(np.int32))
    return Outcome(missing, Imported(top1_only=True))


def _refuse_counting_from_one(
    values: Sequence[str], outputs: ClassSpace, truth: Truth, correct: int
) -> None:
    """Refuse numbers that count from 1. They stay in range if the last class is never predicted."""
    numbers = {value: whole_number(value) or 0 for value in set(values)}
    if len(numbers) < 2 or not all(0 <= number <= len(outputs) for number in numbers.values()):
        return
    owners = np.full(len(outputs) + 1, NO_CLASS)  # a stray 0 is lowered to the last place
    for index, own in enumerate(match_outputs(outputs, truth.classes)):
        owners[own] = index
    lowered = int((owners[[numbers[value] - 1 for value in values]] == truth.labels).sum())
    if lowered - correct > 3 * math.sqrt(lowered + correct):
        raise EffrobError(
            f"Its class numbers seem to count from 1: {correct:,} are right as they are, and "
            f"{lowered:,} when lowered by one. Count from 0, or give the classes' names."
        )


def _missing(outputs_of_class: Sequence[Sequence[int]]) -> tuple[int, ...]:
    return tuple(index for index, outputs in enumerate(outputs_of_class) if not outputs)
