"""The last jobs: they replace the tables, or a study's outputs."""

import os
import tempfile
from pathlib import Path

from effrob.planning import steps
from effrob.planning.output_manifest import removed_studies, shards_digest
from effrob.spec import paths
from effrob.spec.errors import EffrobError
from effrob.spec.files import digest, file_digest, read_record, write_record, write_text
from effrob.spec.plan import Outputs, Plan
from effrob.store.locks import sole_worker_on
from effrob.store.manifest import Manifest, read_manifest, replace_outputs
from effrob.store.task_status import Tracker

_SUPERSEDED = "The numbers in this folder are from earlier inputs. `effrob run` replaces them.\n"
_REMOVED = "The config no longer has this study, so its numbers are not kept up to date.\n"


def mark_outdated(plan: Plan, outputs: Outputs) -> None:
    """Say that the files on disk are old, and note in the manifest what the new ones come from."""
    folder = outputs.folder
    with sole_worker_on(digest(folder)):
        if (folder / "warnings.txt").exists():
            write_text(folder / paths.OUTDATED_NOTICE, _SUPERSEDED)
        waiting = Manifest(inputs=outputs.inputs, files=read_manifest(folder).files)
        write_record(folder / paths.MANIFEST, waiting)
    if outputs.study is None:
        for removed in removed_studies(plan):
            write_text(removed / paths.OUTDATED_NOTICE, _REMOVED)


def publish(plan: Plan, outputs: Outputs) -> None:
    """Write the outputs, unless this job outlived its run and a later one wants other outputs."""
    step, folder = steps.outputs_step(outputs.study), outputs.folder
    with (
        Tracker(steps.task_key(*step), plan.run, steps.log(*step)),
        tempfile.TemporaryDirectory() as scratch,
    ):
        if plan.searches_of(outputs.study).own and read_record(plan.searches.file) is None:
            raise EffrobError(f"{plan.searches.file} is gone or damaged. Run again.")
        pairs = plan.pairs_of(outputs.study)
        shards = shards_digest(pairs, {p.shard: file_digest(Path(p.shard)) for p in pairs})
        staged = _write(plan, outputs.study, Path(scratch))
        with sole_worker_on(digest(folder)):
            if read_manifest(folder).inputs != outputs.inputs:
                raise EffrobError("A later run has taken over, so this job wrote nothing.")
            made_from = Manifest(inputs=outputs.inputs, run=plan.run, shards=shards)
            replace_outputs(folder, staged, made_from)
            (folder / paths.OUTDATED_NOTICE).unlink(missing_ok=True)


def _write(plan: Plan, study: str | None, root: Path) -> Path:
    from effrob.jobs.aggregate import write_accuracy, write_study  # pandas is slow to import
    from effrob.spec.sheets import write_csv

    if study is None:
        import pandas as pd

        write_accuracy(plan, root)
        rows = [(p.model, p.testset, p.fingerprint, os.path.relpath(p.shard)) for p in plan.pairs]
        columns = ["model", "testset", "fingerprint", "shard"]
        write_csv(pd.DataFrame(rows, columns=columns), root / "pairs.csv")
        return root
    planned = plan.studies[study]
    for file, expected in zip(planned.spec.input_files(), planned.file_digests, strict=True):
        if file_digest(file) != expected:
            raise EffrobError(f"{file} changed after the run was planned. Run again.")
    write_study(plan, study, root)
    return paths.study_folder(study, root)
