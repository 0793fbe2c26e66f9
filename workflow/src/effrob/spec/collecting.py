"""Sorting items into groups and batches, and finding them in nested data."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import TypeVar

_Key = TypeVar("_Key")
_Item = TypeVar("_Item")


def grouped(pairs: Iterable[tuple[_Key, _Item]]) -> dict[_Key, list[_Item]]:
    """Each key's items. Keys and items keep their order."""
    groups = defaultdict(list)
    for key, item in pairs:
        groups[key].append(item)
    return dict(groups)


def unambiguous(pairs: Iterable[tuple[_Key, _Item]]) -> dict[_Key, _Item]:
    """The item of each key that has only one."""
    listed = list(pairs)
    counts = Counter(key for key, _ in listed)
    return {key: item for key, item in listed if counts[key] == 1}


def batched(items: Iterable[_Item], size: int) -> Iterator[list[_Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def nested(value: object, kind: type[_Item]) -> list[_Item]:
    """All of this kind in lists, tuples and the values of mappings, at any depth."""
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [item for part in value for item in nested(part, kind)]
    return [value] if isinstance(value, kind) else []
