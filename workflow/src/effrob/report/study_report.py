"""A study's report: one HTML page, and the figures and tables for a paper."""

import base64
import re
from pathlib import Path

from markupsafe import Markup
from plotly.offline import get_plotlyjs

from effrob.analysis.results import StudyResult
from effrob.report import origins
from effrob.report.accuracy_charts import edge_on_chart, lines_chart, plane_scene
from effrob.report.answer import find_answer
from effrob.report.chart import Chart, Scene
from effrob.report.figures import render
from effrob.report.markup import write_page
from effrob.report.methods import methods_paragraph, references
from effrob.report.models_grid import models_grid
from effrob.report.paper_tables import paper_tables
from effrob.report.rho_charts import errors_chart, groups_chart, models_chart
from effrob.report.table import as_latex, as_markdown
from effrob.report.views import Comparison, comparisons
from effrob.spec.files import atomic, digest, write_text
from effrob.spec.provenance import StudyProvenance

LEDGER = ".report-files"
"""Lists what the last run wrote, so that the next can remove what is stale and nothing else."""
LEDGER_HEADER = "# effrob report files, format 1"
_OUR_FILE = re.compile(r"figures/[\w.-]+\.(pdf|png)|tables/\w+\.(tex|md)")


def write_report(result: StudyResult, out: Path, provenance: StudyProvenance | None = None) -> None:
    """Write report.html, figures/*.{pdf,png} and tables/*.{tex,md} into `out`."""
    provenance = provenance or StudyProvenance()
    views, tables = comparisons(result), paper_tables(result)
    files: dict[str, bytes] = {}
    for name, table in tables.items():
        files[f"tables/{name}.tex"] = as_latex(table).encode()
        files[f"tables/{name}.md"] = as_markdown(table).encode()
    shown = []
    for view in views:
        charts, still = _charts(view), None
        for kind, chart in charts.items():
            for suffix, content in render(chart).items():
                files[f"figures/{kind}-{_file_name(view.ood)}.{suffix}"] = content
                if (kind, suffix) == ("plane", "png"):
                    still = base64.b64encode(content).decode()
        shown.append({"ood": view.ood, "charts": charts, "still": still, "grid": models_grid(view)})
    _replace_files(out, files)
    write_page(
        "study.html",
        out / "report.html",
        result=result,
        models=result.robustness.groupby("model")["in_baseline"].any(),
        answer=find_answer(result),
        warnings=origins.warnings(result, provenance),
        tables=tables,
        counts=origins.counts_table(views),
        classes={
            ood: origins.class_names(keys, provenance) for ood, keys in result.classes.items()
        },
        testsets=provenance.testsets,
        settings=origins.settings(provenance),
        prompts=origins.prompt_sets(provenance),
        methods=methods_paragraph(result),
        references=references(provenance),
        data={"comparisons": shown, "weights": origins.weights_grid(provenance)},
        plotly=Markup(get_plotlyjs()),
    )


def _charts(view: Comparison) -> dict[str, Chart | Scene]:
    charts: dict[str, Chart | Scene] = {
        "lines": lines_chart(view),
        "errors": errors_chart(view),
        "groups": groups_chart(view),
        "models": models_chart(view),
    }
    if view.has_plane:
        charts["edge-on"] = edge_on_chart(view)
    if len(view.id) == 2:
        charts["plane"] = plane_scene(view)
    return charts


def _file_name(name: str) -> str:
    """The name itself if any file system takes it, or else its plain part and a digest."""
    plain = re.sub(r"[^A-Za-z0-9_.-]+", "-", name)[:60].strip("-.")
    return name if plain == name else f"{plain}-{digest(name)[:8]}".lstrip("-")


def _replace_files(out: Path, files: dict[str, bytes]) -> None:
    ledger = out / LEDGER
    earlier = ledger.read_text("utf-8", errors="replace").split() if ledger.exists() else []
    stale = set(filter(_OUR_FILE.fullmatch, earlier)) - set(files)
    # Stale files go first: where letter case is ignored, one may be the same file as a new one.
    for name in stale:
        (out / name).unlink(missing_ok=True)
    write_text(ledger, "\n".join([LEDGER_HEADER, *sorted(files), ""]))
    for name, content in files.items():
        with atomic(out / name) as scratch:
            scratch.write_bytes(content)
