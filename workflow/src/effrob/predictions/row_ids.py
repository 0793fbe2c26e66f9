"""Matching a file's rows to a test set's images."""

import posixpath
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from pathlib import PurePosixPath

import numpy as np
from numpy.typing import NDArray

from effrob.predictions.batches import whole_number
from effrob.spec.collecting import unambiguous
from effrob.spec.errors import EffrobError, some

NO_ROW = -1


class RowFinder:
    """Finds ids as they arrive, and says at the end whether each image came once."""

    def __init__(self, ids: Sequence[str]) -> None:
        self._ids = ids
        self._exact = {name: row for row, name in enumerate(ids)}
        self._respelt: dict[str, int] | None = None
        self._seen = np.zeros(len(ids), np.int64)
        self._surplus: list[str] = []

    def find(self, ids: Sequence[str]) -> NDArray[np.int64]:
        """Each id's row in the test set, or NO_ROW."""
        rows = np.array([self._row(name) for name in ids], np.int64)
        np.add.at(self._seen, rows[rows != NO_ROW], 1)
        self._surplus += [ids[position] for position in np.flatnonzero(rows == NO_ROW).tolist()]
        return rows

    def require_each_once(self, source_ids: Callable[[], Iterable[str]]) -> None:
        """Images that the source has and the test set leaves out, as by `limit`, are no surplus."""
        left_out = set(map(_plain, source_ids())) if self._surplus else set()
        missing = [self._ids[row] for row in np.flatnonzero(self._seen == 0).tolist()]
        surplus = [name for name in self._surplus if _plain(name) not in left_out]
        repeated = [self._ids[row] for row in np.flatnonzero(self._seen > 1).tolist()]
        faults = [
            f"{len(names):,} {kind} ({some(map(repr, names), 3)})"
            for kind, names in (("missing", missing), ("surplus", surplus), ("repeated", repeated))
            if names
        ]
        if faults:
            raise EffrobError(
                f"Its ids differ from those of the test set's {len(self._ids):,} images: "
                f"{'; '.join(faults)}. {_remedy(missing, surplus)}"
            )

    def _row(self, name: str) -> int:
        if (row := self._exact.get(name)) is not None:
            return row
        if self._respelt is None:
            self._respelt = unambiguous((_plain(own), row) for row, own in enumerate(self._ids))
        return self._respelt.get(_plain(name), NO_ROW)


def _plain(name: str) -> str:
    """Undoes what saving does to an id: 007 read as a number, Windows' slashes, macOS's accents."""
    if (number := whole_number(name)) is not None:
        return str(number)
    return unicodedata.normalize("NFC", posixpath.normpath(name.replace("\\", "/")))


def _remedy(missing: Sequence[str], surplus: Sequence[str]) -> str:
    def stem(name: str) -> str:
        return PurePosixPath(_plain(name)).stem.casefold()

    if surplus and (like := [name for name in missing if stem(name) == stem(surplus[0])]):
        return f"Spell ids as the test set does: {like[0]!r}, not {surplus[0]!r}."
    return "Give each image of the test set one row."
