"""The sensitivity checks that a single model's gain or loss must pass."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from effrob.analysis.baseline import NEGLIGIBLE, Fit
from effrob.analysis.scales import Floats

MAX_COOKS_DISTANCE = 1
FAILS_BEND = "fails the bend"


@dataclass(frozen=True)
class Trial:
    """One sensitivity check: the fit with a squared term, or without one model."""

    failure: str = ""
    """The reason that a verdict gets if it does not survive."""
    squared: Fit | None = None
    """The square of this fit's prediction is one more regressor."""
    without: int | None = None
    """The row of a model that leaves the fit."""

    def regressors(self, x: Floats) -> Floats:
        """This check's regressors, from scaled ID accuracies with a row per model."""
        if self.squared is None:
            return x
        return np.column_stack([x, np.square(self.squared.position(x))])

    def kept(self, count: int) -> NDArray[np.bool_]:
        return np.array([row != self.without for row in range(count)])

    def applies(self, extrapolated: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return extrapolated if self.squared else np.ones_like(extrapolated)


def trials_of(
    fit: Fit, x: Floats, y: Floats, fitted: NDArray[np.bool_], models: Sequence[str]
) -> list[Trial]:
    influential = np.flatnonzero(cooks_distance(fit, x, y, fitted) > MAX_COOKS_DISTANCE)
    return [
        Trial(FAILS_BEND, squared=fit),
        *(Trial(f"fails without {models[row]}", without=row) for row in influential.tolist()),
    ]


def cooks_distance(fit: Fit, x: Floats, y: Floats, fitted: NDArray[np.bool_]) -> Floats:
    """0 for a held-out model, and infinite for one without which there is no fit."""
    leverage = fit.leverage(x)
    free = np.maximum(1 - leverage, NEGLIGIBLE)
    standardised = (y - fit.predict_scaled(x)) / max(fit.sigma, NEGLIGIBLE)
    distance = np.square(standardised / free) * leverage / (len(fit.id) + 1)
    return np.where(fitted, np.where(free > NEGLIGIBLE, distance, np.inf), 0)
