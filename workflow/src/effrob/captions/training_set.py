"""A training set from captions: images whose caption names one class, except test images."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from effrob.captions.label_step import recipe_digest, resolved
from effrob.captions.manifest import FORMAT_KEY
from effrob.captions.recipe import Labelled, label_source
from effrob.captions.rows import Location
from effrob.captions.samples import read_bytes
from effrob.captions.scan import image_hash
from effrob.data.decode import content_digest
from effrob.data.formats.listing import Entry, Listing, Place
from effrob.data.index import Reader, ensure_index
from effrob.spec.captions import CaptionsSpec
from effrob.spec.errors import EffrobError
from effrob.spec.files import FileMemo
from effrob.spec.parquet import open_parquet
from effrob.spec.testsets import TestSet, TestSetSpec
from effrob.spec.trainsets import TrainSetSpec


@dataclass
class Taken:
    """A test set's images. Another download of one has the same URL and other bytes."""

    urls: set[str] = field(default_factory=set)
    hashes: set[int] = field(default_factory=set)
    digests: set[bytes] = field(default_factory=set)


def caption_trainset(
    spec: TrainSetSpec, testsets: Sequence[TestSetSpec], folder: Path, memo: FileMemo
) -> TestSet:
    """Label a training set. Planning does it, since training samples are drawn from its images."""
    source, recipe, labelled = resolved(spec)
    settings = spec.captions or CaptionsSpec()
    everything = replace(recipe, per_class=sys.maxsize, min_per_class=1)
    from_captions = [each for each in testsets if each.captions or _is_labelled_file(each.path)]

    def list_images(_: object) -> Listing:
        taken = [taken_by(each, folder) for each in from_captions]
        result = label_source(source, everything, scratch_in=folder)
        entries = list(_not_taken(result, taken, is_loose=source.kind == "samples"))
        notes = [f"The labels are automatic, so some are wrong. {recipe.method}"]
        if gone := result.rows.num_rows - len(entries):
            notes.append(f"Left out: {gone:,} images that test sets took.")
        if not (entries := _sized(entries, settings)):
            raise EffrobError(
                f"{spec.path} has no class with enough images to train on, after {gone:,} images "
                "went to test sets. Lower their `per_class` or this set's `min_per_class`."
            )
        return Listing(entries, notes=notes)

    key = [
        [recipe.vocabulary.labels, recipe.labeller, settings],
        [
            recipe_digest(each, memo) if each.captions else memo.file_digest(each.path.expanduser())
            for each in from_captions
        ],
    ]
    return ensure_index(labelled, folder, Reader(key, list_images))


def taken_by(spec: TestSetSpec, scratch_in: Path) -> Taken:
    """The sample of a test set with `captions`, or of a file that `effrob label` wrote."""
    taken = Taken()
    for url, image in _sample(spec, scratch_in):
        taken.urls.add(url)
        taken.hashes.add(image_hash(image))
        taken.digests.add(content_digest(image))
    taken.urls.discard("")
    return taken


def _sample(spec: TestSetSpec, scratch_in: Path) -> Iterator[tuple[str, bytes]]:
    if spec.captions:
        source, recipe, _ = resolved(spec)
        for row in label_source(source, recipe, scratch_in).rows.to_pylist():
            yield row["url"], read_bytes(Location(row["file"], row["offset"], row["size"]))
        return
    path = spec.path.expanduser()
    with open_parquet(path) as file:
        for batch in file.iter_batches(64, columns=["url", "image"]):
            yield from ((row["url"], row["image"]["bytes"]) for row in batch.to_pylist())


def _is_labelled_file(path: Path) -> bool:
    path = path.expanduser()
    if path.suffix.lower() != ".parquet" or not path.is_file():
        return False
    with open_parquet(path) as file:
        schema = file.schema_arrow
    return FORMAT_KEY in (schema.metadata or {}) and {"url", "image"} <= set(schema.names)


def _not_taken(result: Labelled, taken: Sequence[Taken], *, is_loose: bool) -> Iterator[Entry]:
    names = result.recipe.vocabulary.labels
    rows = (row for batch in result.rows.to_batches(10_000) for row in batch.to_pylist())
    for row_id, row in zip(result.distinct_ids(), rows, strict=True):
        if any(row["url"] in each.urls or row["content"] in each.hashes for each in taken):
            continue
        file = str(Path(row["file"]).absolute())
        inside = Place("tar", file, row_id, row["offset"], row["size"])
        place = Place("file", file) if is_loose else inside
        yield Entry(row_id, names[row["label"]], place, row["text"])


def _sized(entries: list[Entry], settings: CaptionsSpec) -> list[Entry]:
    """The images that a training set keeps: by default, every image of every class."""
    sizes = Counter(entry.label for entry in entries)
    seen: Counter[object] = Counter()
    kept = []
    for entry in entries:  # by rank within each class
        seen[entry.label] += 1
        is_within = seen[entry.label] <= (settings.per_class or sys.maxsize)
        if is_within and sizes[entry.label] >= (settings.min_per_class or 1):
            kept.append(entry)
    return kept
