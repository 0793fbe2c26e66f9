"""A study's report: one HTML page, and the figures and tables for a paper."""

from pathlib import Path

from effrob.analysis.results import StudyResult
from effrob.report.figures import render
from effrob.report.gallery import charts, file_stem
from effrob.report.latex_table import as_latex
from effrob.report.methods import methods
from effrob.report.paper_tables import paper_tables
from effrob.report.renaming import displayed
from effrob.report.study_page import write_study_page
from effrob.report.table import as_markdown
from effrob.report.views import comparisons
from effrob.spec.files import atomic
from effrob.spec.provenance import StudyProvenance


def write_report(
    result: StudyResult,
    out: Path,
    provenance: StudyProvenance | None = None,
    index: Path | None = None,
) -> None:
    """Write report.html, figures/*.{pdf,png} and tables/*.{tex,md,bib} into `out`.

    The page offers the study's CSV files too, so write those first. It links to `index`, the
    page that lists a project's studies.
    """
    shown, provenance = displayed(result), provenance or StudyProvenance()
    views, tables, text = comparisons(result), paper_tables(shown), methods(shown, provenance)
    files = {
        "tables/methods.tex": text.as_latex().encode(),
        "tables/references.bib": text.as_bibtex().encode(),
    }
    for name, table in tables.items():
        files[f"tables/{name}.tex"] = as_latex(table).encode()
        files[f"tables/{name}.md"] = as_markdown(table).encode()
    figures = {
        file_stem(kind, view): chart for view in views for kind, chart in charts(view).items()
    }
    for stem, chart in figures.items():
        files |= {f"{stem}.{suffix}": content for suffix, content in render(chart).items()}
    for name, content in files.items():
        with atomic(out / name) as scratch:
            scratch.write_bytes(content)
    write_study_page(result, views, tables, text, provenance, out, list(files), index)
