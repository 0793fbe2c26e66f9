"""The contrasts in words: which group is more robust, and what the plane makes of each gap."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from effrob.analysis.contrasts import FEWEST_FAMILIES
from effrob.analysis.results import StudyResult
from effrob.analysis.verdicts import GAPS
from effrob.report.wording import (
    counted,
    failure,
    fit_phrases,
    listed,
    number,
    of_which_extrapolated,
    so_many,
)
from effrob.spec.groups import BASELINE
from effrob.spec.studies import StudySpec

Row = Mapping[Hashable, Any]
MAX_CLAIMS = 2
MAX_NAMED = 3
FATES = {
    "vanishes": ("vanishes", "vanish"),
    "shrinks": ("shrinks", "shrink"),
    "remains": ("remains", "remain"),
    "undecided": ("is undecided", "are undecided"),
}
REMEDIES = {
    "tilt": "The plane's tilt blurs {}. More baseline models trained on mixtures of the training "
    "sets would help, with a wide range of shares in one group.",
    "range": "To decide {}, add baseline models that cover the same ID accuracies.",
    "runs": "To decide {}, add more independent runs.",
    "images": "To decide {}, add more test images.",
}


@dataclass(frozen=True, order=True)
class Gap:
    """A sentence on one pair of groups. The most telling sorts first."""

    rank: tuple[float, ...]
    ood: str
    text: str
    vanishes: bool


class GroupFindings:
    def __init__(self, result: StudyResult) -> None:
        self._spec = result.spec
        self._phrases = fit_phrases(result.spec)
        self._full = list(self._phrases)[-1]
        self._has_plane = len(self._phrases) > 1
        self._rows = _said_once(result.contrasts, result.spec)
        self._final = self._rows[self._rows["id"] == self._full]
        self.any_tested = bool(self._rows["p_value"].notna().any())

    def headline(self) -> str:
        """Empty if the study has one group."""
        if self._final.empty:
            return ""
        if not self.any_tested:
            reason = str(self._final["reason"].iloc[0]).removeprefix("no test: ")
            return f"No groups can be tested: {reason}."
        return " ".join(filter(None, [self._fates(), self._claims()]))

    def gaps(self, ood: str) -> list[Gap]:
        """A sentence for each gap, and for each tested or listed pair without one."""
        found = []
        for key, (*lines, final) in self._pairs(ood).items():
            asked = key in self._spec.contrasts
            gaps = [line for line in lines if line["verdict"] in GAPS]
            gaps.sort(key=lambda line: -abs(line["difference"]))
            if _too_few(final) and not asked:
                continue
            size = abs((gaps[0] if gaps else final)["difference"])
            weight = (not asked, final["verdict"] not in GAPS, not gaps, -size)
            for place, line in enumerate(gaps):
                # A second line that reverses the gap is news, and one that repeats it is not.
                repeats = line["verdict"] in (other["verdict"] for other in gaps[:place])
                text, vanishes = self._gap(line, final), line["fate"] == "vanishes"
                found.append(Gap((repeats, *weight, place), ood, text, vanishes))
            if not gaps:
                found.append(Gap((False, *weight), ood, self._plain(final), vanishes=False))
        return sorted(found)

    def untested(self, ood: str) -> list[str]:
        """The sentence on groups that `gaps` passes over, if one is due."""
        if not (pairs := self._pairs(ood)):
            return ["There is one group, so no groups are compared."]
        rows = [rows[-1] for key, rows in pairs.items() if key not in self._spec.contrasts]
        names = listed(dict.fromkeys(map(_smaller_side, filter(_too_few, rows))), MAX_NAMED)
        return [f"Not tested, for having under {FEWEST_FAMILIES} families: {names}."] * bool(names)

    def advice(self) -> list[str]:
        """What would decide the questions that stay open: a sentence for each remedy."""
        fates: dict[tuple[str, str, str], set[str]] = {}
        for row in self._rows[self._rows["fate"] != ""].to_dict("records"):
            fates.setdefault((row["ood"], row["group"], row["against"]), set()).add(row["fate"])
        needs: dict[str, dict[str, None]] = {}
        rows = self._final.to_dict("records")
        decided = {(row["group"], row["against"]) for row in rows if row["verdict"] != "none"}
        for row in (row for row in rows if row["verdict"] == "none"):
            remedy = row["limited_by"]
            withdrawn = row["reason"] and math.isfinite(row["p_value"])
            if withdrawn or (remedy == "tilt" and not (self._has_plane and row["in_baseline"])):
                remedy = "range"
            settled = fates.get((row["ood"], row["group"], row["against"])) == {"vanishes"}
            if remedy == "tilt" or not settled:
                where = f" on {row['ood']}" * ((row["group"], row["against"]) in decided)
                question = f"{row['group']} against {_against(row)}{where}"
                needs.setdefault(remedy, {})[question] = None
        return [
            remedy.format(listed(needs[key], MAX_CLAIMS))
            for key, remedy in REMEDIES.items()
            if key in needs
        ]

    def _pairs(self, ood: str) -> dict[tuple[str, str], list[Row]]:
        """Each pair's rows: the lines, then the plane."""
        pairs: dict[tuple[str, str], list[Row]] = {}
        for row in self._rows[self._rows["ood"] == ood].to_dict("records"):
            pairs.setdefault((row["group"], row["against"]), []).append(row)
        return pairs

    def _fates(self) -> str:
        beyond: dict[str, list[bool]] = {fate: [] for fate in FATES}
        for ood in self._spec.ood:
            for *lines, plane in self._pairs(ood).values():
                for line in filter(lambda line: line["fate"], lines):
                    beyond[line["fate"]].append(line["extrapolated"] or plane["extrapolated"])
        if not (total := sum(map(len, beyond.values()))):
            return "No line shows a gap between groups." if self._has_plane else ""
        parts = [
            so_many(len(marks), *FATES[fate]) + of_which_extrapolated(sum(marks))
            for fate, marks in beyond.items()
            if marks
        ]
        unit = ", counted per line" + " and OOD set" * (len(self._spec.ood) > 1)
        return (
            f"The lines show {counted(total, 'gap')} between groups{unit * (total > 1)}; under "
            f"the plane, {listed(parts)}."
        )

    def _claims(self) -> str:
        final, fit = self._final, self._phrases[self._full]
        found = final[final["verdict"].isin(GAPS)].sort_values("difference", key=lambda d: -d.abs())
        claims: dict[tuple[str, str, str], list[Row]] = {}
        for row in found.to_dict("records"):
            claims.setdefault((row["group"], row["verdict"], _against(row)), []).append(row)
        if not claims:
            return f"No group is shown to be more robust than another under {fit}."
        # The study's own questions lead, then gains, which are what people look for.
        order = sorted(claims, key=lambda k: (k[::2] not in self._spec.contrasts, k[1] != "gain"))
        texts = []
        for group, verdict, against in order[:MAX_CLAIMS]:
            rows = claims[group, verdict, against]
            sets = [ood for ood in self._spec.ood if any(row["ood"] == ood for row in rows)]
            everywhere = len(sets) == len(self._spec.ood) > MAX_NAMED
            where = f"all {len(sets)} OOD sets" if everywhere else listed(sets, MAX_NAMED)
            texts.append(
                f"{group} is {'more' if verdict == 'gain' else 'less'} robust than {against} on "
                f"{where}{_extrapolated(*rows)}"
            )
        said = f"Under {fit}, {', and '.join(texts)}."
        if rest := [bool(_extrapolated(*claims[key])) for key in order[MAX_CLAIMS:]]:
            more = so_many(len(rest), "more pair differs", "more pairs differ")
            said += f" {more}{of_which_extrapolated(sum(rest))}."
        return said

    def _gap(self, line: Row, plane: Row) -> str:
        start = f"{_lies(line)} under {self._phrases[line['id']]}{_extrapolated(line)}"
        fate = f"under the plane the gap {FATES[line['fate']][0]}"
        if math.isnan(plane["p_value"]):
            return f"{start}; {fate} ({plane['reason']})."
        doubt = f", which {failure(plane['reason'])}" if plane["reason"] else ""
        if plane["verdict"] in GAPS and plane["verdict"] != line["verdict"]:
            doubt = ", which is significant the other way"
        beyond = "" if line["extrapolated"] else _extrapolated(plane)
        return f"{start}; {fate}, at {_size(plane)}{beyond}{doubt}."

    def _plain(self, row: Row) -> str:
        """A pair for which no line's gap is to be followed into the plane."""
        pair, fit = f"{row['group']} and {_against(row)}", self._phrases[row["id"]]
        if math.isnan(row["p_value"]):
            return f"For {pair} there is {row['reason']}."
        if row["verdict"] in GAPS:
            alone = ", though under no line" if self._has_plane else ""
            return f"{_lies(row)} under {fit}{_extrapolated(row)}{alone}."
        if row["reason"]:
            return f"{_lies(row)} under {fit}, but gets no verdict: it {failure(row['reason'])}."
        relation = "cannot be told apart"
        if row["verdict"] == "same":
            margin = self._spec.margin
            relation = f"are the same within {margin:g} point{'s' * (margin != 1)}"
        elif row["low"] > 0 or row["high"] < 0:
            relation += " once all the contrasts are allowed for"
        return f"Under {fit}, {pair} {relation}: {_signed(row)}{_extrapolated(row)}."


def _said_once(contrasts: pd.DataFrame, spec: StudySpec) -> pd.DataFrame:
    """Of two rows that ask the same, the one that the study lists."""
    asked = set(spec.contrasts)
    only_baseline = spec.baseline[0] if len(set(spec.baseline)) == 1 else None

    def repeats(group: str, against: str) -> bool:
        if against == BASELINE:
            return not asked.isdisjoint([(group, only_baseline), (only_baseline, group)])
        return (against, group) in asked and ((group, against) not in asked or group > against)

    repeated = list(map(repeats, contrasts["group"], contrasts["against"]))
    return contrasts[~pd.Series(repeated, contrasts.index, bool)]


def _against(row: Row) -> str:
    return "the baseline" if row["against"] == BASELINE else str(row["against"])


def _too_few(row: Row) -> bool:
    return bool(min(row["n_families"], row["against_families"]) < FEWEST_FAMILIES)


def _smaller_side(row: Row) -> str:
    return str(row["group"]) if row["n_families"] <= row["against_families"] else _against(row)


def _extrapolated(*rows: Row) -> str:
    beyond, models = (max(row[key] for row in rows) for key in ("n_extrapolated", "n_held_out"))
    share = f" for {'up to ' * (len(rows) > 1)}{beyond:,} of {models:,} models" * (beyond < models)
    return f" (extrapolated{share})" if beyond else ""


def _lies(row: Row) -> str:
    return f"{row['group']} lies {_size(row, ' points')} {_against(row)}"


def _size(row: Row, unit: str = "") -> str:
    """The difference and its interval, counted in the direction that it ends with."""
    sign, side = (-1, "below") if row["difference"] < 0 else (1, "above")
    low, high = (number(end, 1) for end in sorted([sign * row["low"], sign * row["high"]]))
    return f"{number(abs(row['difference']), 1)}{unit} ({low} to {high}) {side}"


def _signed(row: Row) -> str:
    size, low, high = (number(row[key], 1, signed=True) for key in ("difference", "low", "high"))
    return f"{size} ({low} to {high})"
