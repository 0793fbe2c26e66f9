"""The search for near-duplicates, as it is planned and as its results are stored."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from effrob.spec import paths
from effrob.spec.base import Frozen
from effrob.spec.files import digest
from effrob.spec.images import Images

VERSION = 1
"""Raise it when the same images would give other hashes or other matches."""
SIDE = 32
"""Images are compared at this size in pixels, and smaller ones not at all."""
MOST_TRAINING_IMAGES = 200_000
"""A larger training set is searched only if the config raises the limit."""
EXPORTED = "near-duplicates.json"
"""In an exported test set's folder, the `Found` of its searches."""

Matches = list[tuple[str, str, float]]
"""The digests of a test image and of its closest copy, and their score."""
Found = dict[str, Matches]
"""By a search's key."""


class Search(NamedTuple):
    """Looking in another set for copies of a test set's images."""

    testset: str
    other: str
    in_training: bool
    key: str
    skipped: str = ""
    """Why only identical files are looked for, if so."""
    is_exported: bool = False
    """Whether an export has brought its result."""


class Searches(Frozen):
    each: tuple[Search, ...] = ()
    sources: dict[str, str] = {}
    """For each test set that is not searched itself, the set that has its photos."""
    is_done: bool = True

    def among(self, testsets: Collection[str]) -> "Searches":
        """Those that concern a study of these test sets."""
        sources = {name: self.sources[name] for name in testsets if name in self.sources}
        names = {*testsets, *sources.values()}
        each = [s for s in self.each if s.testset in names and (s.in_training or s.other in names)]
        return Searches(each=tuple(each), sources=sources)

    @property
    def own(self) -> list[Search]:
        """Those that this project's job makes."""
        return [search for search in self.each if not (search.skipped or search.is_exported)]

    @property
    def file(self) -> Path:
        keys = sorted({search.key for search in self.own})
        return paths.SEARCHES / f"{digest(keys)[:20]}.json"


def search_key(images: Images, others: Images) -> str:
    return digest([VERSION, images.key, others.key])[:20]


def hashes_path(images: Images) -> Path:
    """Files with the same first part hash an image alike."""
    return paths.HASHES / f"{digest([VERSION, images.transforms])[:12]}.{images.key[:20]}.npz"


def matches_path(key: str) -> Path:
    """One search's result, so that no later job repeats it."""
    return paths.HASHES / f"{key}.json"
