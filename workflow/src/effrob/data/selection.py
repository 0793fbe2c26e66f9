"""Which of a source's images make up the test set, and whether they are all there."""

import hashlib
import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from effrob.data.formats.label_tables import SUFFIXES
from effrob.data.formats.listing import Entry, Listing, Place, Source
from effrob.data.formats.splits import has_word
from effrob.data.formats.walk import matcher
from effrob.data.numbering import numbering_doubts
from effrob.data.presets import Preset
from effrob.spec.errors import EffrobError, prefixing, some


class Chosen(NamedTuple):
    id: str
    label: int
    place: Place
    caption: str = ""


def select(source: Source, listing: Listing) -> tuple[list[Chosen], list[str]]:
    """The images, sorted by id, and what a reader of the results must know about the choice."""
    spec, preset, labelling = source.spec, source.preset, source.labelling
    notes = list(listing.notes)
    if preset:
        _refuse_lookalike(source, preset, listing.origin or source.root.name)
    patterns = spec.exclude if spec.exclude is not None else preset.exclude if preset else []
    is_excluded = matcher(patterns)
    entries = [entry for entry in listing.entries if not is_excluded(entry.id)]
    if excluded := len(listing.entries) - len(entries):
        notes.append(f"Left out: {excluded:,} images that match {', '.join(patterns)}.")
    notes += _idle_patterns(spec.exclude or [], listing.entries)
    positions = _positions(source, entries, listing)
    notes += [] if listing.class_names else numbering_doubts(source, entries, positions)
    stored = [
        Chosen(entry.id, position, entry.place, entry.caption)
        for entry in sorted(entries, key=lambda entry: entry.id)
        if entry.label is not None and (position := positions[entry.label]) is not None
    ]
    if preset:
        notes += _check_counts(source, preset, stored, excluded)
    elif spec.subset and not any(note.startswith("A subset") for note in notes):
        notes.append("A subset of the test set, as the config declares.")
    chosen = [
        image._replace(label=target)
        for image in stored
        if (target := labelling.targets[image.label]) is not None
    ]
    if not chosen:
        raise EffrobError(f"{source.root} has no image in the declared classes. Check `classes`.")
    if outside := len(entries) - len(chosen):
        notes.append(
            f"Left out: {outside:,} images outside the {len(labelling.classes):,} classes."
        )
    if spec.limit and spec.limit < len(chosen):
        notes.append(sample_note(spec.limit, len(chosen), spec.seed))
        chosen = balanced_sample(chosen, spec.limit, spec.seed)
    return chosen, notes


def sample_note(size: int, total: int, seed: int) -> str:
    return f"A class-balanced sample of {size:,} of {total:,} images (limit: {size}, seed: {seed})."


def balanced_sample(images: list[Chosen], size: int, seed: int) -> list[Chosen]:
    """Draw from each class in turn, by hashes, so that every release draws the same images."""

    def lot(key: object) -> bytes:
        return hashlib.sha256(f"{seed}:{key}".encode()).digest()

    drawn: Counter[int] = Counter()
    turns = []
    for image in sorted(images, key=lambda image: lot(image.id)):
        turns.append((drawn[image.label], lot(image.label), image))
        drawn[image.label] += 1
    return sorted(image for *_, image in sorted(turns)[:size])


def _idle_patterns(patterns: list[str], entries: list[Entry]) -> list[str]:
    """A message for each `exclude` pattern that matches no image, unless it names a table."""
    ids = [entry.id for entry in entries]
    return [
        f"`exclude` has '{pattern}', which matches no image. An id looks like {ids[0]}."
        for pattern in patterns
        if ids and not pattern.lower().endswith(SUFFIXES) and not any(map(matcher([pattern]), ids))
    ]


def _positions(
    source: Source, entries: list[Entry], listing: Listing
) -> dict[str | int, int | None]:
    """The stored class of each label, given that every image has a label and an id of its own."""
    if unlabelled := [entry.id for entry in entries if entry.label is None]:
        raise EffrobError(
            f"{source.root}: no label for {some(unlabelled, 5)}. Give each image a class folder "
            "or a label, or leave it out with `exclude:`. With a table that lists only some of "
            "the images, say `subset: true`."
        )
    if repeated := [a for a, b in pairwise(sorted(entry.id for entry in entries)) if a == b]:
        raise EffrobError(f"{source.root} lists {some(repeated, 5)} twice. Keep one of each.")
    if garbled := [ascii(e.id) for e in entries if re.search("[\ud800-\udfff]", e.id)]:
        raise EffrobError(f"{source.root}: names are not UTF-8: {some(garbled, 5)}. Rename them.")
    labels = {entry.label for entry in entries if entry.label is not None}
    with prefixing(f"{source.root}:"):
        return source.labelling.positions(labels, listing.class_names)


def _refuse_lookalike(source: Source, preset: Preset, origin: str) -> None:
    for word in preset.lookalikes:
        if has_word(origin, word) and word != source.spec.split:
            raise EffrobError(
                f"'{origin}' at {source.path} looks like another split or variant than "
                f"{preset.title}. Correct `path` or `preset`, or rename it if the name misleads."
            )


def _check_counts(source: Source, preset: Preset, images: list[Chosen], excluded: int) -> list[str]:
    spec, found, labelling = source.spec, len(images), source.labelling
    expected = preset.images - (preset.excluded if spec.exclude is None else 0)
    # The user's own patterns may match images of the set, or strays that lie among them.
    is_whole = found == expected or (bool(spec.exclude) and found + excluded == expected)
    counts = f"{source.root} holds {found:,} images, but {preset.title} has {expected:,}"
    if found > expected:
        advice = "Remove the extra files, or use `classes:` in place of the preset."
        if preset.excluded and spec.exclude is None:
            counts += f" without those named {preset.exclude[0]}"
            advice = "Use a copy that has the file names, or keep every image with `exclude: []`."
        raise EffrobError(f"{counts}. {advice}")
    if spec.subset:
        return [] if is_whole else [f"A subset: {found:,} of {preset.title}'s {expected:,} images."]
    if not is_whole:
        raise EffrobError(
            f"{counts}. Get it again from {preset.url}, or say `subset: true` if that is meant."
        )
    present = {image.label for image in images}
    empty = [c.name for i, c in enumerate(labelling.stored) if i not in present]
    if empty and not spec.exclude:
        raise EffrobError(
            f"{source.root} has images of {len(present):,} classes, but {preset.title} has "
            f"{len(labelling.stored):,}. None is of {some(empty, 5)}. Check the labels."
        )
    return []
