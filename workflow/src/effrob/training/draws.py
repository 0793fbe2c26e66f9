"""Which images a model trains on: seeded, stratified, and independent of every other model."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from effrob.spec.files import digest

Numbers = NDArray[np.int64]
WHOLE = "all"
# Two independent draws from more than e^30 possibilities are never the same.
_MOST_LOG_DRAWS = 30


def generator(*key: object) -> np.random.Generator:
    return np.random.default_rng(int(digest(key), 16))


def draw(labels: NDArray[np.int32], portion: float, key: str) -> Numbers:
    """The sorted rows of that portion of each class."""
    counts = np.bincount(labels)
    by_class = np.argsort(labels, kind="stable")
    return np.sort(by_class[_positions(counts[counts > 0], portion, key)])


def size_of_draw(counts: Sequence[int], portion: float) -> int:
    """How many images a draw takes, which is the same for every seed."""
    return int(_quotas(np.array([count for count in counts if count]), portion, generator()).sum())


def identity(counts: Sequence[int], portion: float, key: str) -> str:
    """Equal for two draws from one set exactly when they take the same images."""
    sizes = np.array([count for count in counts if count])
    taken = _quotas(sizes, portion, generator(key))
    if (taken == sizes).all():
        return WHOLE
    log_draws = 0.0
    for n, k in zip(sizes.tolist(), taken.tolist(), strict=True):
        log_draws += math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
        if log_draws > _MOST_LOG_DRAWS:
            return key
    return digest(sorted(_positions(sizes, portion, key).tolist()))


def _positions(sizes: Numbers, portion: float, key: str) -> Numbers:
    """The drawn images' positions among the images sorted by class."""
    rng = generator(key)
    classes = zip(sizes.cumsum() - sizes, sizes, _quotas(sizes, portion, rng), strict=True)
    return np.concatenate([start + rng.choice(n, k, replace=False) for start, n, k in classes])


def _quotas(sizes: Numbers, portion: float, rng: np.random.Generator) -> Numbers:
    """Each class's number of images. The largest remainders round up, so the total is unbiased."""
    exact = (sizes * portion).round(9)
    quotas = np.maximum(exact.astype(np.int64), 1)
    spare = max(0, round(exact.sum()) - int(quotas.sum()))
    quotas[np.lexsort((rng.random(len(sizes)), quotas - exact))[:spare]] += 1
    return quotas
