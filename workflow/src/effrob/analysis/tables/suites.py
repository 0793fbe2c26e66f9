"""A suite of corruptions, made from the columns of a table of accuracies."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import product
from statistics import fmean

from effrob.analysis.readings import Reading
from effrob.spec.corruptions import CORRUPTIONS, EXTRA_CORRUPTIONS, suite_digest
from effrob.spec.errors import EffrobError, nearest, some
from effrob.spec.studies import TableSuite

Member = tuple[str, int]
"""A corruption and a severity, which is 0 where the table has no severities."""
Readings = Mapping[tuple[str, str], Reading]
_FIELDS = {"{corruption}": "(?P<corruption>.+)", "{severity}": "(?P<severity>[0-9]+)"}


def suite_columns(name: str, suite: TableSuite, titles: Iterable[str]) -> dict[Member, str]:
    """Each member's column. None at all, if the suite is in another table."""
    pieces = re.split(r"(\{corruption\}|\{severity\})", suite.columns)
    pattern = re.compile("".join(_FIELDS.get(one, re.escape(one)) for one in pieces), re.IGNORECASE)
    found = {
        (match["corruption"].casefold(), int(match.groupdict().get("severity", 0))): match.string
        for match in filter(None, map(pattern.fullmatch, titles))
    }
    if suite.imagenet_c:
        found = {key: title for key, title in found.items() if key[0] not in EXTRA_CORRUPTIONS}
        if unknown := [corruption for corruption, _ in found if corruption not in CORRUPTIONS]:
            raise EffrobError(
                f"The suite {name}: ImageNet-C has no corruption '{unknown[0]}'. "
                + nearest(unknown[0], CORRUPTIONS)
            )
    every = product(*map(dict.fromkeys, zip(*found, strict=True))) if found else ()
    if missing := [f"{one[0]} at severity {one[1]}" for one in every if one not in found]:
        raise EffrobError(
            f"The suite {name} has no column for {some(missing)}. Every corruption needs the same "
            "severities. Add the columns, or narrow the pattern."
        )
    return found


def mean_readings(
    members: Mapping[Member, Readings], size: int | None
) -> dict[tuple[str, str], Reading]:
    """The mean accuracy of each model that has every member. All show the same `size` photos."""
    (first, *rest), covered = members.values(), suite_digest(members)
    return {
        key: replace(
            reading,
            top1=fmean([reading.top1, *(member[key].top1 for member in rest)]),
            n=size or reading.n,
            digest=covered,
        )
        for key, reading in first.items()
        if all(key in member for member in rest)
    }
