"""The last jobs. A stamp is only on disk while the outputs match it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from effrob.jobs.aggregate import write_accuracy, write_study
from effrob.planning import stamps, steps
from effrob.spec import paths
from effrob.spec.errors import EffrobError
from effrob.spec.files import file_digest, write_text
from effrob.spec.plan import Plan
from effrob.store.attempts import attempting


def publish_tables(plan: Plan) -> None:
    with _stamping(plan, "tables", "accuracy", paths.TABLES_STAMP, stamps.tables_stamp(plan)):
        write_accuracy(plan, paths.RESULTS)


def publish_study(plan: Plan, key: str) -> None:
    name = next(name for name in plan.studies if paths.slug(name) == key)
    with _stamping(plan, "study", key, paths.study_stamp(name), stamps.study_stamp(plan, name)):
        _require_planned_files(plan, name)
        write_study(plan, name, paths.RESULTS)


def _require_planned_files(plan: Plan, name: str) -> None:
    study = plan.studies[name]
    for file, planned in zip(study.spec.input_files(), study.file_digests, strict=True):
        if file_digest(file) != planned:
            raise EffrobError(f"{file} changed after the run was planned. Run again.")


@contextmanager
def _stamping(
    plan: Plan, step: Literal["tables", "study"], key: str, file: Path, stamp: str
) -> Iterator[None]:
    with attempting(steps.attempt_key(step, key), plan.run, steps.log(step, key)):
        file.unlink(missing_ok=True)
        yield
        write_text(file, stamp)
