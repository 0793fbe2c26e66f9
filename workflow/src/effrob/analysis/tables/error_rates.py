"""Noticing a column of error rates, which would reverse every verdict if read as accuracies."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import special

from effrob.analysis.readings import Reading

_LEVEL = 0.01
_WEAKEST_CORRELATION = -0.5
_ERROR_TITLE = re.compile(r"(?<![a-z])(err(ors?)?|m?ce)(?![a-z])", re.IGNORECASE)
GIVE_ACCURACIES = (
    "Give accuracies: 100 minus the error, or for mCE the mean accuracy over the corruptions."
)


def sign_of_errors(
    on_id: Mapping[str, Reading],
    on_ood: Mapping[str, Reading],
    groups: Mapping[str, str],
    titles: tuple[str, str],
) -> str | None:
    """Why the ID or the OOD column, which have these titles, seems to hold errors."""
    models = [model for model in groups if model in on_id and model in on_ood]
    values = pd.DataFrame([(on_id[m].top1, on_ood[m].top1) for m in models], columns=["id", "ood"])
    # Two columns of errors rise together, but the shift then seems to make models better.
    if any(map(_ERROR_TITLE.search, titles)) and (values["ood"] > values["id"]).mean() > 0.5:
        return f"{titles[1]} is higher than {titles[0]}"
    # A group that trained on other data can be better on one set and worse on the other, so the
    # fall must also show within the groups.
    ranks, names = values.rank(), np.array([groups[model] for model in models])
    within = ranks - ranks.groupby(names).transform("mean")
    falls = (within["id"] * within["ood"]).sum() <= 0 and (
        _falls(within, len(set(names))) or _falls(ranks - ranks.mean(), 1)
    )
    return f"{titles[1]} falls as {titles[0]} rises" if falls else None


def _falls(centred: pd.DataFrame, n_means: int) -> bool:
    """A one-sided t-test of the correlation, which must be strong too."""
    x, y = centred.to_numpy(float).T
    freedom, spread = len(x) - n_means - 1, np.sqrt((x @ x) * (y @ y))
    if freedom < 2 or not spread or (r := x @ y / spread) > _WEAKEST_CORRELATION:
        return False
    return bool(special.stdtr(freedom, r * np.sqrt(freedom / max(1 - r**2, 1e-12))) < _LEVEL)
