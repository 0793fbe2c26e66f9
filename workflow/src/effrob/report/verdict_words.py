"""A verdict in the few words that a table's cell or a figure's margin has room for."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import pandas as pd

from effrob.analysis.verdicts import GAPS
from effrob.spec.groups import BASELINE

Row = Mapping[Hashable, Any]
SIGNIFICANT = "*"
EXTRAPOLATED = "†"
"""Each mark has this one meaning in every table and figure."""


def marks(row: Row) -> str:
    """The marks that follow a model's rho or a gap."""
    return SIGNIFICANT * (row.get("verdict") in GAPS) + EXTRAPOLATED * bool(row.get("extrapolated"))


def short_verdict(row: Row) -> str:
    verdict = str(row["verdict"])
    if row["reason"]:
        verdict = "no test" if math.isnan(row["p_value"]) else "withheld"
    return verdict + EXTRAPOLATED * bool(row["extrapolated"])


def side_name(name: str) -> str:
    return "the baseline" if name == BASELINE else name


def primary_pair(contrasts: pd.DataFrame) -> str:
    """`ours against theirs`, or empty if the study planned no contrast."""
    pairs = contrasts.loc[contrasts["primary"], ["group", "against"]].head(1).to_numpy()
    return " against ".join(map(side_name, pairs.flat))


def under_the_plane(row: Row) -> str:
    """What becomes of a line's gain or loss once all the ID sets are allowed for."""
    return f"{row['fate']} under the plane" if row["fate"] else ""
