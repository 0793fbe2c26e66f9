"""Which files a caption source consists of, and their batches."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Literal

from effrob.captions import delimited, laion, samples
from effrob.captions.columns import Columns
from effrob.captions.rows import Batch
from effrob.spec.errors import EffrobError
from effrob.spec.files import require
from effrob.spec.tables import PARQUET, format_of

Kind = Literal["tars", "samples", "tables"]


@dataclass(frozen=True)
class Source:
    kind: Kind
    files: tuple[Path, ...]

    @property
    def has_images(self) -> bool:
        return self.kind != "tables"

    def batches(self, columns: Columns) -> Iterator[Batch]:
        if self.kind == "tables":
            for file in self.files:
                reader = laion if format_of(file) in PARQUET else delimited
                yield from reader.batches(file, columns)
        elif columns != Columns():
            raise EffrobError("img2dataset's samples have no columns. Leave out those options.")
        elif self.kind == "tars":
            yield from (partial(samples.read_tar, file) for file in self.files)
        else:
            for folder, files in groupby(self.files, lambda file: file.parent):
                yield partial(samples.read_folder, folder, list(files))


def find_source(paths: Sequence[Path]) -> Source:
    found = [_at(path) for path in paths]
    # img2dataset writes a Parquet file beside each tar, and `download/*` names both.
    if any(source.kind == "tars" for source in found):
        stems = {
            file.with_suffix("") for source in found if source.has_images for file in source.files
        }
        found = [source for source in found if not _is_beside_a_shard(source, stems)]
    if len({source.kind for source in found}) > 1:
        raise EffrobError(
            "The sources are of different kinds. Give only tables, only img2dataset's tars, "
            "or only its folders of files."
        )
    files = {file.resolve(): file for source in found for file in source.files}
    return Source(found[0].kind, tuple(sorted(files.values(), key=lambda f: (f.parent, f.name))))


def _is_beside_a_shard(source: Source, stems: set[Path]) -> bool:
    file = source.files[0]
    stem = file.with_name(file.stem.removesuffix("_stats"))
    return source.kind == "tables" and len(source.files) == 1 and stem in stems


def _at(path: Path) -> Source:
    require(path)
    if not path.is_dir():
        return Source("tars" if _kind(path) == "tar" else "tables", (path,))
    files = list(_walk(path))
    if tars := tuple(file for file in files if _kind(file) == "tar"):
        return Source("tars", tars)
    described = {file.with_suffix("") for file in files if _kind(file) in ("txt", "json")}
    folders = {
        file.parent
        for file in files
        if _kind(file) in samples.IMAGE_KINDS and file.with_suffix("") in described
    }
    if folders:
        members = (f for f in files if f.parent in folders and _kind(f) in samples.SAMPLE_KINDS)
        return Source("samples", tuple(members))
    if tables := tuple(filter(_is_table, files)):
        return Source("tables", tables)
    raise EffrobError(
        f"{path} holds no captions. Name a folder of img2dataset's output, "
        "or of Parquet, CSV or TSV files."
    )


def _walk(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise error

    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith((".", "_"))]
        yield from (Path(parent, name) for name in names if not name.startswith("."))


def _kind(file: Path) -> str:
    return file.suffix.lower().removeprefix(".")


def _is_table(file: Path) -> bool:
    is_yfcc = file.name.startswith("yfcc100m_dataset") and not format_of(file)
    return is_yfcc or format_of(file) in (".parquet", ".csv", ".tsv")
