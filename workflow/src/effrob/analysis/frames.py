"""One comparison's rows of a result's frames. `StudyResult` describes the columns."""

from collections.abc import Sequence
from typing import get_args

import numpy as np
import pandas as pd

from effrob.analysis import verdicts
from effrob.analysis.baseline import Fit
from effrob.analysis.comparison import Comparison
from effrob.analysis.intervals import Bootstrap, clopper_pearson
from effrob.analysis.readings import ClassMatch
from effrob.analysis.scales import Floats
from effrob.spec.studies import Metric

COUNTED = ("top1", "top5")
"""The metrics that are a share of the images."""


def accuracy_rows(comparison: Comparison, metric: Metric) -> pd.DataFrame:
    readings = [reading for row in comparison.readings for reading in row]
    width, n, top1 = len(comparison.testsets), comparison.n.ravel(), comparison.top1.ravel()
    correct, effective = _correct(comparison, metric).ravel(), comparison.effective_n.ravel()
    is_counted = (metric in COUNTED) & (effective == n) & np.isfinite(correct)
    low, high = clopper_pearson(np.where(is_counted, correct, top1 / 100 * effective), effective)
    return pd.DataFrame(
        {
            "ood": comparison.ood,
            "model": np.repeat(comparison.models, width),
            "testset": comparison.testsets * len(comparison.models),
            "n_classes": [float(reading.n_classes or np.nan) for reading in readings],
            "n": n,
            "correct": correct,
            "top1": top1,
            "group": np.repeat(comparison.groups, width),
            "in_baseline": np.repeat(comparison.in_baseline, width),
            "top1_low": low,
            "top1_high": high,
            "scaled": comparison.scaled.ravel(),
            "source": [reading.source for reading in readings],
            "classes": [reading.classes for reading in readings],
            "family": np.repeat(comparison.families, width),
            "order": np.repeat(comparison.orders, width),
            "metric": metric,
            "testset_digest": [reading.digest for reading in readings],
        }
    )


def _correct(comparison: Comparison, metric: Metric) -> Floats:
    """How many of the `n` images were right. NaN where neither the metric nor a shard tells."""
    correct = np.round(comparison.top1 * comparison.n / 100) * (1 if metric in COUNTED else np.nan)
    for column, testset in enumerate(comparison.testsets):
        if scored := comparison.scored.get(testset):
            counts = scored.correct * (1 if scored.n == scored.n_photos else np.nan)
            by_model = dict(zip(scored.models, counts, strict=True))
            pairs = zip(comparison.models, correct[:, column], strict=True)
            correct[:, column] = [by_model.get(model, count) for model, count in pairs]
    return correct


def robustness_rows(
    comparison: Comparison, fit: Fit, columns: Sequence[int], bootstrap: Bootstrap
) -> pd.DataFrame:
    x, y = comparison.scaled[:, columns], comparison.scaled[:, -1]
    accuracy, fitted = comparison.top1[:, -1], comparison.in_baseline
    predicted = fit.scale.inverse(fit.predict_scaled(x))
    low, high = bootstrap.rho_interval(columns)
    p, held, reasons = verdicts.of_models(fit, x, y, fitted, comparison.models)
    return pd.DataFrame(
        {
            "ood": comparison.ood,
            "id": fit.name,
            "model": comparison.models,
            "group": comparison.groups,
            "in_baseline": fitted,
            "accuracy": accuracy,
            "predicted": predicted,
            "rho": accuracy - predicted,
            "rho_low": low,
            "rho_high": high,
            "p_value": p,
            "verdict": held,
            "extrapolated": verdicts.extrapolated(fit, x, fitted),
            "id_classes": [
                max((row[column].classes for column in columns), key=get_args(ClassMatch).index)
                for row in comparison.readings
            ],
            "family": comparison.families,
            "order": comparison.orders,
            "reason": reasons,
        }
    )


def quality_rows(
    comparison: Comparison, fit: Fit, columns: Sequence[int]
) -> tuple[dict[str, object], list[dict[str, object]]]:
    """The fit's row of `fits`, and its rows of the table `group_out`."""
    fitted, id_sets = comparison.in_baseline, comparison.testsets[:-1]
    x, y = comparison.scaled[fitted][:, columns], comparison.scaled[fitted, -1]
    accuracy, groups = comparison.top1[fitted, -1], comparison.groups[fitted]
    group_errors = np.abs(accuracy - verdicts.predicted_without_group(fit, x, y, groups))
    weights = dict(zip(fit.id, fit.weights, strict=True))
    intercept_ends, *weight_ends = fit.coefficient_intervals()
    ends = dict(zip(fit.id, weight_ends, strict=True))
    key: dict[str, object] = {"ood": comparison.ood, "id": fit.name}
    row = key | {
        "n_models": fit.n_models,
        "intercept": fit.intercept,
        **{f"w_{name}": weights.get(name, np.nan) for name in id_sets},
        "r2": verdicts.r_squared(fit, x, y),
        "mae": np.abs(accuracy - fit.scale.inverse(fit.predict_scaled(x))).mean(),
        "loo_mae": np.abs(accuracy - verdicts.predicted_without_self(fit, x, y)).mean(),
        "logo_mae": group_errors.mean(),
        "scale": fit.scale.name,
        "intercept_low": intercept_ends[0],
        "intercept_high": intercept_ends[1],
    }
    for name in id_sets:
        row[f"w_{name}_low"], row[f"w_{name}_high"] = ends.get(name, (np.nan, np.nan))
    row["sigma"] = fit.sigma
    by_group = {group: group_errors[groups == group] for group in np.unique(groups).tolist()}
    return row, [
        key | {"group": group, "n_models": len(errors), "mae": errors.mean()}
        for group, errors in by_group.items()
    ]
