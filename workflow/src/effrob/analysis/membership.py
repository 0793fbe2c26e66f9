"""Each model's group and family: from the config, the tables, the saved fit and the rules."""

import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase, translate
from typing import TypeVar

from effrob.analysis.readings import Lineage, Remarks
from effrob.analysis.tables.accuracies import AccuracyTable
from effrob.spec.errors import EffrobError, Problems, nearest, some
from effrob.spec.groups import UNGROUPED, UNMATCHED, composed, respellings
from effrob.spec.studies import STAR_REFERENCE, FamilyRule, StudySpec

T = TypeVar("T", str, float)


def table_groups(
    spec: StudySpec, tables: Sequence[AccuracyTable], evaluated: Iterable[str], remarks: Remarks
) -> dict[str, str]:
    """The group of each model in the tables. `evaluated` has the study's other models' groups."""
    stated: dict[str, set[str]] = {}
    for table in tables:
        for model, group in table.groups.items():
            stated.setdefault(model, set()).update([] if group is None else [group])
    default = UNGROUPED if UNGROUPED in set(spec.named_groups()) - set(evaluated) else UNMATCHED
    rules = [(pattern, rule.group) for rule in spec.group_rules for pattern in rule.match]
    groups, blank, used = {}, [], set[str]()
    for model, named in sorted(stated.items()):
        name = composed(model).casefold()
        matched = [rule for rule in rules if fnmatchcase(name, rule[0].casefold())]
        used.update(pattern for pattern, _ in matched)
        if matched:
            groups[model] = matched[0][1]
        elif named == {""}:
            blank.append(model)
        else:
            groups[model] = _only(model, "groups", named - {""}) or default
    if blank:
        remarks.warn(f"Left out for an empty group: {some(blank, 25)}.")
        remarks.left_out += [(ood, m, "for an empty group") for ood in spec.ood for m in blank]
    _warn_of_unused([pattern for pattern, _ in rules if pattern not in used], stated, remarks)
    return groups


def assign_lineages(
    spec: StudySpec,
    models: Iterable[str],
    evaluated: Mapping[str, Lineage],
    saved: Mapping[str, Lineage],
    tables: Sequence[AccuracyTable],
    remarks: Remarks,
) -> dict[str, Lineage]:
    """Give each model its family.

    Rules come first, then tables and the config, then a saved fit, then a table's guess.
    """
    rules = [(text, _pattern(text), rule) for rule in spec.family_rules for text in rule.match]
    known = {**saved, **{model: one for model, one in evaluated.items() if one.family}}
    lineages, used, given = {}, set[str](), set[str]()
    for model in sorted(models):
        cells = [table.lineages[model] for table in tables if model in table.lineages]
        guesses = [table.networks[model] for table in tables if model in table.networks]
        lineage = known.get(model, Lineage())
        stated = _only(model, "families", {cell.family for cell in cells if cell.family})
        order = _only(model, "orders", {cell.order for cell in cells if cell.order is not None})
        matches = [
            (text, _family_name(rule, match))
            for text, pattern, rule in rules
            if (match := pattern.fullmatch(composed(model)))
        ]
        used.update(text for text, _ in matches)
        chosen = matches[0][1] if matches else stated
        given.add(chosen or "")
        lineages[model] = Lineage(
            family=chosen or lineage.family or next(iter(guesses), None),
            order=lineage.order if order is None else order,
        )
    _warn_of_unused([text for text, _, _ in rules if text not in used], lineages, remarks)
    # Inferred families may differ as little as their folders' names do, so they are not compared.
    own, stored = (
        [one.family for one in part.values() if one.family] for part in (evaluated, saved)
    )
    named = sorted(given - {""})
    problems = Problems()
    refuse_respellings("families", named, [*own, *stored, *named], problems)
    refuse_respellings("families", sorted(set(own) - set(stored)), stored, problems)
    problems.raise_any()
    return lineages


def require_groups(spec: StudySpec, known: list[str]) -> None:
    """Refuse a study that names a group which is not among `known`."""
    problems = Problems()
    hint = ""
    if UNMATCHED in known:
        hint = (
            " Groups come from a `group` column, or from names by --group 'GROUP=PATTERN' "
            "(`group_rules` in a study)."
        )
    for group in spec.named_groups():
        if group not in known:
            key = "primary" if group in (spec.primary or ()) else "contrasts"
            where = "" if group in (*spec.baseline, *(spec.groups or [])) else f"`{key}`: "
            problems.add(
                f"{where}No model is in the group '{group}'. {nearest(group, known)}{hint}"
            )
    problems.raise_any()


def refuse_respellings(kind: str, names: list[str], others: list[str], problems: Problems) -> None:
    for name, other in respellings(names, others):
        problems.add(f"The {kind} {other!r} and {name!r} are spelt almost alike. Use one.")


def _only(model: str, kind: str, stated: set[T]) -> T | None:
    if len(stated) > 1:
        raise EffrobError(f"'{model}' is in the {kind} {some(sorted(stated))}. Give it one.")
    return next(iter(stated), None)


def _pattern(text: str) -> re.Pattern[str]:
    """A name pattern that captures what each `*` covers."""
    pieces = (translate(piece).removesuffix(r"\Z").removesuffix(r"\z") for piece in text.split("*"))
    return re.compile("(.*)".join(pieces), re.IGNORECASE | re.DOTALL)


def _family_name(rule: FamilyRule, match: re.Match[str]) -> str:
    return STAR_REFERENCE.sub(lambda reference: match[int(reference[1])], rule.family)


def _warn_of_unused(patterns: list[str], models: Iterable[str], remarks: Remarks) -> None:
    if patterns:
        remarks.warn(
            f"No model's name matches {some(patterns)}. A pattern must cover the whole name, "
            f"such as '{min(models, default='')}': put * around a part."
        )
