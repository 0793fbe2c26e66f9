"""The verdicts on single models in words."""

import math

import numpy as np
import pandas as pd

from effrob.analysis.contrasts import SHRUNK
from effrob.analysis.results import StudyResult
from effrob.report.wording import (
    counted,
    failure,
    fit_phrases,
    listed,
    number,
    of_which_extrapolated,
    so_many,
)

MAX_NAMED = 3
HELD_OUT = "Held out"
FATES = {
    "vanish": ("vanishes", "vanish"),
    "remain": ("remains", "remain"),
    "undecided": ("is undecided", "are undecided"),
}

Statements = dict[str, list[str]]
"""By heading, a sentence and then its details."""


class ModelFindings:
    def __init__(self, result: StudyResult) -> None:
        self._phrases = fit_phrases(result.spec)
        self._has_plane = len(self._phrases) > 1
        self._fit = list(self._phrases.values())[-1]
        self._rows = {
            str(ood): self._with_fates(rows)
            for ood, rows in result.robustness.groupby("ood", sort=False)
        }

    def headline(self) -> str:
        rows = pd.concat(self._rows.values(), ignore_index=True)
        gains = rows[rows["verdict"] == "gain"].sort_values("rho", ascending=False)
        text = self._plane_headline(rows) if self._has_plane else self._line_headline(rows, gains)
        if gains.empty:
            return text
        best = gains.iloc[0]
        where = f" on {best['ood']}" if len(self._rows) > 1 else ""
        rho = number(best["rho"], signed=True)
        return (
            f"{text} The largest over {self._fit} is {best['model']}'s{where}, {rho} points"
            f"{' (extrapolated)' * bool(best['extrapolated'])}."
        )

    def statements(self, ood: str) -> Statements:
        rows = self._rows[ood]

        def having(fate: str, meaning: str) -> list[str]:
            return _models(rows[rows["fate"] == fate], meaning)

        if not self._has_plane:
            said = {"Gains": having("new", "") or ["None is significant."]}
        elif np.isfinite(rows["apparent"]).any():
            said = {
                "Vanish": having("vanish", ", above a line but not the plane") or ["None."],
                "Remain": having("remain", ", above the plane too") or ["None."],
            }
        else:
            said = {"Gains": ["No model is significantly above a line."]}
        if self._has_plane:
            said["Undecided"] = having("undecided", ", with no verdict but half the gain or more")
            said["Plane only"] = having("new", ", significantly above the plane but no line")
        said |= {
            "Losses": _models(rows[rows["verdict"] == "loss"], f", below {self._fit}"),
            "Withdrawn": _models(rows[rows["reason"] != ""], ", whose verdict did not hold"),
            HELD_OUT: self._few_held_out(rows),
        }
        return {heading: lines for heading, lines in said.items() if lines}

    def _with_fates(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The last fit's rows, with each model's largest gain over a line and its fate."""
        *lines, final = (rows[rows["id"] == name] for name in self._phrases)
        gains = np.array(
            [np.where(line["verdict"] == "gain", line["rho"], -np.inf) for line in lines]
            or [np.full(len(final), -np.inf)]
        )
        apparent, phrases = gains.max(axis=0), list(self._phrases.values())
        had, has = np.isfinite(apparent), (final["verdict"] == "gain").to_numpy()
        shrunk = (final["rho"] < SHRUNK * apparent).to_numpy()
        fate = np.select(
            [had & has, had & shrunk, had, has], ["remain", "vanish", "undecided", "new"], ""
        )
        line = [phrases[index] for index in gains.argmax(axis=0)]
        return final.assign(fate=fate, apparent=apparent, line=line)

    def _plane_headline(self, rows: pd.DataFrame) -> str:
        def having(fate: str, singular: str, plural: str) -> str:
            chosen = rows[rows["fate"] == fate]
            return so_many(len(chosen), singular, plural) + _extrapolated(chosen)

        new = rows[rows["fate"] == "new"]
        if not (apparent := int(np.isfinite(rows["apparent"]).sum())):
            if new.empty:
                return "No single model shows a significant gain, over a line or over the plane."
            return (
                "No line shows a single model's gain, but the plane shows "
                f"{len(new):,}{_extrapolated(new)}."
            )
        parts = [having(fate, *verbs) for fate, verbs in FATES.items() if fate in set(rows["fate"])]
        unit = ", counted per OOD set" if len(self._rows) > 1 and apparent > 1 else ""
        more = f" The plane alone shows {len(new):,} more{_extrapolated(new)}." if len(new) else ""
        gains = counted(apparent, "gain of a single model", "gains of single models")
        return f"The lines show {gains}{unit}; under the plane, {listed(parts)}.{more}"

    def _line_headline(self, rows: pd.DataFrame, gains: pd.DataFrame) -> str:
        if gains.empty:
            return f"No single model shows a significant gain over {self._fit}."
        models = gains.groupby("model")[["extrapolated"]].all()
        where = next(iter(self._rows)) if len(self._rows) == 1 else "at least one OOD set"
        return (
            f"{len(models):,} of {counted(rows['model'].nunique(), 'model')} "
            f"show{'s' * (len(models) == 1)} a significant gain over {self._fit} on "
            f"{where}{_extrapolated(models)}."
        )

    def _few_held_out(self, rows: pd.DataFrame) -> list[str]:
        """Someone who places a model or two among many wants their numbers, verdict or not."""
        held_out = rows[~rows["in_baseline"]]
        if not 0 < len(held_out) <= MAX_NAMED:
            return []
        cases = []
        for row in held_out.to_dict("records"):
            rho, low, high = (number(row[k], signed=True) for k in ("rho", "rho_low", "rho_high"))
            doubt = failure(row["reason"]) or ("extrapolated" if row["extrapolated"] else "")
            verdict = f"{row['verdict']} ({doubt})" if doubt else row["verdict"]
            cases.append(f"{row['model']}: {rho} ({low} to {high}), verdict {verdict}.")
        return [f"ρ over {self._fit}, with its 95% interval:", *cases]


def _extrapolated(rows: pd.DataFrame) -> str:
    return of_which_extrapolated(int(rows["extrapolated"].sum()))


def _models(rows: pd.DataFrame, meaning: str) -> list[str]:
    """How many models there are and their groups, then the largest cases."""
    if rows.empty:
        return []
    text = f"{counted(len(rows), 'model')}{meaning}."
    if len(rows) > MAX_NAMED:
        sizes = rows["group"].value_counts()
        shares = [f"{count:,} in {group}" for group, count in sizes.iloc[:MAX_NAMED].items()]
        if rest := sizes.iloc[MAX_NAMED:].sum():
            shares.append(f"{rest:,} in other groups")
        text = f"{text[:-1]}: {listed(shares)}."
    if beyond := int(rows["extrapolated"].sum()):
        who = "it" if len(rows) == 1 else f"{beyond:,} of them"
        text += f" The fit is extrapolated for {who}."
    size = rows["rho"].abs().mask(rows["fate"] == "vanish", rows["apparent"])
    lines = [f"{text} The largest:" if len(rows) > MAX_NAMED else text]
    for row in rows.loc[size.nlargest(MAX_NAMED).index].to_dict("records"):
        rho = number(row["rho"], signed=True)
        if math.isfinite(row["apparent"]):
            before = number(row["apparent"], signed=True)
            rho = f"{before} over {row['line']}, {rho} over the plane"
        doubt = f", which {failure(row['reason'])}" if row["reason"] else ""
        lines.append(f"{row['model']}: {rho}{doubt}.")
    return lines
