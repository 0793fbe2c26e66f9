"""The contrasts in words: which group is more robust, and what the plane makes of each gap."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import pandas as pd

from effrob.analysis.contrasts import FEWEST_FAMILIES
from effrob.analysis.results import StudyResult
from effrob.analysis.verdicts import GAPS
from effrob.report.wording import counted, fit_phrases, listed, number, so_many
from effrob.spec.groups import BASELINE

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
    "tilt": "baseline models trained on mixtures of the training sets, which fix the plane's tilt",
    "range": "baseline models that cover the same ID accuracies",
    "runs": "more independent runs",
    "images": "more test images",
}


class GroupFindings:
    def __init__(self, result: StudyResult) -> None:
        self._spec = result.spec
        self._phrases = fit_phrases(result.spec)
        self._full = list(self._phrases)[-1]
        self._has_plane = len(self._phrases) > 1
        self._rows = _one_way(result.contrasts, set(result.spec.contrasts))
        self._final = self._rows[self._rows["id"] == self._full]

    def headline(self) -> str:
        """Empty if the study has one group."""
        if self._final.empty:
            return ""
        if self._rows["p_value"].isna().all():
            reason = str(self._final["reason"].iloc[0]).removeprefix("no test: ")
            return f"No groups can be tested: {reason}."
        return " ".join(filter(None, [self._fates(), self._claims()]))

    def gaps(self, ood: str) -> list[str]:
        """A sentence for each gap, and for each pair without one. The most telling come first."""
        pairs: dict[tuple[str, str], list[Row]] = {}
        for row in self._rows[self._rows["ood"] == ood].to_dict("records"):
            pairs.setdefault((row["group"], row["against"]), []).append(row)
        ranked, untested = [], []
        for key, (*lines, final) in pairs.items():
            asked = key in self._spec.contrasts
            gaps = [line for line in lines if line["verdict"] in GAPS]
            gaps.sort(key=lambda line: -abs(line["difference"]))
            if not (gaps or asked) and _too_few(final):
                untested.append(final)
                continue
            sentences = [self._gap(line, final) for line in gaps] or [self._plain(final)]
            size = abs((gaps[0] if gaps else final)["difference"])
            weight = (not asked, final["verdict"] not in GAPS, not gaps, -size)
            ranked += [((repeat > 0, *weight), text) for repeat, text in enumerate(sentences)]
        said = [text for _, text in sorted(ranked)]
        if untested:
            names = listed(dict.fromkeys(map(_smaller_side, untested)), MAX_NAMED)
            said.append(f"Not tested, for having under {FEWEST_FAMILIES} families: {names}.")
        return said or ["There is one group, so no groups are compared."]

    def advice(self) -> list[str]:
        """What would decide the questions that stay open: a sentence for each remedy."""
        fates: dict[tuple[str, str, str], set[str]] = {}
        for row in self._rows[self._rows["fate"] != ""].to_dict("records"):
            fates.setdefault((row["ood"], row["group"], row["against"]), set()).add(row["fate"])
        needs: dict[str, dict[str, None]] = {}
        for row in self._final[self._final["verdict"] == "none"].to_dict("records"):
            remedy = row["limited_by"]
            withdrawn = row["reason"] and math.isfinite(row["p_value"])
            if withdrawn or (remedy == "tilt" and not (self._has_plane and row["in_baseline"])):
                remedy = "range"
            settled = fates.get((row["ood"], row["group"], row["against"])) == {"vanishes"}
            if remedy == "tilt" or not settled:
                needs.setdefault(remedy, {})[f"{row['group']} against {_against(row)}"] = None
        return [
            f"To decide {listed(needs[key], MAX_CLAIMS)}, add {remedy}."
            for key, remedy in REMEDIES.items()
            if key in needs
        ]

    def _fates(self) -> str:
        gaps = self._rows[self._rows["fate"] != ""]
        if gaps.empty:
            return "No line shows a gap between groups." if self._has_plane else ""
        count = gaps["fate"].value_counts().to_dict()
        parts = [so_many(count[fate], *verbs) for fate, verbs in FATES.items() if fate in count]
        beyond = int(gaps["extrapolated"].sum())
        extrapolated = f" ({beyond:,} extrapolated)" if beyond else ""
        return (
            f"The lines show {counted(len(gaps), 'gap')} between groups{extrapolated}; under the "
            f"plane, {listed(parts)}."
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
            texts.append(
                f"{group} is {'more' if verdict == 'gain' else 'less'} robust than {against} on "
                f"{listed(sets, MAX_NAMED)}{_extrapolated(*rows)}"
            )
        rest = len(claims) - len(texts)
        more = f" {so_many(rest, 'more pair differs', 'more pairs differ')}." if rest else ""
        return f"Under {fit}, {', and '.join(texts)}.{more}"

    def _gap(self, line: Row, plane: Row) -> str:
        start = f"{_lies(line)} under {self._phrases[line['id']]}{_extrapolated(line)}"
        fate = f"under the plane the gap {FATES[line['fate']][0]}"
        if math.isnan(plane["p_value"]):
            return f"{start}; {fate} ({plane['reason']})."
        doubt = f", which {plane['reason']}" if plane["reason"] else ""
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
            return f"{_lies(row)} under {fit}, but gets no verdict: it {row['reason']}."
        if row["verdict"] == "same":
            margin = f"{self._spec.margin:g} point{'s' * (self._spec.margin != 1)}"
            return f"Under {fit}, {pair} are the same within {margin}: {_signed(row)}."
        return f"Under {fit}, {pair} cannot be told apart: {_signed(row)}{_extrapolated(row)}."


def _one_way(contrasts: pd.DataFrame, asked: set[tuple[str, str]]) -> pd.DataFrame:
    """Of a pair and its reverse, the one that the study lists."""
    keys = zip(contrasts["group"], contrasts["against"], strict=True)
    repeated = [
        (against, group) in asked and ((group, against) not in asked or group > against)
        for group, against in keys
    ]
    return contrasts[~pd.Series(repeated, contrasts.index, bool)]


def _against(row: Row) -> str:
    return "the baseline" if row["against"] == BASELINE else str(row["against"])


def _too_few(row: Row) -> bool:
    return bool(min(row["n_families"], row["against_families"]) < FEWEST_FAMILIES)


def _smaller_side(row: Row) -> str:
    return str(row["group"]) if row["n_families"] <= row["against_families"] else _against(row)


def _extrapolated(*rows: Row) -> str:
    return " (extrapolated)" if any(row["extrapolated"] for row in rows) else ""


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
