"""A study's files, but for the report."""

from pathlib import Path

import pandas as pd

from effrob.analysis import record
from effrob.analysis.results import StudyResult
from effrob.analysis.saved import write_fit
from effrob.spec.files import write_text
from effrob.spec.sheets import write_csv


def fit_table(result: StudyResult) -> pd.DataFrame:
    """Each fit's quality on each OOD set, and then on their average."""
    parts = [result.tables["fit_quality"], result.tables["fit_average"]]
    return pd.concat(parts, ignore_index=True)


def write_tables(result: StudyResult, out: Path) -> None:
    sheets = {
        out / "accuracy.csv": result.accuracy,
        out / "fits.csv": result.fits,
        out / "robustness.csv": result.robustness,
        out / "contrasts.csv": result.contrasts,
        out / "left_out.csv": pd.DataFrame(result.left_out, columns=["ood", "model", "reason"]),
        **{out / "tables" / f"{name}.csv": table for name, table in result.tables.items()},
        out / "tables" / "fit_quality.csv": fit_table(result),
    }
    for path, frame in sheets.items():
        write_csv(frame, path)
    write_fit(result, out / "fit.json")
    record.write_result(result, out / record.FILE_NAME)
    lines = [f"warning: {line}\n" for line in result.warnings]
    write_text(out / "warnings.txt", "".join(lines + [f"note: {line}\n" for line in result.notes]))
