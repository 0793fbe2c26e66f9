"""The contrasts in words, with the user's own question first."""

import math

from effrob.analysis.contrasts import FAILS_NOISE
from effrob.analysis.gaps import FEWEST_FAMILIES, ON_EVERY_SET
from effrob.analysis.near_duplicates import FAILS_NEAR_DUPLICATES, NOT_REPEATED
from effrob.analysis.results import AVERAGE, StudyResult
from effrob.analysis.verdicts import FAILS_BEND, GAPS
from effrob.report.gap_sentences import Row, against, gap_sentence, line_sentence, sets_sentence
from effrob.report.image_findings import copies_sentence
from effrob.report.wording import counted, listed, number
from effrob.spec.groups import BASELINE, UNGROUPED, UNMATCHED

Names = tuple[str, str]
MAX_NAMED = 3
COPIES = (FAILS_NEAR_DUPLICATES, NOT_REPEATED)
REMEDIES = {
    "mixtures": "add baseline models trained on mixtures of the training sets, with a wide range "
    "of shares in one group. Without them, the slopes are too uncertain",
    "range": "add baseline models with ID accuracies like the group's",
    "noise": "use more ID test images, or baseline models with a wider range of accuracies",
    "copies": "leave the copies out with `without_near_duplicates`, and run again",
    "missing": "give its models the accuracies that the warnings list as missing",
    "runs": "add independent training runs, such as more seeds",
    "images": "use more test images",
}


class GroupFindings:
    def __init__(self, result: StudyResult) -> None:
        self._result, self._spec = result, result.spec
        self._listed = result.spec.listed_contrasts()
        self._rows: dict[Names, dict[str, list[Row]]] = {}
        """By pair and OOD set: the lines' rows, then the plane's."""
        for row in result.contrasts.to_dict("records"):
            names = row["group"], row["against"]
            # A few models that were given no group are better reported one by one.
            is_a_group = names[0] not in (UNMATCHED, UNGROUPED) or names in self._listed
            is_a_group |= self._is_said(row) and row["n_models"] > MAX_NAMED
            if is_a_group and not self._repeats(names):
                self._rows.setdefault(names, {}).setdefault(row["ood"], []).append(row)
        self._pairs = sorted(self._rows, key=lambda names: self._rank(self._overall(names)))

    @property
    def tests_held_out_models(self) -> bool:
        rows = (rows[-1] for by_ood in self._rows.values() for rows in by_ood.values())
        return any(row["n_held_out"] and math.isfinite(row["p_value"]) for row in rows)

    def opening(self) -> list[str]:
        """The sentences on the pair that the study is about. None, if it compares no groups."""
        if not self._pairs:
            return []
        *lines, final = self._overall(self._pairs[0])
        by_set = self._by_set(final)
        models = max(row["n_models"] for row in by_set)
        sentences = [
            gap_sentence(final, self._spec),
            copies_sentence(self._result, final),
            f"That average leaves out the models that lack an OOD set, so it has "
            f"{final['n_models']:,} of {models:,}."
            * (final["ood"] == AVERAGE and 0 < final["n_models"] < models),
            sets_sentence(by_set) if len(by_set) > 1 else "",
            line_sentence(lines),
            self._which_to_cite(final),
        ]
        return list(filter(None, sentences))

    def others(self) -> list[str]:
        """The remaining pairs, on average over the OOD sets if there are several."""
        return self._sentences([self._overall(names) for names in self._pairs[1:]])

    def on(self, ood: str) -> list[str]:
        if not self._pairs:
            return ["There are no groups to compare."]
        pairs = [by_ood[ood] for by_ood in self._rows.values() if ood in by_ood]
        return self._sentences(sorted(pairs, key=self._rank))

    def advice(self) -> list[str]:
        """What would settle the open questions, with a sentence for each remedy."""
        needs: dict[str, list[str]] = {}
        for names in self._pairs:
            row = self._overall(names)[-1]
            if row["verdict"] == "none" and (names == self._pairs[0] or self._is_said(row)):
                question = f"{row['group']} differs from {against(row)}"
                needs.setdefault(self._remedy(row), []).append(question)
        return [
            f"To settle whether {first}"
            + f" (and {counted(len(rest), 'other comparison')})" * bool(rest)
            + f", {REMEDIES[remedy]}."
            for remedy, (first, *rest) in needs.items()
        ]

    def _overall(self, names: Names) -> list[Row]:
        by_ood = self._rows[names]
        return by_ood.get(AVERAGE) or next(iter(by_ood.values()))

    def _by_set(self, row: Row) -> list[Row]:
        by_ood = self._rows[row["group"], row["against"]]
        return [rows[-1] for ood, rows in by_ood.items() if ood != AVERAGE]

    def _exceptions(self, final: Row) -> str:
        """The single sets, if one has a gain or loss that their average does not show."""
        by_set = self._by_set(final) if final["ood"] == AVERAGE else []
        differs = {row["verdict"] for row in by_set} & (set(GAPS) - {final["verdict"]})
        return sets_sentence(by_set) if differs else ""

    def _rank(self, rows: list[Row]) -> tuple[float, ...]:
        """The planned pair, then held-out groups, then the pairs with the most to tell."""
        final = rows[-1]
        gaps = [abs(row["difference"]) for row in rows if row["verdict"] in GAPS]
        return (
            not final["primary"],
            not final["n_held_out"],
            (final["group"], final["against"]) not in self._listed,
            math.isnan(final["p_value"]),
            final["verdict"] != "gain",
            final["verdict"] != "loss",
            -max(gaps, default=0),
            -final["n_families"],
        )

    def _sentences(self, pairs: list[list[Row]]) -> list[str]:
        parts = (
            (
                gap_sentence(final, self._spec),
                copies_sentence(self._result, final) if final["reason"] in COPIES else "",
                self._exceptions(final),
                line_sentence(lines),
            )
            for *lines, final in pairs
            if self._is_said(final) or len(pairs) <= MAX_NAMED
        )
        said = [" ".join(filter(None, sentences)) for sentences in parts]
        if len(said) < len(pairs):
            small = (_smaller_side(rows[-1]) for rows in pairs if not self._is_said(rows[-1]))
            said.append(
                f"Not tested, because a test needs {FEWEST_FAMILIES} independent runs: "
                f"{listed(dict.fromkeys(small), MAX_NAMED)}."
            )
        return said

    def _is_said(self, row: Row) -> bool:
        """Pairs with too few runs share one sentence, unless the study lists them."""
        is_listed = (row["group"], row["against"]) in self._listed
        has_runs = min(row["n_families"], row["against_families"]) >= FEWEST_FAMILIES
        return is_listed or has_runs or ON_EVERY_SET in row["reason"]

    def _repeats(self, names: Names) -> bool:
        """Whether a pair that the study lists asks the same."""
        twins = {names[::-1]}
        if names[1] == BASELINE and len(set(self._spec.baseline)) == 1:
            twins = {(names[0], self._spec.baseline[0]), (self._spec.baseline[0], names[0])}
        return next((pair for pair in self._listed if pair in {names, *twins}), names) != names

    def _remedy(self, row: Row) -> str:
        if row["reason"] in COPIES:
            return "copies"
        if ON_EVERY_SET in row["reason"]:
            return "missing"
        is_far = row["n_extrapolated"] > row["n_held_out"] / 2 and math.isfinite(row["p_value"])
        if is_far or row["limited_by"] == "tilt" or row["reason"] in (FAILS_BEND, FAILS_NOISE):
            if len(self._spec.id) > 1 and row["in_baseline"]:
                return "mixtures"
            return "noise" if row["reason"] == FAILS_NOISE else "range"
        return str(row["limited_by"])

    def _which_to_cite(self, row: Row) -> str:
        means = self._result.tables["rho_by_group"]
        for key in ("ood", "id", "group", "in_baseline"):
            means = means[means[key] == row[key]]
        mean, difference = (number(x, 1) for x in (means["rho_mean"].mean(), row["difference"]))
        if row["against"] != BASELINE or row["reason"] or means.empty or mean == difference:
            return ""
        return (
            f"Cite the gap of {difference} points, since that is what is tested. The tables also "
            f"give the mean effective robustness (ρ) of the group's models, {mean}. That averages "
            "points over models, while the gap averages over runs on the fit's scale."
        )


def _smaller_side(row: Row) -> str:
    return str(row["group"]) if row["n_families"] <= row["against_families"] else against(row)
