"""results/index.html: links to the studies, and the accuracy grid."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

import pandas as pd

from effrob.report.grid import Cell, Grid, number_cell
from effrob.report.markup import write_page
from effrob.report.table import Column
from effrob.report.wording import counted, interval


def write_index(
    out: Path, accuracy: pd.DataFrame, studies: Mapping[str, Path], notes: Sequence[str] = ()
) -> None:
    """Write `out`/index.html. `studies` maps a name to its report, relative to `out`."""
    write_page(
        "index.html",
        out / "index.html",
        studies={name: quote(path.as_posix()) for name, path in studies.items()},
        notes=notes,
        grid=None if accuracy.empty else _accuracy_grid(accuracy),
    )


def _accuracy_grid(accuracy: pd.DataFrame) -> Grid:
    sizes = accuracy.groupby("testset", sort=False)["n"].max()
    cells = {
        (row["model"], row["testset"]): number_cell(
            row["top1"], interval(row["top1_low"], row["top1_high"])
        )
        for row in accuracy.to_dict("records")
    }
    absent = number_cell(float("nan"))
    models = accuracy.drop_duplicates("model")
    rows: list[list[Cell]] = [
        [(str(model),), (str(group),), *(cells.get((model, name), absent) for name in sizes.index)]
        for model, group in zip(models["model"], models["group"].fillna(""), strict=True)
    ]
    testsets = [Column(f"{name} ({counted(int(n), 'image')})") for name, n in sizes.items()]
    return Grid([Column("Model", "name"), Column("Group", "text"), *testsets], rows)
