"""effrob for notebooks: a study's statistics from a table of accuracies. Needs no torch.

>>> result = fit(frame, id=["imagenet", "laion"], ood="sketch", baseline=["imagenet", "laion"])
>>> result.robustness
>>> write(result, "out")
"""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
from pydantic import ValidationError

from effrob.analysis.output import write_tables
from effrob.analysis.per_image import read_per_image
from effrob.analysis.results import StudyResult
from effrob.analysis.saved import read_fit, write_fit
from effrob.analysis.study import analyse_study
from effrob.spec.errors import EffrobError
from effrob.spec.studies import ScaleName, StudySpec, Unit

__all__ = ["EffrobError", "StudyResult", "fit", "predictions", "save_fit", "write"]

File = str | os.PathLike[str]
Names = str | Sequence[str]


def fit(
    table: pd.DataFrame | File | Sequence[File],
    *,
    id: Names = (),
    ood: Names = (),
    baseline: Names = (),
    saved: File | None = None,
    scale: ScaleName | None = None,
    min_accuracy: float | Mapping[str, float] = 0,
    groups: Names | None = None,
    group_rules: Sequence[tuple[str, Names]] = (),
    columns: Mapping[str, str] | None = None,
    id_columns: Mapping[str, Mapping[str, str]] | None = None,
    sizes: Mapping[str, int] | None = None,
    unit: Unit | None = None,
    resamples: int = 1000,
    seed: int = 0,
    name: str = "study",
) -> StudyResult:
    """Fit the baselines and score every model of a DataFrame, a file or several files.

    With `saved`, the path of a fit.json, score against that in place of fitting `baseline`; `id`
    and `ood` then default to the saved ones. `group_rules` are pairs of a group and its name
    patterns. The other arguments are the keys of a study and of its tables. Bad input raises
    `EffrobError`.
    """
    frame = None
    paths: Sequence[File]
    if isinstance(table, pd.DataFrame):
        frame, paths = table, ["DataFrame"]
    else:
        paths = [table] if isinstance(table, str | os.PathLike) else table
    if saved is not None:
        stored = read_fit(Path(saved))
        id, ood = id or stored.id, ood or list(stored.comparisons)
    options = {"columns": columns or {}, "sizes": sizes or {}, "unit": unit}
    settings = {
        "id": id,
        "ood": ood,
        "baseline": baseline,
        "fit": saved,
        "scale": scale,
        "min_accuracy": min_accuracy,
        "groups": groups,
        "group_rules": [{"group": group, "match": match} for group, match in group_rules],
        "tables": [{"path": path, **options} for path in paths],
        "id_columns": id_columns or {},
        "resamples": resamples,
        "seed": seed,
    }
    try:
        spec = StudySpec.model_validate(settings)
    except ValidationError as error:
        raise EffrobError(_first_complaint(error)) from None
    return analyse_study(name, spec, {}, {}, frame=frame)


def save_fit(result: StudyResult, path: File) -> None:
    """Write the result's baselines, for `fit(..., saved=path)`."""
    write_fit(result, Path(path))


def write(result: StudyResult, out: File) -> Path:
    """Write the tables, the saved fit and the report into a folder. Returns the report's path."""
    from effrob.report.study_report import write_report  # matplotlib and Plotly are slow to import

    write_tables(result, Path(out))
    write_report(result, Path(out), provenance=None)
    return Path(out) / "report.html"


def predictions(model: str, testset: str, results: File = "results") -> pd.DataFrame:
    """A row per image of one pair of a finished run, on the test set's declared classes.

    The columns are `id`, `label`, `label_name`, `prediction`, `prediction_name`, `correct` and
    `rank`, the label's place among the model's scores from 1, where that is known.
    """
    return read_per_image(model, testset, Path(results))


def _first_complaint(error: ValidationError) -> str:
    first = error.errors()[0]
    message = first["msg"].removeprefix("Value error, ")
    keys = [key for key in first["loc"] if isinstance(key, str) and key != "tables"]
    return f"{keys[0]}: {message}, not {first['input']!r}." if keys else message
