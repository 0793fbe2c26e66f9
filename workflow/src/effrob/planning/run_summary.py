"""What is printed when a run ends: each study's answer, or what failed."""

from effrob.planning.output_manifest import removed_studies
from effrob.planning.status import failures
from effrob.spec import paths
from effrob.spec.plan import Outputs, Plan
from effrob.store.manifest import read_manifest

MOST_FAILURES_SHOWN = 20
MOST_WARNINGS_SHOWN = 3


def run_summary(plan: Plan, *, succeeded: bool) -> str:
    if not succeeded:
        return _what_failed(plan)
    tables, *studies = plan.outputs
    lines = []
    if _is_up_to_date(plan, tables):
        warnings = (paths.RESULTS / "warnings.txt").read_text("utf-8").splitlines()
        lines += warnings[:MOST_WARNINGS_SHOWN]
        if more := warnings[MOST_WARNINGS_SHOWN:]:
            lines.append(f"{len(more):,} more in {paths.RESULTS}/warnings.txt")
        for folder in removed_studies(plan):
            lines.append(f"warning: {folder} is outdated: the config no longer has that study.")
        lines.append(
            f"Accuracies of {len(plan.pairs):,} pairs of a model and a test set: "
            f"{paths.RESULTS}/accuracy.csv"
        )
        if not studies:
            lines.append(f"Report: {(paths.RESULTS / 'index.html').absolute()}")
    for study in studies:
        if _is_up_to_date(plan, study):
            lines += ["", (study.folder / "summary.txt").read_text("utf-8")]
            lines.append(f"Report: {(study.folder / 'report.html').absolute()}")
    return "\n".join(lines)


def _is_up_to_date(plan: Plan, outputs: Outputs) -> bool:
    """A run for other targets can leave outputs as planning found them."""
    is_marked = (outputs.folder / paths.OUTDATED_NOTICE).exists()
    return not is_marked and (outputs.is_current or read_manifest(outputs.folder).run == plan.run)


def _what_failed(plan: Plan) -> str:
    failed = [failure for failure in failures(plan, active=()) if failure.run == plan.run]
    if not failed:
        return ""
    return "\n".join(
        [
            f"\nerror: {len(failed):,} failed, so the tables and reports are not up to date.",
            *map(str, failed[:MOST_FAILURES_SHOWN]),
            "Fix the cause and run again. `effrob status` lists every pair;",
            "`effrob partial` reports on those that are done.",
        ]
    )
