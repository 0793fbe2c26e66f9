"""A result under its display names, so that the code that words it need not know of them."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from effrob.analysis.results import StudyResult


def displayed(result: StudyResult) -> StudyResult:
    """The renamed result. Warnings and notes keep the config's names, which they refer to."""
    display, spec = result.display, result.spec
    models, groups, testsets = display.model_names, display.group_names, display.testset_names
    if not (models or groups or testsets):
        return result

    def testset(name: str) -> str:
        return testsets.get(name, name)

    def group(name: str) -> str:
        return groups.get(name, name)

    fits = {"+".join(ids): "+".join(map(testset, ids)) for ids in spec.id_choices()}
    by_column = {
        **dict.fromkeys(["model", "family"], models),
        **dict.fromkeys(["group", "against"], groups),
        **dict.fromkeys(["ood", "testset", "other_set", "suite"], testsets),
        "id": fits,
    }
    weights = {
        f"w_{name}{end}": f"w_{testset(name)}{end}"
        for name in spec.id
        for end in ("", "_low", "_high")
    }

    def renamed(frame: pd.DataFrame) -> pd.DataFrame:
        columns = {
            column: _replaced(frame[column], names)
            for column, names in by_column.items()
            if names and column in frame
        }
        return frame.assign(**columns).rename(columns=weights)

    floors = {testset(name): floor for name, floor in spec.floors().items()}
    return replace(
        result,
        spec=spec.model_copy(
            update={
                "id": [*map(testset, spec.id)],
                "ood": [*map(testset, spec.ood)],
                "baseline": [*map(group, spec.baseline)],
                "contrasts": [tuple(map(group, pair)) for pair in spec.contrasts],
                "primary": spec.primary and tuple(map(group, spec.primary)),
                "min_accuracy": floors,
                "id_columns": {testset(ood): titles for ood, titles in spec.id_columns.items()},
            }
        ),
        accuracy=renamed(result.accuracy),
        fits=renamed(result.fits),
        robustness=renamed(result.robustness),
        contrasts=renamed(result.contrasts),
        corruptions=renamed(result.corruptions),
        restricted={testset(k): tuple(map(testset, v)) for k, v in result.restricted.items()},
        unsliced=tuple(map(testset, result.unsliced)),
        tables={name: renamed(table) for name, table in result.tables.items()},
        baselines={
            (testset(ood), fits[name]): replace(fit, id=tuple(map(testset, fit.id)))
            for (ood, name), fit in result.baselines.items()
        },
        group_lines={
            (testset(ood), testset(name), group(own)): fit
            for (ood, name, own), fit in result.group_lines.items()
        },
    )


def _replaced(column: "pd.Series[str]", names: Mapping[str, str]) -> "pd.Series[str]":
    return column.map({name: names.get(name, name) for name in column.unique()})
