"""Joining a download back to the manifest that it was made from."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from effrob.captions.matching import NO_CLASS
from effrob.captions.rows import Reason, Rows
from effrob.data.formats.parquet_checksum import verify_checksum
from effrob.spec.errors import EffrobError, some
from effrob.spec.files import require

FORMAT = 1
FORMAT_KEY = b"effrob.labels.format"
RECIPE_KEY = b"effrob.labels.recipe"
COLUMNS = ("id", "url", "text", "label")


class _Entry(NamedTuple):
    rank: int
    label: int
    id: str
    text: str


_UNLISTED = _Entry(0, NO_CLASS, "", "")


@dataclass(frozen=True)
class Manifest:
    """Labels samples by URL, the one field that img2dataset always keeps."""

    classes: tuple[str, ...]
    entries: dict[str, _Entry]
    """By URL. Spares rank last."""
    per_class: int
    """The size of the largest class, without its spares."""
    smallest_class: int
    """The size of the smallest class, with its spares."""
    recipe: str

    def labels(self, rows: Rows) -> NDArray[np.int64]:
        entries = [self.entries.get(url, _UNLISTED) for url in rows.urls.to_pylist()]
        rows.tally.counts[Reason.NOT_IN_MANIFEST] += entries.count(_UNLISTED)
        rows.ids = pa.array([entry.id for entry in entries], pa.string())
        rows.texts = pa.array([entry.text for entry in entries], pa.string())
        return np.array([entry.label for entry in entries], np.int64)

    def ranks(self, keys: list[str]) -> NDArray[np.uint64]:
        return np.array([self.entries[key].rank for key in keys], np.uint64)


def read_manifest(path: Path) -> Manifest:
    require(path)
    remedy = "Name the file that `effrob label` wrote and img2dataset downloaded."
    try:
        verify_checksum(path)
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            header, metadata = file.schema_arrow.names, file.schema_arrow.metadata or {}
            if missing := [name for name in COLUMNS if name not in header]:
                raise EffrobError(
                    f"{path} has no column {some(missing)}. Columns found: {some(header, 40)}. "
                    + remedy
                )
            if json.loads(metadata.get(FORMAT_KEY, b"1")) > FORMAT:
                raise EffrobError(f"{path} was written by a newer effrob. Upgrade to read it.")
            table = file.read([name for name in (*COLUMNS, "spare") if name in header])
        rows = sorted(table.to_pylist(), key=lambda row: bool(row.get("spare")))
        recipe = metadata.get(RECIPE_KEY, b"").decode()
    except (pa.ArrowException, OSError, ValueError, TypeError) as error:
        raise EffrobError(
            f"{path} is damaged, or is not a Parquet manifest ({error}). {remedy}"
        ) from None

    if not rows or any(not row["url"] or row["label"] is None for row in rows):
        raise EffrobError(f"{path} is empty, or has rows without a URL or a label. {remedy}")
    if repeated := [url for url, n in Counter(row["url"] for row in rows).items() if n > 1]:
        raise EffrobError(f"{path} lists URLs twice: {some(repeated, 3)}. Keep one row of each.")
    classes = sorted({str(row["label"]) for row in rows})
    numbers = {label: number for number, label in enumerate(classes)}
    entries = {
        row["url"]: _Entry(rank, numbers[str(row["label"])], str(row["id"]), row["text"] or "")
        for rank, row in enumerate(rows)
    }
    sizes = Counter(str(row["label"]) for row in rows if not row.get("spare"))
    if not sizes:
        raise EffrobError(f"{path} holds only spares. {remedy}")
    smallest = min(Counter(entry.label for entry in entries.values()).values())
    return Manifest(tuple(classes), entries, max(sizes.values()), smallest, recipe)
