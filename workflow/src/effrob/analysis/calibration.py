"""Regression calibration: correcting slopes for the sampling noise in ID accuracies.

Noise spreads the models further apart than they are, which biases the slopes toward zero. Moving
each model toward the mean by the noise's share of the spread removes that bias. Arrays have a
column for each ID set, then one for the OOD set.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, special

from effrob.analysis.baseline import NEGLIGIBLE
from effrob.analysis.scales import Floats

BY_CHANCE = 0.01
"""A spread counts as real if noise alone would reach it this seldom."""


@dataclass(frozen=True)
class Calibration:
    noise_part: Floats
    """From a model's centred ID accuracies to the noise that is expected in each column."""
    hidden: Floats
    """Projects ID accuracies on the directions in which the models differ by noise alone."""

    @classmethod
    def none(cls, n_id_sets: int) -> "Calibration":
        return cls(np.zeros((n_id_sets, n_id_sets + 1)), np.zeros((n_id_sets, n_id_sets)))

    @classmethod
    def of(cls, scatter: Floats, noise: Floats, dof: int) -> "Calibration":
        """From the sums of squares and products of the accuracies, and of their noise."""
        shares, directions = linalg.eigh(noise[:-1, :-1], scatter[:-1, :-1])
        is_real = shares * special.chdtri(dof, BY_CHANCE) < dof
        real, hidden = directions[:, is_real], directions[:, ~is_real]
        # A table's noise is only an upper bound, and no noise can exceed the scatter (Fuller).
        ridge = NEGLIGIBLE**1.5 * np.trace(scatter) * np.eye(len(scatter))
        excess = max(linalg.eigh(noise, scatter + ridge, eigvals_only=True)[-1], 1)
        return cls(real @ real.T @ noise[:-1] / excess, hidden @ hidden.T @ scatter[:-1, :-1])

    def apply(self, values: Floats, weights: Floats) -> Floats:
        """The accuracies of one group of models, less their expected noise. The mean stays."""
        centred = values - weights @ values / weights.sum()
        return np.asarray(values - centred[:, :-1] @ self.noise_part)
