"""Whether a model lies outside the baseline's own scatter, and how well a baseline predicts."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import special

from effrob.analysis.baseline import (
    ALPHA,
    NEGLIGIBLE,
    Fit,
    determines_fit,
    fewest_models,
    least_squares,
)
from effrob.analysis.scales import Floats
from effrob.analysis.trials import Trial, trials_of

GAPS = ("gain", "loss")
Verdicts = NDArray[np.str_]


def p_values(fit: Fit, x: Floats, y: Floats, fitted: NDArray[np.bool_]) -> Floats:
    """The two-sided prediction t-test. A fitted model is judged by the fit to the others."""
    residuals, leverage = y - fit.predict_scaled(x), fit.leverage(x)
    spread = np.full(len(y), fit.sigma)
    share = 1 + leverage
    share[fitted] = _free_share(leverage[fitted])
    others = fit.sigma**2 * fit.dof - residuals[fitted] ** 2 / share[fitted]
    spread[fitted] = np.sqrt(np.maximum(others, 0) / (fit.dof - 1 or np.nan))
    t = residuals / (np.maximum(spread, NEGLIGIBLE) * np.sqrt(share))
    p: Floats = np.nan_to_num(2 * special.stdtr(fit.dof - fitted, -np.abs(t)), nan=1.0)
    return p


def holm(p: Floats) -> Floats:
    order = np.argsort(p, kind="stable")
    adjusted = np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def verdicts(adjusted_p: Floats, residuals: Floats) -> Verdicts:
    return np.where(adjusted_p < ALPHA, np.where(residuals > 0, "gain", "loss"), "none")


def of_models(
    fit: Fit, x: Floats, y: Floats, fitted: NDArray[np.bool_], models: Sequence[str]
) -> tuple[Floats, Verdicts, list[str]]:
    """Each model's adjusted p-value and verdict, and which sensitivity check it failed, if any."""
    p = holm(p_values(fit, x, y, fitted))
    return p, *surviving(
        verdicts(p, y - fit.predict_scaled(x)),
        extrapolated(fit, x, fitted),
        trials_of(fit, x, y, fitted, models),
        lambda trial: _verdicts_in(trial, fit, x, y, fitted),
    )


def _verdicts_in(
    trial: Trial, fit: Fit, x: Floats, y: Floats, fitted: NDArray[np.bool_]
) -> Verdicts:
    """Every model's verdict from the fit that the trial makes. None, if it makes no fit."""
    x, fitted = trial.regressors(x), fitted & trial.kept(len(y))
    if not determines_fit(x[fitted]):
        return np.full(len(y), "none")
    again = least_squares([*fit.id, "square"][: x.shape[1]], fit.scale, x[fitted], y[fitted])
    return verdicts(holm(p_values(again, x, y, fitted)), y - again.predict_scaled(x))


def surviving(
    plain: Verdicts,
    extrapolated: NDArray[np.bool_],
    trials: Sequence[Trial],
    retest: Callable[[Trial], Verdicts],
) -> tuple[Verdicts, list[str]]:
    """Keep the verdicts that pass every check. The others become `none`, each with its reason."""
    held, reasons = plain.copy(), np.full(len(plain), "", dtype=object)
    for trial in trials:
        if (at_stake := (held != "none") & trial.applies(extrapolated)).any():
            failed = at_stake & (retest(trial) != held)
            held[failed], reasons[failed] = "none", trial.failure
    return held, reasons.tolist()


def extrapolated(fit: Fit, x: Floats, fitted: NDArray[np.bool_]) -> NDArray[np.bool_]:
    leverage = fit.leverage(x)
    return np.asarray(leverage > leverage[fitted].max() + NEGLIGIBLE)


def r_squared(fit: Fit, x: Floats, y: Floats) -> float:
    if y.std() < NEGLIGIBLE:
        return np.nan
    return float(1 - np.mean((y - fit.predict_scaled(x)) ** 2) / y.var())


def predicted_without_self(fit: Fit, x: Floats, y: Floats) -> Floats:
    """Each fitted model's OOD accuracy, as the fit to the others predicts it."""
    return fit.scale.inverse(y - (y - fit.predict_scaled(x)) / _free_share(fit.leverage(x)))


def predicted_without_group(fit: Fit, x: Floats, y: Floats, groups: NDArray[np.str_]) -> Floats:
    """The same, from the fit to the other groups. NaN where those cannot be fitted."""
    predicted = np.full(len(y), np.nan)
    for group in np.unique(groups):
        rest = groups != group
        if rest.sum() >= fewest_models(len(fit.id)) and determines_fit(x[rest]):
            others = least_squares(fit.id, fit.scale, x[rest], y[rest])
            predicted[~rest] = fit.scale.inverse(others.predict_scaled(x[~rest]))
    return predicted


def _free_share(leverage: Floats) -> Floats:
    """One minus leverage, or NaN for a model without which there is no fit."""
    return np.where(leverage < 1 - NEGLIGIBLE, 1 - leverage, np.nan)
