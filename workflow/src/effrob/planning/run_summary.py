"""A run's last words: the answer, or what stands in its way."""

from effrob.planning.output_manifest import is_published, removed_studies
from effrob.planning.status import failures
from effrob.spec import paths
from effrob.spec.plan import Edition, Plan
from effrob.store.receipts import read_receipt

MOST_FAILURES_SHOWN = 20
MOST_WARNINGS_SHOWN = 3


def closing_words(plan: Plan, *, succeeded: bool) -> str:
    if not succeeded:
        return _what_failed(plan)
    tables, *studies = plan.editions
    lines = []
    if _is_up_to_date(plan, tables):
        warnings = (paths.RESULTS / "warnings.txt").read_text("utf-8").splitlines()
        lines += warnings[:MOST_WARNINGS_SHOWN]
        if more := warnings[MOST_WARNINGS_SHOWN:]:
            lines.append(f"{len(more):,} more in {paths.RESULTS}/warnings.txt")
        for folder in removed_studies(plan):
            lines.append(f"warning: {folder} is outdated: the config no longer has that study.")
        lines.append(
            f"Pairs evaluated: {len(plan.pairs):,}. Accuracies: {paths.RESULTS}/accuracy.csv"
        )
        if not studies:
            lines.append(f"Report: {(paths.RESULTS / 'index.html').absolute()}")
    for study in studies:
        if _is_up_to_date(plan, study):
            lines += ["", (study.folder / "summary.txt").read_text("utf-8")]
            lines.append(f"Report: {(study.folder / 'report.html').absolute()}")
    return "\n".join(lines)


def _is_up_to_date(plan: Plan, edition: Edition) -> bool:
    """A run for other targets can leave an edition as planning found it."""
    receipt = read_receipt(edition)
    is_new = receipt is not None and receipt.run == plan.run
    return is_published(edition) and (edition.is_current or is_new)


def _what_failed(plan: Plan) -> str:
    failed = [failure for failure in failures(plan, active=()) if failure.run == plan.run]
    if not failed:
        return ""
    return "\n".join(
        [
            f"\nerror: {len(failed):,} failed, so the tables and reports are not up to date.",
            *map(str, failed[:MOST_FAILURES_SHOWN]),
            "Mend the cause and run again. `effrob status` lists every pair;",
            "`effrob partial` reports on those that are done.",
        ]
    )
