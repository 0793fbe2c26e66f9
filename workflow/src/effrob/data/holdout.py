"""Splitting a training set into images to train on and images to test on.

Each image's side is recorded by its content, so new images and corrected labels move no other.
"""

import hashlib
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Literal

from effrob.data.index_memo import Built, derived, signatures
from effrob.data.indexfile import Index, read_index
from effrob.spec import paths
from effrob.spec.base import Frozen
from effrob.spec.collecting import grouped
from effrob.spec.errors import EffrobError, some
from effrob.spec.testsets import TestSet
from effrob.store.pins import read_pin, write_pin

Sides = Mapping[bytes, bool]
"""Whether each image, by the digest of its content, is held out."""


class Record(Frozen):
    format: Literal[1] = 1
    held_out: list[str]
    trained_on: list[str]

    @property
    def sides(self) -> Sides:
        lists = ((self.trained_on, False), (self.held_out, True))
        return {bytes.fromhex(image): is_held for images, is_held in lists for image in images}


def side(
    whole: TestSet, name: str, share: float, names: Collection[str], *, held_out: bool
) -> TestSet:
    """The held-out images, or the rest. `names` are the config's training sets."""
    seed = whole.spec.seed
    file = paths.HOLDOUTS / f"{share}-seed{seed}" / f"{paths.slug(name)}.json"

    def build(index: Index) -> Built:
        recorded = _recorded(file, index, names)
        before = recorded
        if whole.older_index and whole.older_index.exists() and not recorded:
            before = split(read_index(whole.older_index), share, seed, {})
        anew = split(index, share, seed, {})
        sides = split(index, share, seed, before) if before else anew
        notes = _empty_classes(whole, index, sides, anew, share)
        if moved := sum(sides[image] != anew[image] for image in index.digests):
            notes.append(
                "Images stay on the side of the split where they were first put. A new split would "
                f"move {moved:,}."
            )
        if sides != recorded:
            lists = [sorted(i.hex() for i in sides if sides[i] == held) for held in (True, False)]
            write_pin(file, Record(held_out=lists[0], trained_on=lists[1]))
        part = index.take([row for row, i in enumerate(index.digests) if sides[i] == held_out])
        part = replace(part, captions=()) if held_out else part
        return Built(part, notes, signatures([str(file)]))

    found = derived(whole, ["holdout", file, held_out], build)
    size = (
        f"{'Held out from' if held_out else 'Left for'} training: {sum(found.counts):,} of "
        f"{sum(whole.counts):,} images (holdout: {share:g}, seed: {seed})."
    )
    words = " ".join([size, *found.notes[len(whole.notes) :]])
    return found.model_copy(update={"holdout": words, "notes": whole.notes})


def split(index: Index, share: float, seed: int, before: Sides) -> Sides:
    """`before`, and a side for each new image that brings its class towards `share`.

    Identical images go together, even under different labels. They are drawn in the order of a
    hash of their content, which no name and no release of effrob can change.
    """
    labels = grouped(zip(index.digests, index.labels, strict=True))
    wanted = {label: int(share * count + 0.5) for label, count in Counter(index.labels).items()}
    taken = Counter(label for image in labels if before.get(image) for label in labels[image])
    sides, new = dict(before), labels.keys() - before.keys()
    for image in sorted(new, key=lambda key: hashlib.sha256(b"%d:%b" % (seed, key)).digest()):
        adds = Counter(labels[image])
        # A class's first pick may overshoot, or a class made of copies would get nothing.
        sides[image] = all(wanted[c] - taken[c] >= (n if taken[c] else 1) for c, n in adds.items())
        if sides[image]:
            taken += adds
    return sides


def _recorded(file: Path, index: Index, names: Collection[str]) -> Sides:
    """The sides in `file`. A renamed set takes over the record that has most of its images."""
    if file.exists():
        return _read(file).sides
    for other in sorted(file.parent.glob("*.json")):
        if other.stem not in map(paths.slug, names):
            sides = _read(other).sides
            if 2 * sum(image in sides for image in index.digests) > len(index.digests):
                other.rename(file)
                return sides
    return {}


def _read(file: Path) -> Record:
    return read_pin(file, Record, "Delete it to split the set anew.")


def _empty_classes(
    whole: TestSet, index: Index, sides: Sides, anew: Sides, share: float
) -> list[str]:
    """A note on classes that corrected labels took from one side. Other causes are refused."""

    def lacking(chosen: Sides, held_out: bool) -> set[int]:
        rows = zip(index.digests, index.labels, strict=True)
        return set(index.labels) - {label for image, label in rows if chosen[image] == held_out}

    notes = []
    for held_out, purpose, change in ((True, "test", "Raise"), (False, "train", "Lower")):
        if emptied := lacking(sides, held_out):
            named = some(
                f"{whole.classes[c].name} (of {whole.counts[c]:,})" for c in sorted(emptied)
            )
            if emptied & lacking(anew, held_out):
                raise EffrobError(
                    f"holdout: {share:g} leaves no image to {purpose} on in {named}. {change} "
                    "it, add distinct images, or leave those classes out with `exclude:`."
                )
            notes.append(f"No image is left to {purpose} on in {named}.")
    return notes
