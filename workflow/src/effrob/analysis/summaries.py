"""The tables of Shi et al., and their lines for single groups. `StudyResult` describes them."""

import sys
from collections.abc import Mapping

import numpy as np
import pandas as pd

from effrob.analysis.baseline import Fit, determines_fit, fewest_models, least_squares
from effrob.analysis.intervals import percentile_interval
from effrob.analysis.results import AVERAGE
from effrob.analysis.scales import Scale
from effrob.spec.studies import StudySpec

FIT_QUALITY = ["ood", "id", "n_models", "r2", "mae", "loo_mae", "logo_mae"]
HELD_OUT = ["ood", "id", "model", "group", "accuracy", "rho", "rho_low", "rho_high", "verdict"]
RHO_AVERAGE = [
    "ood",
    "id",
    "model",
    "group",
    "in_baseline",
    "accuracy",
    "rho",
    "rho_low",
    "rho_high",
]
KENDALL_TAU = ["ood", "id", "group", "n_models", "tau"]


def paper_tables(
    spec: StudySpec,
    fits: pd.DataFrame,
    robustness: pd.DataFrame,
    mean_resamples: Mapping[str, pd.DataFrame],
) -> dict[str, pd.DataFrame]:
    """The summary tables, by file name.

    `mean_resamples` has, for each fit, the bootstrap resamples of each model's mean rho.
    """
    averages = pd.DataFrame(columns=RHO_AVERAGE)
    if len(spec.ood) > 1:
        averages = _averages(robustness, len(spec.ood), mean_resamples)
    return {
        "fit_quality": fits[FIT_QUALITY],
        "fit_average": _fit_average(spec, fits),
        "rho_average": averages,
        **verdict_tables(robustness, averages),
        "kendall_tau": _kendall_tau(spec, robustness),
    }


def verdict_tables(robustness: pd.DataFrame, averages: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The tables that list or count single models' verdicts."""
    rows = pd.concat([robustness, averages], ignore_index=True) if len(averages) else robustness
    return {
        "rho_by_group": _rho_by_group(rows),
        "held_out": rows.loc[~rows["in_baseline"], HELD_OUT].reset_index(drop=True),
    }


def group_lines(
    spec: StudySpec, scale: Scale, accuracy: pd.DataFrame
) -> dict[tuple[str, str, str], Fit]:
    lines = {}
    for (ood, group), rows in accuracy.groupby(["ood", "group"]):
        scaled = rows["scaled"].to_numpy().reshape(-1, len(spec.id) + 1)
        for column, testset in enumerate(spec.id):
            x = scaled[:, [column]]
            if len(x) >= fewest_models(1) and determines_fit(x):
                line = least_squares([testset], scale, x, scaled[:, -1])
                lines[str(ood), testset, str(group)] = line
    return lines


def _fit_average(spec: StudySpec, fits: pd.DataFrame) -> pd.DataFrame:
    measures = ["r2", "mae", "loo_mae", "logo_mae"]
    means = fits.groupby("id", sort=False)[measures].mean(skipna=False)
    table = means.reset_index().assign(ood=AVERAGE)[["ood", "id", *measures]]
    return table if len(spec.ood) > 1 else table[:0]


def _averages(
    robustness: pd.DataFrame, n_ood_sets: int, mean_resamples: Mapping[str, pd.DataFrame]
) -> pd.DataFrame:
    """Each model's means over the OOD sets. Models that lack a set are left out."""
    means = robustness.groupby(["id", "model", "group"], sort=False, as_index=False).agg(
        in_baseline=("in_baseline", "any"),
        accuracy=("accuracy", "mean"),
        rho=("rho", "mean"),
        sets=("ood", "size"),
    )
    means = means[means["sets"] == n_ood_sets].assign(ood=AVERAGE, rho_low=np.nan, rho_high=np.nan)
    for fit, rows in means.groupby("id"):
        resampled = mean_resamples[str(fit)][rows["model"]].to_numpy()
        ends = percentile_interval(resampled, rows["rho"].to_numpy())
        means.loc[rows.index, ["rho_low", "rho_high"]] = np.column_stack(ends)
    return means[RHO_AVERAGE].reset_index(drop=True)


def _rho_by_group(rows: pd.DataFrame) -> pd.DataFrame:
    gain, loss = rows["verdict"] == "gain", rows["verdict"] == "loss"
    beyond = rows["extrapolated"].eq(True)
    counts = {
        "gains": gain,
        "losses": loss,
        "gains_extrapolated": gain & beyond,
        "losses_extrapolated": loss & beyond,
    }
    fit = rows.groupby(["ood", "id"], sort=False).ngroup()
    marked = rows.assign(fit=fit).join(pd.DataFrame(counts, dtype=float))
    grouped = marked.groupby(["fit", "ood", "id", "group", "in_baseline"])
    rho = grouped["rho"].agg(n_models="size", rho_mean="mean", rho_std="std")
    table: pd.DataFrame = rho.join(grouped[list(counts)].sum()).reset_index()
    table.loc[table["ood"] == AVERAGE, list(counts)] = np.nan
    return table.drop(columns="fit")


def _kendall_tau(spec: StudySpec, robustness: pd.DataFrame) -> pd.DataFrame:
    if len(spec.id) == 1:
        return pd.DataFrame([], columns=KENDALL_TAU)
    rows = []
    for ood in spec.ood:
        comparison = robustness[robustness["ood"] == ood]
        for single in spec.id:
            paired = comparison[comparison["id"] == single].assign(
                multi=comparison.loc[comparison["id"] == "+".join(spec.id), "rho"].to_numpy()
            )
            for group, models in paired.groupby("group"):
                if len(models) > 1:
                    tau = _tau(models["rho"].tolist(), models["multi"].tolist())
                    rows.append((ood, single, group, len(models), tau))
    return pd.DataFrame(rows, columns=KENDALL_TAU)


def _tau(first: list[float], second: list[float]) -> float:
    # A program may bar torch by setting its module to None, on which scipy.stats fails.
    barred = {"torch": sys.modules.pop("torch")} if sys.modules.get("torch", sys) is None else {}
    try:
        from scipy.stats import kendalltau  # slow to import

        return float(kendalltau(first, second).statistic)
    finally:
        sys.modules.update(barred)
