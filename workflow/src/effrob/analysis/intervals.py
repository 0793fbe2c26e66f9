"""95% intervals: exact ones on accuracies, and a bootstrap on rho and on contrasts."""

import hashlib
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import special

from effrob.analysis.baseline import ALPHA, determines_fit, least_squares
from effrob.analysis.comparison import Comparison
from effrob.analysis.readings import EVALUATED
from effrob.analysis.scales import Floats
from effrob.spec.errors import EffrobError

MAX_REDRAWS = 300
MAX_MODEL_RESAMPLES = 20_000_000
NOISE_RESAMPLES = 300
"""Contrasts need only variances from the resamples, and this many are enough for that."""
GROUP_SHARE = 0.1
"""In a table, this share of the binomial variance is taken to be common to a group's models."""


def clopper_pearson(correct: Floats, n: Floats) -> tuple[Floats, Floats]:
    """The exact binomial interval, in percent. NaN where `n` is NaN."""
    low = np.where(correct == 0, 0, special.betaincinv(correct, n - correct + 1, ALPHA / 2))
    high = np.where(correct == n, 1, special.betaincinv(correct + 1, n - correct, 1 - ALPHA / 2))
    return 100 * low, 100 * high


def generator(seed: int, *names: str) -> np.random.Generator:
    """A random generator for one purpose, so that a new model or set changes no other draws."""
    key = hashlib.sha256("\0".join(names).encode()).digest()
    return np.random.default_rng([seed, int.from_bytes(key[:16])])


class Bootstrap:
    """Resamples of a comparison's test images and baseline models, shared by all its fits."""

    def __init__(self, comparison: Comparison, resamples: int, seed: int) -> None:
        if len(comparison.models) * resamples > MAX_MODEL_RESAMPLES:
            raise EffrobError(
                f"{len(comparison.models):,} models × {resamples:,} resamples is past the limit "
                f"of {MAX_MODEL_RESAMPLES:,}. Lower `resamples`, or narrow `groups`."
            )
        accuracy = _resample_accuracies(comparison, resamples, seed)
        self.image_noise = image_noise(comparison, accuracy[:NOISE_RESAMPLES], seed)
        self._comparison = comparison
        self._seed = seed
        self._scale = comparison.scale
        self._accuracy = accuracy[..., -1]
        self._scaled = comparison.scale.forward(accuracy, comparison.n)
        self._baselines: dict[str, tuple[Floats, NDArray[np.bool_]]] = {}

    def rho_interval(self, id_positions: Sequence[int]) -> tuple[Floats, Floats]:
        """Each model's interval, under the fit to these of the ID sets."""
        resampled = self.resampled_rho(id_positions, self._comparison.ood)
        return percentile_interval(resampled, self._estimate(list(id_positions)))

    def resampled_rho(self, id_positions: Sequence[int], stream: str) -> Floats:
        """Rho in each resample, of shape (resamples, models). NaN where one cannot be fitted.

        Comparisons with the same baseline models draw the same ones from the same `stream`.
        """
        if stream not in self._baselines:
            fitted = np.flatnonzero(self._comparison.in_baseline)
            picks, usable = _resample_baseline(
                self._comparison.scaled[fitted, :-1],
                self._scaled[:, fitted, :-1],
                generator(self._seed, "baseline", stream),
            )
            drawn = np.take_along_axis(self._scaled, fitted[picks, None], axis=1)
            self._baselines[stream] = drawn, usable
        (baseline, usable), columns = self._baselines[stream], list(id_positions)
        centre = baseline.mean(axis=1, keepdims=True)
        centred = baseline - centre
        weights = np.linalg.pinv(centred[..., columns]) @ centred[..., -1:]
        predicted = centre[..., -1:] + (self._scaled[..., columns] - centre[..., columns]) @ weights
        rho = self._accuracy - self._scale.inverse(predicted[..., 0])
        return np.where(usable[:, None], rho, np.nan)

    def _estimate(self, columns: list[int]) -> Floats:
        comparison = self._comparison
        x, y, fitted = (
            comparison.scaled[:, columns],
            comparison.scaled[:, -1],
            comparison.in_baseline,
        )
        names = [comparison.testsets[column] for column in columns]
        fit = least_squares(names, self._scale, x[fitted], y[fitted])
        return comparison.top1[:, -1] - self._scale.inverse(fit.predict_scaled(x))


def percentile_interval(resampled: Floats, estimate: Floats) -> tuple[Floats, Floats]:
    """The percentile interval of each column of resamples, with its median moved to the estimate.

    A resample's added noise flattens its fit, which can move all resamples off the estimate.
    """
    usable = resampled[~np.isnan(resampled).any(axis=1)]
    low, middle, high = np.quantile(usable, [ALPHA / 2, 0.5, 1 - ALPHA / 2], axis=0)
    shift = estimate - middle
    return low + shift, high + shift


def _resample_accuracies(comparison: Comparison, resamples: int, seed: int) -> Floats:
    """Resampled accuracies, of shape (resamples, models, test sets).

    They come from the images if possible, else from a binomial draw. With no size, they are
    constant.
    """
    accuracy = np.tile(comparison.top1, (resamples, 1, 1))
    for column, testset in enumerate(comparison.testsets):
        by_model: dict[str, Floats] = {}
        if scored := comparison.scored.get(testset):
            photos_of = scored.photos.of if scored.photos else testset
            drawn = scored.resample(resamples, generator(seed, "images", photos_of))
            by_model = dict(zip(scored.models, drawn.T, strict=True))
        for row, model in enumerate(comparison.models):
            reading = comparison.readings[row][column]
            if reading.source == EVALUATED:
                accuracy[:, row, column] = by_model[model]
            elif reading.n is not None:
                rng = generator(seed, "binomial", testset, model)
                correct = rng.binomial(reading.n, reading.top1 / 100, resamples)
                accuracy[:, row, column] = 100 * correct / reading.n
    return accuracy


def image_noise(comparison: Comparison, resampled: Floats, seed: int) -> Floats:
    """How far each resample moves the scaled accuracies: (models, resamples, test sets).

    Where a table gives only a size, normal noise stands in, with a draw for each family and one for
    each group. Otherwise more checkpoints or more runs would seem to be more images.
    """
    count, spread = len(resampled), np.sqrt(comparison.noise_variance)
    noise = np.zeros((len(comparison.models), count, len(comparison.testsets)))
    for column, testset in enumerate(comparison.testsets):
        rows = np.flatnonzero(comparison.evaluated[:, column])
        drawn = comparison.scale.forward(resampled[:, rows, column], comparison.n[rows, column])
        noise[rows, :, column] = (drawn - drawn.mean(axis=0)).T
        rows = np.flatnonzero(~comparison.evaluated[:, column] & (spread[:, column] > 0))
        for kind, names, share in [
            ("family", np.array(comparison.families), 1),
            ("group", comparison.groups, GROUP_SHARE),
        ]:
            draws = [_normal(count, seed, kind, testset, name) for name in names[rows].tolist()]
            size = share**0.5 * spread[rows, column, None]
            noise[rows, :, column] += size * np.reshape(draws, (-1, count))
    return noise


@lru_cache(maxsize=2**13)
def _normal(count: int, seed: int, *names: str) -> Floats:
    """Cached, since every comparison of a study asks for its ID sets' draws."""
    return generator(seed, *names).standard_normal(count)


def _resample_baseline(
    measured: Floats, resampled: Floats, rng: np.random.Generator
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Draw models with replacement. A draw that cannot be fitted is drawn again."""
    resamples, count, _ = resampled.shape
    picks = np.empty((resamples, count), dtype=np.int64)
    usable = np.zeros(resamples, dtype=bool)
    for _ in range(MAX_REDRAWS):
        again = np.flatnonzero(~usable)
        picks[again] = drawn = rng.integers(count, size=(len(again), count))
        # Models with equal accuracies differ in a resample only by noise, which gives no slope.
        usable[again] = determines_fit(measured[drawn]) & determines_fit(
            resampled[again[:, None], drawn]
        )
        if usable.all():
            break
    if usable.mean() < 0.5:
        raise EffrobError(
            f"Most resamples of the {count} baseline models cannot be fitted, so rho has no "
            "interval. Add baseline models, or drop an ID set."
        )
    return picks, usable
