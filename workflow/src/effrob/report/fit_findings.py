"""Whether the plane predicts better than a line. It rests on held-out errors, never on R²."""

import math

import numpy as np
import pandas as pd

from effrob.analysis.results import StudyResult
from effrob.report.wording import id_sets_phrases, listed, number

CLEARLY_LOWER = 0.9
"""The plane predicts better when its error is under this share of the best line's."""
UNKNOWN = "The error for a left-out model is unknown, because the fit depends on a single model."


def prediction(result: StudyResult) -> str:
    """How well each fit predicts, averaged over the OOD sets: a line may be good on just one."""
    oods, phrases = result.spec.ood, id_sets_phrases(result.spec)
    fits = result.fits if len(oods) == 1 else result.tables["fit_average"]
    errors = _errors(fits, "loo_mae", phrases)
    text = f"In cross-validation, the baseline predicts with a mean error of {errors}"
    text += f", on average over the {len(oods)} OOD sets." if len(oods) > 1 else "."
    text = text if errors else UNKNOWN
    if len(phrases) == 1:
        return text
    text = f"{_judgement(fits)} {text}"
    behind = [ood for ood in oods if not _plane_is_better(_of(result, ood))]
    if behind and _plane_is_better(fits):
        text += f" On {listed(behind, 3)}, a single ID set does about as well or better."
    return text


def prediction_on(result: StudyResult, ood: str) -> list[str]:
    fits, phrases = _of(result, ood), id_sets_phrases(result.spec)
    lines = [
        f"{opening} {errors}."
        for column, opening in [
            ("loo_mae", "For a model that is left out of the fit, the mean error is"),
            ("logo_mae", "With a whole group left out, it is"),
        ]
        if (errors := _errors(fits, column, phrases))
    ] or [UNKNOWN]
    return lines if len(phrases) == 1 else [_judgement(fits), *lines]


def _of(result: StudyResult, ood: str) -> pd.DataFrame:
    """A row for each line, then the plane."""
    return result.fits[result.fits["ood"] == ood]


def _errors(fits: pd.DataFrame, column: str, phrases: dict[str, str]) -> str:
    known = fits[np.isfinite(fits[column])].iloc[::-1]
    errors = [
        f"{number(error, 1)}{' points' * (not place)} from {phrases[name]}"
        for place, (name, error) in enumerate(zip(known["id"], known[column], strict=True))
    ]
    return listed(errors, most=len(errors))


def _line_errors(fits: pd.DataFrame) -> list[float]:
    return [float(error) for error in np.nan_to_num(fits["loo_mae"].iloc[:-1], nan=np.inf)]


def _plane_is_better(fits: pd.DataFrame) -> bool:
    return bool(fits["loo_mae"].iloc[-1] < CLEARLY_LOWER * min(_line_errors(fits)))


def _judgement(fits: pd.DataFrame) -> str:
    plane, lines = fits.iloc[-1], _line_errors(fits)
    best = f"{fits['id'].iloc[lines.index(min(lines))]} alone"
    if not math.isfinite(plane["loo_mae"]):
        return "Nothing shows that the ID sets predict better together than alone."
    if plane["loo_mae"] >= min(lines):
        return f"Together, the ID sets predict no better than {best}."
    if not _plane_is_better(fits):
        return f"Together, the ID sets predict only slightly better than {best}."
    if (fits["logo_mae"].iloc[:-1] <= plane["logo_mae"]).any():
        return (
            "Together, the ID sets predict a new model better than any alone, but not a new group."
        )
    return "Together, the ID sets predict better than any alone."
