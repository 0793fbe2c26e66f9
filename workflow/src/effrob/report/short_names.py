"""Long names made short enough for a figure, and still told apart."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import groupby

from effrob.report.wording import one_line, shortened

_PART = re.compile(r".+?(?:[\s:,/_@-]|\.(?!\d)|$)")
"""A name's text up to and with its next separator. A decimal point separates nothing."""


def short_names(names: Iterable[str], most: int) -> list[str]:
    """A label of about `most` characters for each name. Different names get different labels.

    A long name keeps the parts in which it differs from the others, and loses the rest first.
    """
    given = list(names)
    parts = {name: tuple(_PART.findall(one_line(name))) for name in given}
    following: dict[tuple[str, ...], set[tuple[str, ...]]] = {}
    for own in parts.values():
        for index in range(len(own) + 1):
            following.setdefault(own[:index], set()).add(own[index : index + 1])
    labels, uses = {}, Counter[str]()
    for name, own in parts.items():
        kept = {index for index in range(len(own)) if len(following[own[:index]]) > 1}
        label = _cut(own, kept, most)
        uses[label] += 1
        labels[name] = label if uses[label] == 1 else f"{label} ({uses[label]})"
    return [labels[name] for name in given]


def _cut(parts: tuple[str, ...], telling: set[int], most: int) -> str:
    """With the telling parts, and as many others as fit, from both ends inwards."""
    whole, kept = "".join(parts), telling
    if len(whole) <= most:
        return whole
    for index in sorted(range(len(parts)), key=lambda index: min(index, len(parts) - 1 - index)):
        if len(_joined(parts, kept | {index})) <= most:
            kept = kept | {index}
    return shortened(_joined(parts, kept) if kept else whole, most)


def _joined(parts: tuple[str, ...], kept: Collection[int]) -> str:
    runs = groupby(range(len(parts)), key=kept.__contains__)
    return "".join("".join(parts[i] for i in run) if is_kept else "…" for is_kept, run in runs)
