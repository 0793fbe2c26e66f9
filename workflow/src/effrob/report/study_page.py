"""report.html: what goes into it, and what a large study leaves to the files beside it."""

import base64
import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from effrob.analysis.results import StudyResult
from effrob.report import origins
from effrob.report.answer import find_answer
from effrob.report.axes import scale_table
from effrob.report.chart import Chart
from effrob.report.gallery import FIGURES, OF_ALL_SETS, charts, file_stem
from effrob.report.image_findings import images_html
from effrob.report.markup import as_json, packed, write_page
from effrob.report.methods import Methods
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


@dataclass(frozen=True)
class Picture:
    """A figure's PNG file, as the page shows it when scripts are off."""

    kind: str
    ood: str
    title: str
    caption: str
    is_wide: bool


def write_study_page(
    result: StudyResult,
    views: list[Comparison],
    tables: dict[str, Table],
    methods: Methods,
    provenance: StudyProvenance,
    out: Path,
    written: list[str],
    index: Path | None,
) -> None:
    """`written` names the figures and tables in `out`, which the page offers to download."""
    shown = displayed(result)
    most = min(MAX_MODELS, MAX_SCORES // sum(len(view.scores) for view in views))
    sets, pictures = [], dict[str, Picture]()
    for view in views:
        sample = view.sampled(most)
        drawn = charts(sample)
        content = packed(as_json({"charts": drawn, "grid": models_grid(sample)}).encode())
        stems = {kind: file_stem(kind, view) for kind in drawn}
        sets.append({"key": view.key, "name": view.ood, "files": stems, "content": content})
        for kind, chart in drawn.items():
            is_wide = isinstance(chart, Chart) and len(chart.panels) > 1
            picture = Picture(kind, view.ood, chart.title, chart.caption, is_wide)
            pictures.setdefault(f"{stems[kind]}.png", picture)
    kinds = [kind for kind in FIGURES if any(each.kind == kind for each in pictures.values())]
    main = next(kind for kind in kinds if kind not in OF_ALL_SETS)
    sheets = [*SHEETS, *(f"tables/{name}.csv" for name in result.tables)]
    files = [name for name in (*sheets, *written) if (out / name).is_file()]
    first = {name for name, picture in pictures.items() if picture.ood == views[0].ood}
    downloads = _downloads(out, files, first)
    write_page(
        "study.html",
        out / "report.html",
        result=shown,
        views=views,
        models=result.robustness.groupby("model")["in_baseline"].any(),
        answer=find_answer(shown),
        warnings=origins.warnings(result, provenance),
        sections={kind: "answer" if kind == main else FIGURES[kind][1] for kind in kinds},
        of_all_sets=OF_ALL_SETS,
        pictures=pictures,
        group_searches=_group_searches(views[0]),
        index=index and Path(os.path.relpath(index, out)).as_posix(),
        tables=tables,
        counts=origins.counts_table(views),
        classes={
            ood: origins.class_names(keys, provenance) for ood, keys in result.classes.items()
        },
        testsets=provenance.testsets,
        settings=origins.settings(provenance),
        prompts=origins.prompt_sets(provenance),
        methods=methods,
        images=images_html(shown),
        most_models=most,
        most_listed=MAX_LISTED,
        sheets=SHEETS,
        files=files,
        downloads=downloads,
        packed_files={name: text for name, text in downloads.items() if name not in pictures},
        data={
            "sets": sets,
            "aliases": _aliases(views[0]),
            "scale": scale_table(result.scale).round(8).tolist(),
            "weights": origins.weights_grid(provenance),
        },
    )


def _group_searches(view: Comparison) -> list[str]:
    """For each group, the search that lists it alone."""
    groups = dict.fromkeys(group for group, _ in view.styles)
    return [f"group:{name}" if len(name.split()) == 1 else f'group:"{name}"' for name in groups]


def _aliases(view: Comparison) -> list[tuple[str, str]]:
    """Other names by which a link may hide a group: the config's, and the legend's whole text."""
    groups = {style.group for style in view.styles.values()}
    labels = {style.label: style.group for style in view.styles.values()}
    return [pair for pair in (view.display.group_names | labels).items() if pair[0] not in groups]


def _downloads(out: Path, files: list[str], first: Collection[str]) -> dict[str, str]:
    """As many as there is room for, in base 64: the `first`, and then the smallest."""
    found, room = {}, MAX_DOWNLOAD_BYTES
    sizes = {name: (out / name).stat().st_size for name in files}
    for name in sorted(files, key=lambda name: (name not in first, sizes[name], name)):
        # No table packs to under a tenth, and no figure to under a half.
        if sizes[name] / (2 if name.startswith("figures/") else 10) > room:
            continue
        content = (out / name).read_bytes()
        text = base64.b64encode(content).decode() if name.endswith(".png") else packed(content)
        if len(text) <= room:
            found[name] = text
            room -= len(text)
    return found
