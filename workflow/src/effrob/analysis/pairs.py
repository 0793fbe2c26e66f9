"""Which sets of models a comparison contrasts."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from effrob.analysis.comparison import Comparison
from effrob.analysis.offsets import Rows
from effrob.analysis.readings import Remarks
from effrob.spec.collecting import grouped
from effrob.spec.groups import BASELINE
from effrob.spec.studies import StudySpec

MAX_PAIRED_GROUPS = 50


@dataclass(frozen=True, eq=False)
class Side:
    """A group's fitted models, its held-out models, or the whole baseline."""

    name: str
    rows: Rows
    in_baseline: bool
    is_reduced: bool = False
    """Whether it leaves out models of its group that lack another OOD set."""

    def among(self, complete: NDArray[np.bool_]) -> "Side":
        """The whole baseline stays whole, since it stands for the fit."""
        if self.name == BASELINE or complete[self.rows].all():
            return self
        return replace(self, rows=self.rows[complete[self.rows]], is_reduced=True)


@dataclass(frozen=True)
class Pair:
    group: Side
    against: Side

    @cached_property
    def within_baseline(self) -> bool:
        return self.group.in_baseline and self.against.in_baseline

    @cached_property
    def held_out(self) -> Rows:
        """The models for which a fit can be extrapolated."""
        sides = (side.rows for side in (self.group, self.against) if not side.in_baseline)
        return np.concatenate([np.array([], dtype=np.intp), *sides])

    @property
    def names(self) -> tuple[str, str]:
        return self.group.name, self.against.name

    @cached_property
    def question(self) -> frozenset[bytes]:
        """The same for pairs that compare the same models, such as a pair and its reverse."""
        return frozenset(side.rows.tobytes() for side in (self.group, self.against))


def whole_baseline(comparison: Comparison) -> Side:
    return Side(BASELINE, np.flatnonzero(comparison.in_baseline), in_baseline=True)


def sides_of(comparison: Comparison, *, fitted: bool) -> dict[str, Side]:
    chosen = np.flatnonzero(comparison.in_baseline == fitted).tolist()
    rows = grouped((str(comparison.groups[row]), row) for row in chosen)
    return {name: Side(name, np.array(rows[name]), fitted) for name in sorted(rows)}


def pairs_of(comparison: Comparison, spec: StudySpec, remarks: Remarks) -> list[Pair]:
    """Pairs of baseline groups, then each held-out group, then the study's own pairs."""
    fitted, held_out = sides_of(comparison, fitted=True), sides_of(comparison, fitted=False)
    paired = [fitted[name] for name in dict.fromkeys(spec.baseline) if name in fitted]
    if len(paired) > MAX_PAIRED_GROUPS:
        remarks.note(
            f"The baseline has over {MAX_PAIRED_GROUPS} groups, so only the pairs of them that "
            "`contrasts` lists are compared."
        )
        paired = []
    baseline = whole_baseline(comparison)
    pairs = [Pair(later, first) for first, later in combinations(paired, 2)]
    pairs += [Pair(side, baseline) for side in held_out.values()]

    named = held_out | fitted | {BASELINE: baseline}
    for names in spec.listed_contrasts():
        if names[1] == BASELINE and names[0] in held_out:
            continue
        for name in names:
            named.setdefault(name, Side(name, np.array([], dtype=np.intp), in_baseline=False))
            if name in fitted and name in held_out:
                remarks.note(
                    f"In a contrast, '{name}' means the models in the saved fit. To compare the "
                    "new models of that group, give them another group name."
                )
        pairs.append(Pair(named[names[0]], named[names[1]]))
    return list(dict.fromkeys(pairs))
