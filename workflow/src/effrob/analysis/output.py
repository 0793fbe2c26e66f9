"""A study's files, but for the report."""

from pathlib import Path

import pandas as pd

from effrob.analysis import record
from effrob.analysis.results import StudyResult
from effrob.analysis.saved import write_fit
from effrob.spec.errors import EffrobError
from effrob.spec.files import write_text
from effrob.spec.sheets import write_csv


def write_tables(result: StudyResult, out: Path) -> None:
    sheets = {
        out / "accuracy.csv": result.accuracy,
        out / "fits.csv": result.fits,
        out / "robustness.csv": result.robustness,
        out / "contrasts.csv": result.contrasts,
        out / "left_out.csv": pd.DataFrame(result.left_out, columns=["ood", "model", "reason"]),
        **{out / "tables" / f"{name}.csv": table for name, table in result.tables.items()},
    }
    fit, warnings = out / "fit.json", out / "warnings.txt"
    outputs = {path.resolve() for path in (*sheets, fit, warnings)}
    for path in result.spec.input_files():
        if path.resolve() in outputs:
            raise EffrobError(f"Writing to {out} would overwrite {path}. Choose another folder.")
    for path, frame in sheets.items():
        write_csv(frame, path)
    write_fit(result, fit)
    record.write_result(result, out / record.FILE_NAME)
    lines = [f"warning: {line}\n" for line in result.warnings]
    write_text(warnings, "".join(lines + [f"note: {line}\n" for line in result.notes]))
