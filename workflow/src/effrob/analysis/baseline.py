"""A baseline: the least-squares line or plane that predicts OOD accuracy from ID accuracies."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from effrob.analysis.scales import Floats, Scale
from effrob.spec.errors import EffrobError

ALPHA = 0.05
NEGLIGIBLE = 1e-8
"""On a fit's scale, a spread below this is rounding error."""


@dataclass(frozen=True)
class Fit:
    """`scaled` arguments are ID accuracies on the fit's scale, a row per model."""

    id: tuple[str, ...]
    scale: Scale
    n_models: int
    intercept: float
    weights: Floats
    sigma: float
    """The residuals' standard deviation, on the fit's scale."""
    centre: Floats
    """The fitted models' mean."""
    whitener: Floats
    """A square root of the inverse of X'X, for centred X. Stable where that inverse is not."""

    @property
    def name(self) -> str:
        return "+".join(self.id)

    @property
    def dof(self) -> int:
        return self.n_models - len(self.id) - 1

    def predict(self, percent: ArrayLike) -> Floats:
        """OOD accuracy from ID accuracies of shape (models, ID sets), all in percent."""
        return self.scale.inverse(self.predict_scaled(self._scaled(percent)))

    def band(self, percent: ArrayLike) -> tuple[Floats, Floats]:
        """The 95% confidence band around `predict`, in percent."""
        scaled = self._scaled(percent)
        middle, reach = self.predict_scaled(scaled), self._reach(self.leverage(scaled))
        return self.scale.inverse(middle - reach), self.scale.inverse(middle + reach)

    def predict_scaled(self, scaled: Floats) -> Floats:
        rise: Floats = (scaled * self.weights).sum(axis=-1)
        return self.intercept + rise

    def position(self, scaled: Floats) -> Floats:
        """The prediction up to a shift and a scale, so that a flat fit still orders the models."""
        direction = self.weights / max(float(np.abs(self.weights).max()), NEGLIGIBLE)
        return (scaled - self.centre) @ direction

    def leverage(self, scaled: Floats) -> Floats:
        distance: Floats = np.square((scaled - self.centre) @ self.whitener).sum(axis=-1)
        return 1 / self.n_models + distance

    def coefficient_intervals(self) -> Floats:
        """A row of (low, high) for the intercept, then for each weight."""
        at_origin = self.leverage(np.zeros((1, len(self.id))))
        reach = self._reach(np.concatenate([at_origin, np.square(self.whitener).sum(axis=1)]))
        coefficients = np.concatenate([[self.intercept], self.weights])
        return np.column_stack([coefficients - reach, coefficients + reach])

    def rises(self) -> bool:
        """Whether a model that is better on every ID set is predicted significantly higher."""
        reach = self._reach(np.square(self.whitener.sum(axis=0)).sum())
        return bool(self.weights.sum() - reach > NEGLIGIBLE)

    def _scaled(self, percent: ArrayLike) -> Floats:
        values = np.asarray(percent, dtype=float)
        if values.ndim < 2:
            values = values.reshape(-1, len(self.id))
        return self.scale.forward(values)

    def _reach(self, variance_factor: Floats) -> Floats:
        quantile = float(special.stdtrit(self.dof, 1 - ALPHA / 2))
        return quantile * self.sigma * np.sqrt(variance_factor)


def fewest_models(n_id_sets: int) -> int:
    """The smallest baseline: it leaves one degree of freedom when a model is left out."""
    return n_id_sets + 3


def determines_fit(scaled: Floats) -> NDArray[np.bool_]:
    """Whether models of shape (..., models, ID sets) vary along every direction."""
    centred = scaled - scaled.mean(axis=-2, keepdims=True)
    spreads = np.linalg.svd(centred, compute_uv=False) / np.sqrt(scaled.shape[-2])
    return np.asarray(spreads[..., -1] > NEGLIGIBLE * np.maximum(spreads[..., 0], 1))


def least_squares(id_sets: Sequence[str], scale: Scale, x: Floats, y: Floats) -> Fit:
    """Fit scaled OOD accuracies `y` to scaled ID accuracies `x`."""
    if not determines_fit(x):
        if len(id_sets) == 1:
            raise EffrobError(
                f"The baseline models all have the same accuracy on {id_sets[0]}, so no line can "
                "be fitted. Add models of other accuracies."
            )
        raise EffrobError(
            f"The baseline models' accuracies on {', '.join(id_sets)} are exactly collinear, so no "
            "plane can be fitted. Drop an ID set, or add models with other training data."
        )
    centre = x.mean(axis=0)
    left, singular, right = np.linalg.svd(x - centre, full_matrices=False)
    whitener = right.T / singular
    weights = whitener @ (left.T @ (y - y.mean()))
    intercept = float(y.mean() - centre @ weights)
    residuals = y - intercept - x @ weights
    sigma = float(np.sqrt(residuals @ residuals / max(len(y) - len(id_sets) - 1, 1)))
    return Fit(tuple(id_sets), scale, len(y), intercept, weights, sigma, centre, whitener)
