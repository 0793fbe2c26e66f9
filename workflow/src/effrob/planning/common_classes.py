"""The classes on which several test sets can be compared."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from effrob.spec.errors import EffrobError, some
from effrob.spec.testsets import TestSet

DROPPED = -1


@dataclass(frozen=True)
class CommonClasses:
    names: tuple[str, ...]
    views: dict[str, tuple[int, ...]]
    """For each test set, the common class of each of its own classes, or DROPPED."""


def common_classes(testsets: Mapping[str, TestSet]) -> CommonClasses:
    """Join classes that share a name or a member, and keep those with images in every set."""
    parent: dict[str, str] = {}

    def root(key: str) -> str:
        while parent.setdefault(key, key) != key:
            key = parent[key]
        return key

    for testset in testsets.values():
        for image_class in testset.classes:
            for member in image_class.members:
                parent[root(member)] = root(image_class.name)
    roots = {name: [root(c.name) for c in testset.classes] for name, testset in testsets.items()}
    with_images = [
        {key for i, key in enumerate(roots[name]) if not testset.counts or testset.counts[i]}
        for name, testset in testsets.items()
    ]
    _refuse_respellings(roots)
    merged: dict[str, set[str]] = defaultdict(set)
    for testset in testsets.values():
        for image_class in testset.classes:
            if image_class.members:
                merged[root(image_class.name)].add(image_class.name)
    titles = {key: "+".join(sorted(merged[key])) or key for key in set.intersection(*with_images)}
    shared = sorted(titles, key=lambda key: titles[key])
    if len(shared) < 2:
        examples = "; ".join(
            f"{name} has {some((c.name for c in testset.classes), 3)}"
            for name, testset in testsets.items()
        )
        raise EffrobError(
            f"{some(testsets)} have images of {len(shared)} common classes, and a comparison "
            f"needs 2 ({examples}). Use the same class names, or map them with `relabel:`."
        )
    number = {key: i for i, key in enumerate(shared)}
    views = {name: tuple(number.get(key, DROPPED) for key in keys) for name, keys in roots.items()}
    return CommonClasses(tuple(titles[key] for key in shared), views)


def _refuse_respellings(roots: Mapping[str, list[str]]) -> None:
    """Refuse `Dog` in one set and `dog` in another, which would silently be left out."""
    first: dict[str, tuple[str, str]] = {}
    for name, keys in roots.items():
        own = set(keys)
        for key in keys:
            other_set, other = first.setdefault(_folded(key), (name, key))
            if other not in own:
                raise EffrobError(
                    f"{other_set} has the class '{other}' and {name} has '{key}'. "
                    "Spell them alike in `classes:`."
                )


def _folded(name: str) -> str:
    """A name in a form that ignores its spelling, so that `back_pack` equals `backpack`."""
    spaced = re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", name).casefold())
    return re.sub(r"(?<=[^\W\d]) ", "", spaced)
