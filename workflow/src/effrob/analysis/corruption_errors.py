"""Error by corruption, and its ratio to AlexNet's: CE and mCE."""

import pandas as pd

from effrob.spec.corruptions import ALEXNET_ERRORS, SEVERITIES

MEAN = "(mean)"


def corruption_errors(accuracies: pd.DataFrame, *, is_imagenet_c: bool) -> pd.DataFrame:
    """`model, corruption, error, ce` from `model, corruption, severity, accuracy`, in percent.

    Each model has a row for each corruption, then one for their mean, whose `ce` is mCE.
    CE needs ImageNet-C's own files at all five severities, and mCE all 15 corruptions.
    Otherwise the cell is empty, and so is an error that lacks one of its accuracies.
    """
    wide = accuracies.pivot(index="model", columns=["corruption", "severity"], values="accuracy")
    wide = 100 - wide.loc[accuracies["model"].unique()]
    names = list(accuracies["corruption"].unique())
    errors = pd.DataFrame({name: wide[name].mean(axis=1, skipna=False) for name in names})
    whole = [name for name in names if is_imagenet_c and set(wide[name]) == set(SEVERITIES)]
    ratios = 100 * errors[whole].reindex(columns=list(ALEXNET_ERRORS)) / pd.Series(ALEXNET_ERRORS)
    ratios[MEAN] = ratios.mean(axis=1, skipna=False)
    errors[MEAN] = errors.mean(axis=1, skipna=False)
    rows = pd.MultiIndex.from_product([errors.index, errors.columns], names=["model", "corruption"])
    ratios = ratios.reindex(columns=errors.columns)
    columns = {"error": errors.to_numpy().ravel(), "ce": ratios.to_numpy().ravel()}
    return pd.DataFrame(columns, index=rows).reset_index()
