"""Whether a model lies outside the baseline's own scatter, and how well a baseline predicts."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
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

GAPS = ("gain", "loss")
MAX_COOKS_DISTANCE = 1
FAILS_BEND = "fails the bend"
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
    """Each model's adjusted p-value, its verdict, and why that became `none` if it did.

    A gain or loss must hold without each influential model. Where the fit is extrapolated, it must
    also hold with the squared prediction as a further regressor.
    """
    p = holm(p_values(fit, x, y, fitted))
    held, reasons = verdicts(p, y - fit.predict_scaled(x)), np.full(len(y), "", dtype=object)

    def retest(reason: str, regressors: Floats, kept: NDArray[np.bool_], where: ArrayLike) -> None:
        if (at_stake := (held != "none") & np.asarray(where)).any():
            failed = at_stake & (_verdicts_of_refit(fit, regressors, y, kept) != held)
            held[failed], reasons[failed] = "none", reason

    with_square = np.column_stack([x, np.square(fit.position(x))])
    retest(FAILS_BEND, with_square, fitted, where=extrapolated(fit, x, fitted))
    for row in np.flatnonzero(cooks_distance(fit, x, y, fitted) > MAX_COOKS_DISTANCE).tolist():
        retest(f"fails without {models[row]}", x, fitted & (np.arange(len(y)) != row), where=True)
    return p, held, reasons.tolist()


def _verdicts_of_refit(fit: Fit, x: Floats, y: Floats, fitted: NDArray[np.bool_]) -> Verdicts:
    """Every model's verdict from a fit to these regressors and models, if they fix one."""
    if not determines_fit(x[fitted]):
        return np.full(len(y), "none")
    again = least_squares([*fit.id, "square"][: x.shape[1]], fit.scale, x[fitted], y[fitted])
    return verdicts(holm(p_values(again, x, y, fitted)), y - again.predict_scaled(x))


def cooks_distance(fit: Fit, x: Floats, y: Floats, fitted: NDArray[np.bool_]) -> Floats:
    """0 for a held-out model, and infinite for one without which there is no fit."""
    leverage = fit.leverage(x)
    free = np.maximum(1 - leverage, NEGLIGIBLE)
    standardised = (y - fit.predict_scaled(x)) / max(fit.sigma, NEGLIGIBLE)
    distance = np.square(standardised / free) * leverage / (len(fit.id) + 1)
    return np.where(fitted, np.where(free > NEGLIGIBLE, distance, np.inf), 0)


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
