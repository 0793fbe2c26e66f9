"""A study's report: one HTML page, and the figures and tables for a paper."""

from pathlib import Path

from effrob.analysis.results import StudyResult
from effrob.report.figures import render
from effrob.report.gallery import charts
from effrob.report.paper_tables import paper_tables
from effrob.report.renaming import displayed
from effrob.report.study_page import write_study_page
from effrob.report.table import as_latex, as_markdown
from effrob.report.views import comparisons
from effrob.spec.files import atomic
from effrob.spec.provenance import StudyProvenance


def write_report(result: StudyResult, out: Path, provenance: StudyProvenance | None = None) -> None:
    """Write report.html, figures/*.{pdf,png} and tables/*.{tex,md} into `out`.

    The page offers the study's CSV files too, so write those first.
    """
    views, tables = comparisons(result), paper_tables(displayed(result))
    files: dict[str, bytes] = {}
    for name, table in tables.items():
        files[f"tables/{name}.tex"] = as_latex(table).encode()
        files[f"tables/{name}.md"] = as_markdown(table).encode()
    for view in views:
        for kind, chart in charts(view).items():
            for suffix, content in render(chart).items():
                files[f"figures/{kind}-{view.file_name}.{suffix}"] = content
    for name, content in files.items():
        with atomic(out / name) as scratch:
            scratch.write_bytes(content)
    write_study_page(result, views, tables, provenance or StudyProvenance(), out, list(files))
