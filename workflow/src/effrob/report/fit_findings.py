"""Whether the plane predicts better than a line. It rests on held-out errors, never on R²."""

import math

import numpy as np
import pandas as pd

from effrob.analysis.results import StudyResult
from effrob.report.wording import fit_phrases, listed, number

CLEARLY_LOWER = 0.9
"""The plane predicts better when its error is under this share of the best line's."""


def prediction(result: StudyResult) -> str:
    """On the average over the OOD sets: each line can be good on one shift and poor on the rest."""
    oods, phrases = result.spec.ood, fit_phrases(result.spec)
    fits = result.fits if len(oods) == 1 else result.tables["fit_average"]
    where = f"On {oods[0]}" if len(oods) == 1 else f"Averaged over the {len(oods)} OOD sets"
    errors = _errors(fits, "loo_mae", phrases)
    measured = f"the error on a left-out model, in points, is {errors or 'unknown'}."
    if len(phrases) == 1:
        return f"{where}, {measured}"
    text = f"{where}, {_judgement(fits, phrases)}: {measured}"
    behind = [ood for ood in oods if not _plane_is_better(_of(result, ood))]
    if behind and _plane_is_better(fits):
        text += f" On {listed(behind, 3)} taken alone, one line does about as well or better."
    return text


def prediction_on(result: StudyResult, ood: str) -> list[str]:
    fits, phrases = _of(result, ood), fit_phrases(result.spec)
    lines = [
        f"{opening} {errors}."
        for column, opening in [
            ("loo_mae", "On a model left out of the fit, the mean error in points is"),
            ("logo_mae", "With a whole group left out, it is"),
        ]
        if (errors := _errors(fits, column, phrases))
    ] or ["The held-out error is unknown, because the fit hangs on a single model."]
    if len(phrases) == 1:
        return lines
    judgement = _judgement(fits, phrases)
    return [f"{judgement[0].upper()}{judgement[1:]}.", *lines]


def _of(result: StudyResult, ood: str) -> pd.DataFrame:
    """A row for each line, then the plane."""
    return result.fits[result.fits["ood"] == ood]


def _errors(fits: pd.DataFrame, column: str, phrases: dict[str, str]) -> str:
    errors = [
        f"{number(error)} for {phrases[name]}"
        for name, error in zip(fits["id"], fits[column], strict=True)
        if math.isfinite(error)
    ]
    return listed(errors, most=len(errors))


def _line_errors(fits: pd.DataFrame) -> list[float]:
    return [float(error) for error in np.nan_to_num(fits["loo_mae"].iloc[:-1], nan=np.inf)]


def _plane_is_better(fits: pd.DataFrame) -> bool:
    return bool(fits["loo_mae"].iloc[-1] < CLEARLY_LOWER * min(_line_errors(fits)))


def _judgement(fits: pd.DataFrame, phrases: dict[str, str]) -> str:
    plane, lines = fits.iloc[-1], _line_errors(fits)
    best = list(phrases.values())[lines.index(min(lines))]
    if not math.isfinite(plane["loo_mae"]):
        return "nothing shows that the plane predicts better than a line"
    if plane["loo_mae"] >= min(lines):
        return f"the plane predicts no better than {best}"
    if not _plane_is_better(fits):
        return f"the plane predicts only slightly better than {best}"
    if (fits["logo_mae"].iloc[:-1] <= plane["logo_mae"]).any():
        return "the plane predicts a new model better than any line, but not a new group"
    return "the plane predicts better than any line"
