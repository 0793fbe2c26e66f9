"""From a config's entries to single test sets: a suite becomes its members."""

from collections.abc import Collection, Mapping

from effrob.spec.corruptions import CORRUPTIONS, SEVERITIES, member_name, suites_among
from effrob.spec.errors import EffrobError, Problems, nearest
from effrob.spec.testsets import TestSet, TestSetSpec

Entries = Mapping[str, TestSetSpec]


def expand_suites(
    entries: Entries, written: Collection[str], problems: Problems
) -> dict[str, TestSetSpec]:
    """The sets in the entries' order. Each `from` among them names another of them.

    `written` also has the names of invalid entries, whose faults are reported already.
    """
    expanded: dict[str, Entries] = {}
    sets: dict[str, TestSetSpec] = {}
    while ready := [n for n, e in entries.items() if n not in expanded and _has_source(e, sets)]:
        for name in ready:
            expanded[name] = {}
            with problems.collect(f"testsets.{name}"):
                members = _members(name, entries[name], sets)
                if taken := [own for own in members if own != name and own in written]:
                    raise EffrobError(f"its member {taken[0]} is an entry too. Rename one.")
                expanded[name] = members
                sets |= members
    for name, entry in entries.items():
        if name not in expanded and (source := entry.from_ or "") not in written:
            hint = nearest(source, [*written, *sets])
            problems.add(f"testsets.{name}.from: unknown test set '{source}'. {hint}")
        elif name not in expanded and _leads_back(name, entries):
            problems.add(f"testsets.{name}.from: it leads back to {name}. Name the original set.")
    return {own: spec for name in entries for own, spec in expanded.get(name, {}).items()}


def one_of_each_suite(testsets: Mapping[str, TestSet]) -> dict[str, TestSet]:
    """For a listing: a suite's first member stands for those that have its counts and notes."""
    listed = dict(testsets)
    for suite, members in suites_among(testsets).items():
        first = testsets[members[0]]
        alike = [
            m
            for m in members
            if (testsets[m].counts, testsets[m].notes) == (first.counts, first.notes)
        ]
        listed = {name: each for name, each in listed.items() if name not in alike}
        listed[f"{suite}, {len(alike)} members such as {members[0]}"] = first
    return listed


def _has_source(entry: TestSetSpec, sets: Entries) -> bool:
    return entry.from_ is None or entry.from_ in sets or entry.from_ in suites_among(sets)


def _leads_back(name: str, entries: Entries) -> bool:
    source = name
    for _ in entries:
        if source in entries and (source := entries[source].from_ or "") == name:
            return True
    return False


def _members(name: str, entry: TestSetSpec, sets: Entries) -> Entries:
    if source := entry.from_:
        sources = suites_among(sets).get(source, (source,))
        if (first := sets[sources[0]]).has_other_labels:
            raise EffrobError(
                f"`from` names {source}, which only has other labels. Take the photos from "
                f"{first.from_}, and give other labels last."
            )
        if source not in sets:
            if not entry.has_other_labels:
                raise EffrobError(f"{source} is a suite. Name one set, such as {sources[0]}.")
            return {
                name + own.removeprefix(source): entry.model_copy(update={"from_": own})
                for own in sources
            }
    if not entry.is_suite:
        return {name: entry}
    return {
        member_name(name, corruption, severity): entry.model_copy(
            update={"corrupt": [corruption], "severities": [severity]}
        )
        for corruption in entry.corrupt or CORRUPTIONS
        for severity in entry.severities or SEVERITIES
    }
