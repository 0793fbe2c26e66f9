"""Where a held-out group differs from baseline models of like ID accuracy, image by image.

This describes a gap. Only the contrast tests it.
"""

from typing import NamedTuple

import numpy as np

from effrob.analysis.results import StudyResult
from effrob.analysis.scales import Floats
from effrob.analysis.scored import Scored

NEIGHBOURS = 3


class Shares(NamedTuple):
    """For each image, the share of each side's models that get it right."""

    group: Floats
    baseline: Floats


def matched_weights(
    result: StudyResult, ood: str, group: str, models: tuple[str, ...]
) -> Floats | None:
    """A row of weights over the evaluated `models` for the group, and one for its neighbours.

    Each run of the group counts once. None unless both sides have evaluated models.
    """
    rows = result.accuracy[result.accuracy["ood"] == ood]
    rows = rows[rows["model"].isin(models) & (rows["testset"] != ood)]
    facts = rows.drop_duplicates("model").set_index("model")
    places = rows.pivot(index="model", columns="testset", values="scaled").loc[facts.index]
    own, fitted = facts[~facts["in_baseline"] & (facts["group"] == group)], facts["in_baseline"]
    if own.empty or not fitted.any():
        return None
    number = {model: position for position, model in enumerate(models)}
    baseline, candidates = places[fitted].to_numpy(), places.index[fitted].map(number).to_numpy()
    weights = np.zeros((2, len(models)))
    for model, run_size in own.groupby("family")["group"].transform("size").items():
        distances = np.square(baseline - places.loc[str(model)].to_numpy()).sum(axis=1)
        weights[0, number[str(model)]] = 1 / run_size
        weights[1, candidates[np.argsort(distances, kind="stable")[:NEIGHBOURS]]] += 1 / run_size
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def shares_right(scored: Scored, weights: Floats) -> Shares:
    shares = np.zeros((2, scored.n))
    for model in np.flatnonzero(weights.any(axis=0)):
        shares += np.outer(weights[:, model], np.unpackbits(scored.hits[model], count=scored.n))
    return Shares(*shares.round(10))
