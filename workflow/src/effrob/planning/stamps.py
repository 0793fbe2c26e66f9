"""Whether the tables and reports on disk were made from this plan's inputs."""

from collections.abc import Iterable
from pathlib import Path

from effrob import __version__
from effrob.spec import paths
from effrob.spec.files import FileMemo, digest
from effrob.spec.plan import Pair, Plan


def tables_stamp(plan: Plan) -> str:
    return digest([_inputs(plan, plan.pairs), list(plan.studies)])


def study_stamp(plan: Plan, name: str) -> str:
    study = plan.studies[name]
    return digest([_inputs(plan, plan.pairs_of(name)), name, study.spec, study.file_digests])


def _inputs(plan: Plan, pairs: Iterable[Pair]) -> object:
    """A shard counts by content, as one that is recomputed or copied over may differ."""
    memo = FileMemo(paths.SHARD_DIGESTS)
    rows = [
        (pair.model, plan.models[pair.model].group, pair.testset, _content(pair, memo))
        for pair in pairs
    ]
    memo.save()
    used = {row[2] for row in rows}
    said = {name: [plan.testsets[name].citation, plan.testsets[name].notes] for name in used}
    return [__version__, rows, said]


def _content(pair: Pair, memo: FileMemo) -> str | None:
    return memo.file_digest(shard) if (shard := Path(pair.shard)).exists() else None


def tables_are_current(plan: Plan) -> bool:
    return _holds(paths.TABLES_STAMP, tables_stamp(plan))


def study_is_current(plan: Plan, name: str) -> bool:
    return _holds(paths.study_stamp(name), study_stamp(plan, name))


def _holds(file: Path, stamp: str) -> bool:
    return file.exists() and file.read_bytes() == stamp.encode()
