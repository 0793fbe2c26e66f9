"""The verdicts on single models in words."""

import math

import numpy as np
import pandas as pd

from effrob.analysis.contrasts import SHRUNK
from effrob.analysis.results import StudyResult
from effrob.analysis.verdicts import GAPS
from effrob.report.gap_sentences import Row, interval_phrase, size_phrase
from effrob.report.wording import counted, failure, id_sets_phrases, listed, number

MAX_NAMED = 3

Statements = dict[str, list[str]]
"""By heading, a sentence and then its details."""


class ModelFindings:
    def __init__(self, result: StudyResult) -> None:
        self._phrases = id_sets_phrases(result.spec)
        self._spec = result.spec
        self._fit, self._basis = list(self._phrases.items())[-1]
        self._averages = result.tables.get("rho_average")
        self._rows = {
            str(ood): self._with_apparent_gains(rows)
            for ood, rows in result.robustness.groupby("ood", sort=False)
        }

    def headline(self) -> str:
        rows = pd.concat(self._rows.values(), ignore_index=True)
        gains = rows[rows["verdict"] == "gain"].sort_values("rho", ascending=False)
        count, several = gains["model"].nunique(), len(self._rows) > 1
        claim = f"significantly more accurate than the baseline predicts from {self._basis}"
        text = f"No single model is {claim}."
        if count:
            best, where = gains.iloc[0], ", on at least one OOD set" * several
            text = (
                f"{count:,} of the {rows['model'].nunique():,} single models "
                f"{'is' if count == 1 else 'are'} {claim}{where}. The largest gain is "
                f"{best['model']}'s, {number(best['rho'], 1)} points on {best['ood']}"
                f"{' (extrapolated)' * bool(best['extrapolated'])}."
            )
        apparent = rows.loc[np.isfinite(rows["apparent"]), "model"]
        if only := len(set(apparent) - set(gains["model"])):
            others = counted(only, "more model" if count else "model")
            text += f" Judged by one ID set alone, {others} would be."
        return text

    def statements(self, ood: str) -> Statements:
        rows, basis = self._rows[ood], self._basis
        gains = rows["verdict"] == "gain"
        apparent, shrunk = np.isfinite(rows["apparent"]) & ~gains, rows["shrunk"]
        alone = "with a significant gain from a single ID set"
        said = {
            "Gains": _models(rows[gains], f"significantly above the prediction from {basis}", basis)
            or ["None is significant."],
            "Apparent gains": _models(
                rows[apparent & shrunk], f"{alone}, and under half of it from {basis}", basis
            ),
            "Uncertain gains": _models(
                rows[apparent & ~shrunk],
                f"{alone}, which keeps half its size from {basis} but is not significant",
                basis,
            ),
            "Losses": _models(
                rows[rows["verdict"] == "loss"],
                f"significantly below the prediction from {basis}",
                basis,
            ),
            "No verdict": _models(
                rows[rows["reason"] != ""],
                "with a significant difference that may have another cause",
                basis,
            ),
            "Held out": self.few_held_out(ood),
        }
        return {heading: lines for heading, lines in said.items() if lines}

    def few_held_out(self, ood: str) -> list[str]:
        """A sentence on each held-out model, whatever its verdict, if there are only a few."""
        held_out = self._rows[ood][~self._rows[ood]["in_baseline"]]
        basis = self._basis
        if len(self._spec.id) == 1 and self._spec.id_columns.get(ood):
            basis += f" on the classes of {ood}"
        cases = []
        for row in held_out.to_dict("records") if len(held_out) <= MAX_NAMED else []:
            verdict = "not significant, given how widely the baseline's own models scatter"
            if row["verdict"] in GAPS:
                verdict = f"a significant {row['verdict']} for a single model"
            elif row["reason"]:
                verdict = f"no verdict, because {failure(row['reason'])}"
            cases.append(f"{_claim(row, f'on {ood}', basis)}: {verdict}.")
        return cases

    def few_averages(self) -> list[str]:
        """The same on the average over several OOD sets, which has no test for a single model."""
        if (means := self._averages) is None or means.empty:
            return []
        held_out = means[(means["id"] == self._fit) & ~means["in_baseline"]]
        where = f"on average over the {len(self._rows)} OOD sets"
        rows = held_out.to_dict("records") if len(held_out) <= MAX_NAMED else []
        return [f"{_claim(row, where, self._basis)}." for row in rows]

    def _with_apparent_gains(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The last fit's rows, with each model's largest significant gain over a line."""
        *lines, final = (rows[rows["id"] == name] for name in self._phrases)
        gains = np.array(
            [np.where(line["verdict"] == "gain", line["rho"], -np.inf) for line in lines]
            or [np.full(len(final), -np.inf)]
        )
        apparent, names = gains.max(axis=0), np.array(list(self._phrases))
        shrunk = final["rho"] < SHRUNK * apparent
        return final.assign(apparent=apparent, shrunk=shrunk, line=names[gains.argmax(axis=0)])


def _claim(row: Row, where: str, basis: str) -> str:
    gap: Row = {"difference": row["rho"], "low": row["rho_low"], "high": row["rho_high"]}
    beyond = ", extrapolated" * bool(row.get("extrapolated"))
    return (
        f"{row['model']} is {size_phrase(gap)} {where} than the baseline predicts from {basis} "
        f"({interval_phrase(gap)}{beyond})"
    )


def _models(rows: pd.DataFrame, meaning: str, basis: str) -> list[str]:
    """How many models there are and their groups, then the largest cases."""
    if rows.empty:
        return []
    text = f"{counted(len(rows), 'model')} {meaning}."
    if len(rows) > MAX_NAMED:
        sizes = rows["group"].value_counts()
        shares = [f"{count:,} in {group}" for group, count in sizes.iloc[:MAX_NAMED].items()]
        if rest := sizes.iloc[MAX_NAMED:].sum():
            shares.append(f"{rest:,} in other groups")
        text = f"{text[:-1]}: {listed(shares)}."
    if beyond := int(rows["extrapolated"].sum()):
        who = "it" if len(rows) == 1 else f"{beyond:,} of them"
        text += f" The prediction is extrapolated for {who}."
    size = rows["rho"].abs().mask(rows["shrunk"], rows["apparent"])
    lines = [f"{text} The largest:" if len(rows) > MAX_NAMED else text]
    for row in rows.loc[size.nlargest(MAX_NAMED).index].to_dict("records"):
        rho = f"{number(row['rho'], 1, signed=True)} points"
        if math.isfinite(row["apparent"]):
            before = number(row["apparent"], 1, signed=True)
            rho += f" from {basis}, and {before} from {row['line']} alone"
        doubt = f", but {failure(row['reason'])}" if row["reason"] else ""
        lines.append(f"{row['model']}: {rho}{doubt}.")
    return lines
