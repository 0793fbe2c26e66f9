"""The labelled Parquet file, the files beside it, and the summary for the terminal."""

import json
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from effrob.captions import manifest
from effrob.captions.contact_sheet import contact_sheet
from effrob.captions.recipe import Labelled
from effrob.captions.rows import Location, Malformed, Reason
from effrob.captions.samples import read_bytes
from effrob.data.class_spaces import prompt_name
from effrob.data.formats.embedded import NOTES_KEY
from effrob.data.formats.parquet_checksum import add_checksum
from effrob.spec.errors import some
from effrob.spec.files import atomic, write_text
from effrob.spec.sheets import write_csv

IMAGES_PER_ROW_GROUP = 100
IDS_PER_WRITE = 100_000
IMAGE = pa.struct([("bytes", pa.binary())])


@dataclass(frozen=True)
class Outputs:
    labels: Path
    exclude: Path
    classes: Path
    reasons: Path
    shared_names: Path
    malformed: Path
    contact_sheet: Path

    @classmethod
    def beside(cls, out: Path) -> "Outputs":
        endings = ("exclude.txt", "classes.csv", "reasons.csv", "shared-names.csv", "malformed.csv")
        return cls(out, *(out.with_suffix(f".{end}") for end in (*endings, "contact-sheet.html")))

    def __iter__(self) -> Iterator[Path]:
        return iter(astuple(self))


def write_outputs(result: Labelled, to: Outputs) -> None:
    with atomic(to.labels) as scratch:
        _write_labels(result, scratch)
        if result.has_images:
            write_text(to.contact_sheet, contact_sheet(result))
        else:
            to.contact_sheet.unlink(missing_ok=True)
        _write_ids(result.excluded_ids, to.exclude)
        write_csv(_classes(result), to.classes)
        write_csv(_shared_names(result), to.shared_names)
        counts = [(str(reason), result.tally.counts[reason]) for reason in Reason]
        write_csv(pd.DataFrame(counts, columns=["reason", "rows"]), to.reasons)
        write_csv(pd.DataFrame(result.tally.malformed, columns=Malformed._fields), to.malformed)


def summary(result: Labelled, to: Outputs) -> str:
    recipe, counts = result.recipe, result.tally.counts
    labels, kept = recipe.vocabulary.labels, result.per_class(spare=False)
    lines = [f"Read {counts.total():,} rows:"]
    lines += [f"{counts[reason]:>14,}  {reason}" for reason in Reason if counts[reason]]
    lines.append(f"Kept {kept.sum():,} images in {(kept > 0).sum():,} of {len(labels):,} classes.")
    if short := [prompt_name(labels[i]) for i, n in enumerate(kept) if 0 < n < recipe.per_class]:
        lines.append(f"Classes with fewer than {recipe.per_class:,} images: {some(short)}.")
    if recipe.from_manifest and (lost := [labels[i] for i, n in enumerate(kept) if not n]):
        lines.append(
            f"Left out for too many dead links: {some(map(prompt_name, lost))}. "
            "To keep them, lower --per-class, or make the manifest with more --spares."
        )
    if shared := recipe.vocabulary.shared():
        unreachable = (labels[i] for i in recipe.vocabulary.unreachable())
        lines.append(
            f"Names that belong to several classes, and so label no image: {some(shared)}. Classes "
            f"left with no name of their own: {some(unreachable) or 'none'}. See "
            f"{to.shared_names}."
        )
    if malformed := result.tally.malformed:
        lines.append(f"Malformed rows, of which {to.malformed} lists {len(malformed):,}:")
        lines += [f"  {file}, {position}: {problem}" for file, position, problem in malformed[:5]]
    lines += recipe.notes
    lines.append(f"Ids to exclude from training: {to.exclude}")
    if result.has_images:
        lines += [f"Look over the labels in {to.contact_sheet}", f"Test set: {to.labels}"]
    else:
        lines.append(f"Manifest for img2dataset: {to.labels}")
    return "\n".join(lines)


def _write_labels(result: Labelled, path: Path) -> None:
    rows, recipe = result.rows, result.recipe
    table = pa.table(
        {
            "id": result.distinct_ids(),
            "url": rows["url"],
            "text": rows["text"],
            "label": pa.array(recipe.vocabulary.labels).take(rows["label"]),
        },
        metadata={
            manifest.FORMAT_KEY: str(manifest.FORMAT),
            NOTES_KEY: json.dumps(recipe.notes),
            manifest.RECIPE_KEY: recipe.method,
        },
    )
    if not result.has_images:
        table = table.append_column("spare", rows["spare"])
    schema = table.schema.append(pa.field("image", IMAGE)) if result.has_images else table.schema
    with pq.ParquetWriter(path, schema, write_page_checksum=True) as writer:
        add_checksum(writer, table)
        if not result.has_images:
            writer.write_table(table)
            return
        for start in range(0, table.num_rows, IMAGES_PER_ROW_GROUP):
            places = rows.slice(start, IMAGES_PER_ROW_GROUP).select(Location._fields).to_pylist()
            images = pa.array([{"bytes": read_bytes(Location(**at))} for at in places], IMAGE)
            writer.write_table(table.slice(start, len(places)).append_column("image", images))


def _write_ids(ids: pa.Array, path: Path) -> None:
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        for start in range(0, len(ids), IDS_PER_WRITE):
            some_ids = ids.slice(start, IDS_PER_WRITE).to_pylist()
            file.writelines(" ".join(row_id.splitlines()) + "\n" for row_id in some_ids)


def _classes(result: Labelled) -> pd.DataFrame:
    words = result.recipe.vocabulary
    return pd.DataFrame(
        {
            "label": words.labels,
            "names": [
                ", ".join(names) or prompt_name(label)
                for label, names in zip(words.labels, words.names, strict=True)
            ],
            "matches": result.matches,
            "kept": result.per_class(spare=False),
            "spares": result.per_class(spare=True),
        }
    )


def _shared_names(result: Labelled) -> pd.DataFrame:
    words = result.recipe.vocabulary
    unreachable = set(words.unreachable())
    rows = [
        (name, words.labels[label], label in unreachable)
        for name, labels in words.shared().items()
        for label in labels
    ]
    return pd.DataFrame(rows, columns=["name", "label", "unreachable"])
