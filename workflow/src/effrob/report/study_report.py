"""A study's report: one HTML page, and the figures and tables for a paper."""

import re
from pathlib import Path

from effrob.analysis.results import StudyResult
from effrob.report.figures import render
from effrob.report.gallery import charts
from effrob.report.paper_tables import paper_tables
from effrob.report.renaming import displayed
from effrob.report.study_page import write_study_page
from effrob.report.table import as_latex, as_markdown
from effrob.report.views import comparisons
from effrob.spec.files import atomic, write_text
from effrob.spec.provenance import StudyProvenance

LEDGER = ".report-files"
"""Lists what the last run wrote, so that the next can remove what is stale and nothing else."""
LEDGER_HEADER = "# effrob report files, format 1"
_OUR_FILE = re.compile(r"figures/[\w.-]+\.(pdf|png)|tables/\w+\.(tex|md)")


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
    _replace_files(out, files)
    write_study_page(result, views, tables, provenance or StudyProvenance(), out, list(files))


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
