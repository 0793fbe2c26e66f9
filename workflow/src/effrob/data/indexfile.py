"""The index on disk: a Parquet row per image, sorted by id.

A file is named by the digest of its content, and every reading checks the one against the other.
Planning imports this module, so pyarrow loads only when a file is read or written.
"""

import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from effrob.data.formats.listing import Place
from effrob.spec.classes import ClassSpace
from effrob.spec.errors import EffrobError
from effrob.spec.files import atomic, digest, signature
from effrob.spec.images import Images

FORMAT_VERSION = 1
NO_IMAGE = bytes(16)
"""The digest of each row in a set of labels alone."""
_NAME = re.compile("[0-9a-f]{24}")


@dataclass(frozen=True)
class Index:
    ids: Sequence[str]
    labels: Sequence[int]
    digests: Sequence[bytes]
    places: Sequence[Place]
    """With files relative to the set's path, so that the data can move."""
    border: int
    captions: Sequence[str] = ()
    """One per row in a training set that has any, else none."""

    @property
    def name(self) -> str:
        content = [FORMAT_VERSION, self.border, self.ids, self.labels, self._hexes, self.places]
        return digest([*content, *self._captions])[:24]

    def digest(self, classes: ClassSpace) -> str:
        """The set's identity, wherever and in whatever container its images are."""
        space = [(c.name, sorted(c.members)) for c in classes]
        return digest([self.ids, self.labels, self._hexes, space, self.border, *self._captions])

    @property
    def images(self) -> Images:
        content = hashlib.sha256(b"".join(sorted(self.digests))).hexdigest()
        return Images.stored(content, self.border)

    def take(self, rows: Sequence[int]) -> "Index":
        return Index(
            [self.ids[row] for row in rows],
            [self.labels[row] for row in rows],
            [self.digests[row] for row in rows],
            [self.places[row] for row in rows],
            self.border,
            [self.captions[row] for row in rows] if self.captions else (),
        )

    def places_under(self, source: Path) -> list[Place]:
        base = _base(source)
        files = {f: str(base / f if f else source) for f in {place.file for place in self.places}}
        return [Place(p.kind, files[p.file], p.member, p.offset, p.size) for p in self.places]

    @property
    def _hexes(self) -> list[str]:
        return [value.hex() for value in self.digests]

    @property
    def _captions(self) -> list[Sequence[str]]:
        return [self.captions] if self.captions else []


def relative(places: Sequence[Place], source: Path) -> list[Place]:
    base, whole = f"{_base(source)}/", str(source)
    return [p._replace(file="" if p.file == whole else p.file.removeprefix(base)) for p in places]


def write_index(index: Index, folder: Path) -> Path:
    """Write the index. An intact file of that name is kept, since queued jobs may be reading it."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    path = folder / f"{index.name}.parquet"
    with suppress(EffrobError):
        read_index(path)
        return path
    metadata = {
        "effrob_index_version": str(FORMAT_VERSION),
        "border": str(index.border),
        "name": path.stem,  # for a copy under another name
    }
    columns = [index.ids, index.labels, index.digests, *zip(*index.places, strict=True)]
    table = pa.table(columns, schema=_schema().with_metadata(metadata))
    if index.captions:
        table = table.append_column("caption", pa.array(index.captions, pa.string()))
    with atomic(path) as scratch:
        pq.write_table(table, scratch, compression="zstd")
    return path


def read_index(path: Path) -> Index:
    import pyarrow as pa

    try:
        return _read(path.absolute(), signature(path))
    except (pa.ArrowException, OSError, ValueError, LookupError, TypeError, AttributeError) as why:
        raise EffrobError(
            f"The index {path} is missing or damaged ({why}). Run again, which makes it afresh."
        ) from None


@lru_cache(maxsize=4)  # a job asks for the labels and then for the images
def _read(path: Path, _signature: str) -> Index:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        table, metadata = file.read(use_threads=False), file.schema_arrow.metadata
    if metadata[b"effrob_index_version"] != str(FORMAT_VERSION).encode():
        raise ValueError("another version of effrob wrote it")
    if table.schema.types not in (_schema().types, [*_schema().types, pa.string()]):
        raise ValueError("its columns have other types")
    table.validate(full=True)
    ids, labels, digests, *locators = (table[name].to_pylist() for name in _schema().names)
    captions = table["caption"].to_pylist() if "caption" in table.column_names else ()
    places = list(map(Place._make, zip(*locators, strict=True)))
    index = Index(ids, labels, digests, places, int(metadata[b"border"]), captions)
    promised = path.stem if _NAME.fullmatch(path.stem) else metadata.get(b"name", b"").decode()
    if promised and index.name != promised:
        raise ValueError("its content fails its checksum")
    return index


def _schema() -> Any:
    import pyarrow as pa

    image = {"id": pa.string(), "label": pa.int32(), "digest": pa.binary(16)}
    place = {"kind": pa.string(), "file": pa.string(), "member": pa.string()}
    return pa.schema(image | place | {"offset": pa.int64(), "size": pa.int64()})


def _base(source: Path) -> Path:
    return source if source.is_dir() else source.parent
