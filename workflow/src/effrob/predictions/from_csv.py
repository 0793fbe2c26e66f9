"""Predictions in delimited text or JSON Lines, read a few rows at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from operator import itemgetter
from pathlib import Path

import numpy as np

from effrob.predictions.batches import BATCH_ROWS, Batch, Content
from effrob.predictions.layout import ID_TITLES, IsClass, Layout, find_layout
from effrob.spec.collecting import batched
from effrob.spec.errors import EffrobError
from effrob.spec.tables import Header, Line, open_rows
from effrob.store.rankings import Reals

_LIST_MARKS = str.maketrans("[](),;", " " * 6)
_HEADER = Header(
    lambda titles: bool(titles & ID_TITLES) and len(titles - {""}) > 1,
    "`id`, and either `logits` or `prediction`",
)


@contextmanager
def open_csv(path: Path, is_class: IsClass) -> Iterator[Content]:
    with open_rows(path, _HEADER) as (titles, rows):
        layout = find_layout(titles, is_class)
        yield Content(layout, layout.output_names, _batches(rows, titles, layout))


def _batches(rows: Iterator[Line], header: Sequence[str], layout: Layout) -> Iterator[Batch]:
    position = {title: number for number, title in enumerate(header)}
    scores = [position[title] for title in layout.logits]
    for batch in batched(rows, BATCH_ROWS):
        ids, predictions, labels = (
            [cells[position[title]] for _, cells in batch] if title else []
            for title in (layout.id, layout.prediction, layout.label)
        )
        yield Batch(ids, _logits(batch, header, scores) if scores else None, predictions, labels)


def _logits(rows: list[Line], header: Sequence[str], columns: list[int]) -> Reals:
    """From a column for each class, or from one that holds a list."""
    pick = itemgetter(*columns)
    parsed: list[Reals] = []
    for line, cells in rows:
        texts = pick(cells) if len(columns) > 1 else pick(cells).translate(_LIST_MARKS).split()
        if "," in "".join(texts):
            texts = [text.replace(",", ".") for text in texts]
        try:
            parsed.append(np.array(texts, np.float64))
        except ValueError:
            bad = next(at for at, text in enumerate(texts) if not _is_number(text))
            title = header[columns[bad if len(columns) > 1 else 0]]
            raise EffrobError(
                f"Line {line}: `{title}` was taken for scores, but {texts[bad]!r} is not a number. "
                "Give plain numbers, remove that column, or name a column `prediction`."
            ) from None
        if len(texts) != len(parsed[0]):
            raise EffrobError(
                f"Line {rows[0][0]} has {len(parsed[0]):,} logits, and line {line} has "
                f"{len(texts):,}. Give each row one for every class."
            )
    return np.stack(parsed)


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
