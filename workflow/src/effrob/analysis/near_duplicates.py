"""Whether a study's verdicts hold without the test images that have copies in the training data."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from effrob.analysis.contrasts import fate
from effrob.analysis.results import StudyResult
from effrob.analysis.scored import Scored
from effrob.analysis.summaries import verdict_tables
from effrob.analysis.verdicts import GAPS

FAILS_NEAR_DUPLICATES = "fails without near-duplicates"
NOT_REPEATED = "cannot be repeated without near-duplicates"
CONTRAST = ["ood", "id", "group", "against"]


def on_images(scored: Scored, kept: NDArray[np.bool_]) -> Scored:
    """One set's outcomes on some of its images."""
    hits = [np.packbits(np.unpackbits(row, count=scored.n)[kept]) for row in scored.hits]
    return replace(
        scored,
        n=int(kept.sum()),
        hits=np.stack(hits),
        labels=None if scored.labels is None else scored.labels[kept],
        photos=scored.photos and replace(scored.photos, rows=scored.photos.rows[kept]),
    )


def confirmed(result: StudyResult, again: StudyResult | None) -> StudyResult:
    """With no verdict where `again`, the study on the remaining images, gives another or none."""
    models = _withheld(
        result.robustness, again.robustness if again else None, ["ood", "id", "model"]
    )
    contrasts = _withheld(result.contrasts, again.contrasts if again else None, CONTRAST)
    rows: list[Any] = contrasts.to_dict("records")
    planes = {(row["ood"], row["group"], row["against"]): row for row in rows}  # they come last
    second = contrasts[CONTRAST].merge(
        again.contrasts if again else contrasts[:0], "left", CONTRAST
    )
    fates = (r["fate"] and fate(r, planes[r["ood"], r["group"], r["against"]]) for r in rows)
    contrasts["fate"] = pd.Series(map(_agreed_fate, fates, second["fate"]), dtype="str")
    # Copies can hide a gap too, as when they inflate a group's ID accuracy.
    contrasts.loc[second["verdict"].isin(GAPS) & (contrasts["verdict"] == "none"), "reason"] = (
        FAILS_NEAR_DUPLICATES
    )
    tables = result.tables | verdict_tables(models, result.tables["rho_average"])
    if again:
        numbers = ["difference", "low", "high"]
        both = result.contrasts[CONTRAST + numbers].merge(
            again.contrasts[CONTRAST + numbers], on=CONTRAST
        )
        before, after = (both[[f"{n}_{side}" for n in numbers]].to_numpy() for side in "xy")
        changed = both[np.asarray(~np.isclose(before, after, equal_nan=True).all(axis=1))]
        tables["without_near_duplicates"] = again.contrasts.merge(changed[CONTRAST])
    return replace(result, robustness=models, contrasts=contrasts, tables=tables)


def _agreed_fate(first: str, second: str) -> str:
    if first in ("", second):
        return first
    return "shrinks" if {first, second} == {"shrinks", "vanishes"} else "undecided"


def _withheld(rows: pd.DataFrame, again: pd.DataFrame | None, keys: list[str]) -> pd.DataFrame:
    second = rows[keys].merge((rows[:0] if again is None else again), "left", on=keys)["verdict"]
    rows = rows.reset_index(drop=True)
    failed = (rows["verdict"] != "none") & (rows["verdict"] != second)
    reasons = np.where(second.isna(), NOT_REPEATED, FAILS_NEAR_DUPLICATES)
    return rows.assign(
        verdict=rows["verdict"].mask(failed, "none"), reason=rows["reason"].mask(failed, reasons)
    )
