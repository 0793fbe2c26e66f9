"""The last jobs: they replace one edition of the tables, or of a study, with the next."""

import json
import shutil
import tempfile
from pathlib import Path

from pydantic_core import to_jsonable_python

from effrob.planning import steps
from effrob.planning.output_manifest import list_inputs, removed_studies, shards_digest
from effrob.spec import paths
from effrob.spec.errors import EffrobError
from effrob.spec.files import file_digest, write_record, write_text
from effrob.spec.plan import Edition, Plan
from effrob.store.receipts import Receipt, written_into
from effrob.store.task_status import Tracker

_SUPERSEDED = "The numbers in this folder are from earlier inputs. `effrob run` replaces them.\n"
_REMOVED = "The config no longer has this study, so its numbers are not kept up to date.\n"


def begin_edition(plan: Plan, edition: Edition) -> None:
    """Mark the old outputs, and put this edition's list of inputs in place of the old one."""
    if (edition.folder / "warnings.txt").exists():
        write_text(edition.folder / paths.OUTDATED_NOTICE, _SUPERSEDED)
    for folder in removed_studies(plan) if edition.study is None else ():
        write_text(folder / paths.OUTDATED_NOTICE, _REMOVED)
    for earlier in edition.receipt.parent.glob("*/"):
        shutil.rmtree(earlier, ignore_errors=True)
    inputs = list_inputs(plan, edition.study)
    write_text(edition.input_list, json.dumps(inputs, default=to_jsonable_python))


def publish(plan: Plan, edition: Edition) -> None:
    """Write beside the list of inputs, then move.

    The next edition removes that folder, so a job that outlived its run has nothing to move.
    """
    _require_latest(edition)
    step = steps.edition_step(edition.study)
    with (
        Tracker(steps.task_key(*step), plan.run, steps.log(*step)),
        tempfile.TemporaryDirectory(
            dir=edition.input_list.parent, ignore_cleanup_errors=True
        ) as scratch,
    ):
        pairs = plan.pairs_of(edition.study)
        shards = shards_digest(pairs, {p.shard: file_digest(Path(p.shard)) for p in pairs})
        staged = _write(plan, edition.study, Path(scratch))
        files = {
            str(file.relative_to(staged)): file_digest(file)
            for file in sorted(staged.rglob("*"))
            if file.is_file()
        }
        _require_latest(edition)
        receipt = Receipt(run=plan.run, edition=edition.digest, shards=shards, files=files)
        _replace(edition, staged, receipt)


def _write(plan: Plan, study: str | None, root: Path) -> Path:
    from effrob.jobs.aggregate import write_accuracy, write_study  # pandas is slow to import
    from effrob.spec.sheets import write_csv

    if study is None:
        import pandas as pd

        write_accuracy(plan, root)
        columns = ["model", "testset", "fingerprint", "shard", "done"]
        write_csv(pd.DataFrame(plan.pairs, columns=columns).iloc[:, :-1], root / "pairs.csv")
        return root
    planned = plan.studies[study]
    for file, digest in zip(planned.spec.input_files(), planned.file_digests, strict=True):
        if file_digest(file) != digest:
            raise EffrobError(f"{file} changed after the run was planned. Run again.")
    write_study(plan, study, root)
    return paths.study_folder(study, root)


def _require_latest(edition: Edition) -> None:
    if not edition.input_list.exists():
        raise EffrobError("A later run has taken over, so this job leaves the outputs to it.")


def _replace(edition: Edition, staged: Path, receipt: Receipt) -> None:
    # Stale files go first: where letter case is ignored, one may be the same file as a new one.
    for name in written_into(edition.folder, edition.receipt) - receipt.files.keys():
        (edition.folder / name).unlink(missing_ok=True)
    for name in receipt.files:
        (edition.folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(staged / name, edition.folder / name)
    write_record(edition.receipt, receipt)
    (edition.folder / paths.OUTDATED_NOTICE).unlink(missing_ok=True)
