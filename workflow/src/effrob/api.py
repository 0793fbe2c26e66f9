"""effrob for notebooks: statistics from a table of accuracies. Only `evaluate` needs torch.

>>> result = fit(frame, id=["imagenet", "laion"], ood="sketch", baseline=["imagenet", "laion"])
>>> result.contrasts
>>> result.figure("lines")
>>> write(result, "out")
"""

import os
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import chdir
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd
from pydantic import ValidationError

from effrob.analysis import results as findings
from effrob.analysis.output import write_tables
from effrob.analysis.per_image import read_per_image
from effrob.analysis.record import read_result
from effrob.analysis.saved import read_fit, write_fit
from effrob.analysis.study import analyse_study
from effrob.report import answer
from effrob.report.image_findings import images_html
from effrob.report.renaming import displayed
from effrob.spec import paths
from effrob.spec.classes import ClassesSetting
from effrob.spec.config import load_config
from effrob.spec.display import DisplaySpec
from effrob.spec.errors import EffrobError, nearest
from effrob.spec.files import require
from effrob.spec.groups import UNGROUPED
from effrob.spec.models import CropMode, Interpolation, ModelSpec
from effrob.spec.resources import Precision
from effrob.spec.studies import DEFAULT_MARGIN, Metric, ScaleName, StudySpec, Unit
from effrob.spec.validation import complaints
from effrob.store.manifest import Manifest, replace_outputs

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = [
    "EffrobError",
    "StudyResult",
    "evaluate",
    "fit",
    "open_study",
    "predictions",
    "save_fit",
    "write",
]

File = str | os.PathLike[str]
Names = str | Sequence[str]


@dataclass(frozen=True, repr=False)
class StudyResult(findings.StudyResult):
    """A study's findings, which show their answer and warnings when displayed.

    `effrob.analysis.results` describes the frames.
    """

    @classmethod
    def _of(cls, result: findings.StudyResult) -> Self:
        return cls(**{field.name: getattr(result, field.name) for field in fields(result)})

    def __repr__(self) -> str:
        return answer.as_text(self)

    def _repr_html_(self) -> str:
        return answer.as_html(self)

    def figure(self, kind: str, ood: str | None = None) -> "Figure":
        """One of the report's figures, to restyle and save. `ood` is by default the first set."""
        from effrob.report.gallery import figure  # matplotlib is slow to import

        return figure(self, kind, ood)

    def images(self) -> str:
        """The report's near-duplicates and the images behind its gaps, as HTML for a notebook."""
        if html := images_html(displayed(self)):
            return _Html(html)
        raise EffrobError(
            "This study has no images to show. They come from a study of the workflow that has "
            "near-duplicates, or evaluated models both in its baseline and held out."
        )


class _Html(str):
    def _repr_html_(self) -> str:
        return str(self)


def fit(
    table: pd.DataFrame | File | Sequence[File],
    *,
    id: Names = (),
    ood: Names = (),
    baseline: Names = (),
    saved: File | None = None,
    contrasts: Sequence[Sequence[str]] = (),
    primary: Names | None = None,
    margin: float = DEFAULT_MARGIN,
    metric: Metric | None = None,
    scale: ScaleName | None = None,
    min_accuracy: float | Mapping[str, float] = 0,
    groups: Names | None = None,
    group_rules: Sequence[tuple[str, Names]] = (),
    family_rules: Sequence[tuple[str, Names]] = (),
    columns: Mapping[str, str] | None = None,
    id_columns: Mapping[str, Mapping[str, str]] | None = None,
    sizes: Mapping[str, int] | None = None,
    suites: Mapping[str, str | Mapping[str, Any]] | None = None,
    unit: Unit | None = None,
    resamples: int = 1000,
    seed: int = 0,
    name: str = "study",
    display: Mapping[str, Any] | None = None,
) -> StudyResult:
    """Fit the baselines and score every model of a DataFrame, a file or several files.

    With `saved`, the path of a fit.json, score against that in place of fitting `baseline`; `id`
    and `ood` then default to the saved ones. `contrasts` are pairs of a group and what it is set
    against, and `primary` is the one pair that was planned, or one held-out group.
    `group_rules` and `family_rules` are pairs of a name and its models' name patterns.
    `display` has the keys of a config's `display`, as in `{"labels": "*clip*", "diagonal": True}`.
    The other arguments are the keys of a study and of its tables. Bad input raises `EffrobError`.
    """
    frame = None
    files: Sequence[File]
    if isinstance(table, pd.DataFrame):
        frame, files = table, ["DataFrame"]
    else:
        files = [table] if isinstance(table, str | os.PathLike) else table
    if saved is not None:
        stored = read_fit(Path(saved))
        id, ood = id or stored.id, ood or list(stored.comparisons)
    options = {"columns": columns or {}, "sizes": sizes or {}, "suites": suites or {}, "unit": unit}
    settings = {
        "id": id,
        "ood": ood,
        "baseline": baseline,
        "fit": saved,
        "contrasts": contrasts,
        "primary": primary,
        "margin": margin,
        "metric": metric,
        "scale": scale,
        "min_accuracy": min_accuracy,
        "groups": groups,
        "group_rules": [{"group": group, "match": match} for group, match in group_rules],
        "family_rules": [{"family": family, "match": match} for family, match in family_rules],
        "tables": [{"path": path, **options} for path in files],
        "id_columns": id_columns or {},
        "resamples": resamples,
        "seed": seed,
    }
    try:
        spec = StudySpec.model_validate(settings)
    except ValidationError as error:
        raise EffrobError(_first_complaint(error)) from None
    shown = _display(display or {})
    result = analyse_study(name, spec, {}, {}, frame=frame)
    models = [*result.robustness["model"].unique(), *(model for _, model, _ in result.left_out)]
    shown.check(models, list(result.robustness["group"].unique()), [*spec.id, *spec.ood])
    return StudyResult._of(replace(result, display=shown))


def evaluate(
    model: object,
    testsets: Names = (),
    *,
    classes: ClassesSetting,
    image_size: int | tuple[int, int],
    mean: float | Sequence[float],
    std: float | Sequence[float],
    crop_pct: float = 0.875,
    crop_mode: CropMode = "center",
    interpolation: Interpolation = "bicubic",
    in_chans: int = 3,
    precision: Precision | None = None,
    batch_size: int | None = None,
    saved: File | None = None,
    name: str = "model",
    group: str = UNGROUPED,
    project: File = ".",
    config: File = paths.CONFIG,
) -> pd.DataFrame:
    """Score a torch module on a project's test sets (by default all), in this process.

    The module takes normalised images and returns a score for each of `classes`. It runs on the
    device that it is on, and is left as it was found. The keywords up to `batch_size` mean what
    they do for a factory in the config.

    With `saved`, the path of a fit.json, each of its comparisons is scored on that comparison's
    classes and in its metric, ready for `fit(frame, saved=saved)`.

    `project` is the working directory during the call, so `config` and a file of `classes` are
    found from there.
    """
    from effrob.jobs.in_process import accuracy_rows  # imports torch

    settings = {"classes": classes, "image_size": image_size, "mean": mean, "std": std}
    settings |= {"crop_pct": crop_pct, "crop_mode": crop_mode, "interpolation": interpolation}
    running = {"precision": precision, "batch_size": batch_size, "args": {"in_chans": in_chans}}
    try:
        spec = ModelSpec.model_validate(settings | running | {"group": group})
    except ValidationError as error:
        raise EffrobError("\n".join(complaints(error, ModelSpec, ""))) from None
    if missing := [key for key, value in settings.items() if value is None]:
        raise EffrobError(
            f"effrob cannot tell a module's preprocessing or classes. Set `{missing[0]}`."
        )
    stored = None if saved is None else read_fit(Path(saved))
    names = [testsets] if isinstance(testsets, str) else list(testsets)
    require(folder := Path(project).expanduser())
    with chdir(folder):
        rows = list(accuracy_rows(model, spec, load_config(Path(config)), names, stored))
    return pd.DataFrame([{"model": name, "group": spec.group} | row for row in rows])


def open_study(name: File, results: File = paths.RESULTS) -> StudyResult:
    """A study that the workflow has finished, or the folder that `effrob fit --out` wrote."""
    study = paths.study_folder(str(name), Path(results).expanduser())
    folder = study if study.is_dir() else Path(name).expanduser()
    if not study.is_dir() and not (folder / "fits.csv").exists():
        known = sorted(path.name for path in study.parent.glob("*/"))
        raise EffrobError(
            f"{study.parent} has no study '{name}'. {nearest(str(name), known)} If the results are "
            "elsewhere, name their folder with `results=`."
        )
    if (mark := folder / paths.OUTDATED_NOTICE).exists():
        raise EffrobError(
            f"The study in {folder} is out of date: see {mark}. Run the workflow again, or delete "
            "that file to open the old numbers."
        )
    return StudyResult._of(read_result(folder))


def save_fit(result: findings.StudyResult, path: File) -> None:
    """Write the result's baselines, for `fit(..., saved=path)`."""
    write_fit(result, Path(path))


def write(result: findings.StudyResult, out: File) -> Path:
    """Write the tables, the saved fit and the report into a folder. Returns the report's path."""
    from effrob.report.study_report import write_report  # matplotlib is slow to import

    with tempfile.TemporaryDirectory() as staged:
        write_tables(result, Path(staged))
        write_report(result, Path(staged), provenance=None)
        replace_outputs(Path(out), Path(staged), Manifest(), result.spec.input_files())
    return Path(out) / "report.html"


def predictions(model: str, testset: str, results: File = "results") -> pd.DataFrame:
    """A row per image of one pair of a finished run, on the test set's declared classes.

    The columns are `id`, `label`, `label_name`, `prediction`, `prediction_name`, `correct` and
    `rank`, the label's place among the model's scores from 1, where that is known.
    """
    return read_per_image(model, testset, Path(results))


def _display(settings: Mapping[str, Any]) -> DisplaySpec:
    try:
        return DisplaySpec.model_validate(settings)
    except ValidationError as error:
        raise EffrobError("\n".join(complaints(error, DisplaySpec, "display"))) from None


def _first_complaint(error: ValidationError) -> str:
    first = error.errors()[0]
    message = first["msg"].removeprefix("Value error, ")
    keys = [key for key in first["loc"] if isinstance(key, str) and key != "tables"]
    given = "" if isinstance(first["input"], dict) else f", not {first['input']!r}"
    return f"{keys[0]}: {message}{given}." if keys else message
