"""Recognising ImageNet's classes in the labels that a saved classifier gives its outputs."""

import re
from collections.abc import Sequence
from functools import cache

from effrob.data.imagenet import SUBSETS, clip_names, lemmas, wnids

_FEWEST_KNOWN = 0.98
"""The share of labels that must be known. Lists differ on ImageNet's cranes and maillots."""


def class_names(labels: Sequence[str]) -> tuple[str, ...]:
    """Wnids if the labels are ImageNet's, and otherwise the labels."""
    for space in SUBSETS:
        # Heads from TensorFlow start with a class for the background.
        for extra in (0, 1):
            if _is_in_order(labels[extra:], wnids(space)):
                return (*labels[:extra], *wnids(space))
    by_words = _by_all_their_words()
    found = [by_words.get(_folded(label), "") for label in labels]
    # Single words, such as "hen", are anyone's labels. WordNet's lists of synonyms are not.
    if all(found) and any("," in label for label in labels):
        return tuple(found)
    return tuple(labels)


def _is_in_order(labels: Sequence[str], space: Sequence[str]) -> bool:
    if len(labels) != len(space):
        return False
    spellings = [_spellings(wnid) for wnid in space]
    odd = [
        label
        for label, own in zip(map(_folded, labels), spellings, strict=True)
        if label not in own
    ]
    is_near = len(odd) <= (1 - _FEWEST_KNOWN) * len(space)
    return is_near and not any(label in other for label in odd for other in spellings)


def _spellings(wnid: str) -> set[str]:
    names = lemmas().get(wnid, ())
    return set(map(_folded, (wnid, ", ".join(names), clip_names().get(wnid, wnid), *names)))


@cache
def _by_all_their_words() -> dict[str, str]:
    """Empty for the words of two classes."""
    found: dict[str, str] = {}
    for wnid in wnids():
        words = _folded(", ".join(lemmas()[wnid]))
        found[words] = "" if words in found else wnid
    return found


def _folded(label: str) -> str:
    return re.sub(r"[\W_]+", "", label.casefold())
