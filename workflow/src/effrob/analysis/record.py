"""A whole result in one file beside its tables, for opening a finished study again."""

import base64
import io
import math
from pathlib import Path

import pandas as pd

from effrob.analysis.results import CORRUPTIONS, StudyResult
from effrob.analysis.saved import Coefficients
from effrob.analysis.scales import SCALES
from effrob.analysis.summaries import group_lines
from effrob.spec.display import DisplaySpec
from effrob.spec.errors import EffrobError
from effrob.spec.files import read_record, write_record
from effrob.spec.studies import StudySpec

FILE_NAME = "result.record"
VERSION = 1
_FRAMES = ("accuracy", "fits", "robustness", "contrasts", "corruptions")


def write_result(result: StudyResult, path: Path) -> None:
    write_record(
        path,
        {
            "version": VERSION,
            "name": result.name,
            "spec": result.spec.model_dump(mode="json", exclude={"fit"}),
            "fit": result.spec.fit,
            "display": result.display,
            "frames": {name: _packed(getattr(result, name)) for name in _FRAMES},
            "tables": {name: _packed(table) for name, table in result.tables.items()},
            "baselines": [
                [ood, fit.id, fit.n_models, Coefficients.of(fit)]
                for (ood, _), fit in result.baselines.items()
            ],
            "classes": result.classes,
            "restricted": result.restricted,
            "warnings": result.warnings,
            "notes": result.notes,
            "left_out": result.left_out,
            "thumbnails": result.thumbnails,
            "unsliced": result.unsliced,
        },
    )


def read_result(folder: Path) -> StudyResult:
    path, remedy = folder / FILE_NAME, ("Run the study again. No model has to be evaluated again.")
    if (record := read_record(path)) is None:
        state = "is damaged" if path.exists() else "is missing, as in a study by an older effrob"
        raise EffrobError(f"{path} {state}. {remedy}")
    if record["version"] != VERSION:
        raise EffrobError(f"{path} was written by another version of effrob. {remedy}")
    # A finished study has a saved fit's baseline too, which no config may, even outside `groups`.
    apart = {"fit": record["fit"] and Path(record["fit"]), "groups": record["spec"].pop("groups")}
    spec = StudySpec.model_validate(record["spec"]).model_copy(update=apart)
    scale = SCALES[spec.scale or "logit"]
    frames = {name: _unpacked(text) for name, text in record["frames"].items()}
    # Release 0.2.0 had neither column.
    newer = {"adjusted_difference": math.nan, "primary": False}
    missing = {name: value for name, value in newer.items() if name not in frames["contrasts"]}
    return StudyResult(
        name=record["name"],
        spec=spec,
        scale=scale,
        accuracy=frames["accuracy"],
        fits=frames["fits"],
        robustness=frames["robustness"],
        contrasts=frames["contrasts"].assign(**missing),
        corruptions=frames.get("corruptions", pd.DataFrame(columns=CORRUPTIONS)),
        baselines={
            (ood, "+".join(ids)): Coefficients.model_validate(stored).fit(ids, scale, n_models)
            for ood, ids, n_models, stored in record["baselines"]
        },
        group_lines=group_lines(spec, scale, frames["accuracy"]),
        tables={name: _unpacked(text) for name, text in record["tables"].items()},
        classes={ood: tuple(names) for ood, names in record["classes"].items()},
        restricted={ood: tuple(names) for ood, names in record["restricted"].items()},
        warnings=tuple(record["warnings"]),
        notes=tuple(record["notes"]),
        left_out=tuple(map(tuple, record["left_out"])),
        display=DisplaySpec.model_validate(record["display"]),
        thumbnails=record.get("thumbnails", {}),
        unsliced=tuple(record.get("unsliced", ())),
    )


def _packed(frame: pd.DataFrame) -> str:
    """Parquet keeps the digits and types that the CSV files round and lose."""
    return base64.b64encode(frame.to_parquet(index=False, compression="zstd")).decode()


def _unpacked(text: str) -> pd.DataFrame:
    return pd.read_parquet(io.BytesIO(base64.b64decode(text)))
