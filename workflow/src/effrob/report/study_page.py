"""report.html: what goes into it, and what a large study leaves to the files beside it."""

from pathlib import Path

from effrob.analysis.results import StudyResult
from effrob.report import origins
from effrob.report.answer import find_answer
from effrob.report.axes import scale_table
from effrob.report.gallery import FIGURES, charts
from effrob.report.markup import as_json, packed, write_page
from effrob.report.methods import methods_paragraph, references
from effrob.report.models_grid import models_grid
from effrob.report.renaming import displayed
from effrob.report.table import Table
from effrob.report.views import Comparison
from effrob.spec.provenance import StudyProvenance

MAX_SCORES = 360_000
"""Models times OOD sets times fits. Each takes about 70 bytes."""
MAX_MODELS = 10_000
"""On one OOD set. More would make the page slow to answer."""
MAX_DOWNLOAD_BYTES = 8_000_000
MAX_LISTED = 500
"""Rows of a table, or entries of a list, that the page has as plain HTML."""
SHEETS = {
    "contrasts.csv": "Each gap between groups, under each fit",
    "robustness.csv": "Each model's ρ and verdict, under each fit",
    "accuracy.csv": "Each model's accuracies",
    "fits.csv": "Each fit's coefficients and errors",
    "left_out.csv": "Models left out, and why",
}


def write_study_page(
    result: StudyResult,
    views: list[Comparison],
    tables: dict[str, Table],
    provenance: StudyProvenance,
    out: Path,
    written: list[str],
) -> None:
    """`written` names the figures and tables in `out`, which the page offers to download."""
    shown = displayed(result)
    most = min(MAX_MODELS, MAX_SCORES // sum(len(view.scores) for view in views))
    sets, kinds = [], set[str]()
    for view in views:
        sample = view.sampled(most)
        content = {"charts": (drawn := charts(sample)), "grid": models_grid(sample)}
        kinds |= drawn.keys()
        names = {"key": view.key, "name": view.ood, "file": view.file_name}
        sets.append(names | {"content": packed(as_json(content).encode())})
    main, *others = (kind for kind in FIGURES if kind in kinds)
    sheets = [*SHEETS, *(f"tables/{name}.csv" for name in result.tables)]
    files = [name for name in (*sheets, *written) if (out / name).is_file()]
    downloads = _downloads(out, files)
    write_page(
        "study.html",
        out / "report.html",
        result=shown,
        views=views,
        models=result.robustness.groupby("model")["in_baseline"].any(),
        answer=find_answer(shown),
        warnings=origins.warnings(result, provenance),
        main=main,
        sections={kind: FIGURES[kind][1] for kind in others},
        tables=tables,
        counts=origins.counts_table(views),
        classes={
            ood: origins.class_names(keys, provenance) for ood, keys in result.classes.items()
        },
        testsets=provenance.testsets,
        settings=origins.settings(provenance),
        prompts=origins.prompt_sets(provenance),
        methods=methods_paragraph(shown),
        references=references(provenance),
        most_models=most,
        most_listed=MAX_LISTED,
        sheets=SHEETS,
        files=files,
        downloads=downloads,
        data={
            "sets": sets,
            "scale": scale_table(result.scale).round(8).tolist(),
            "weights": origins.weights_grid(provenance),
        },
    )


def _downloads(out: Path, files: list[str]) -> dict[str, str]:
    """As many as there is room for, smallest first."""
    found, room = {}, MAX_DOWNLOAD_BYTES
    for size, name in sorted(((out / name).stat().st_size, name) for name in files):
        # No table packs to under a tenth, and no picture to under a half.
        if size / (2 if name.startswith("figures/") else 10) > room:
            continue
        if len(content := packed((out / name).read_bytes())) <= room:
            found[name] = content
            room -= len(content)
    return found
