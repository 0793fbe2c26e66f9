"""Replacing the shards in which release 0.2.0 gave a hub model its words in the wrong form.

Planning cannot see into a repository before it is fetched, so the fingerprint of such a model does
not cover its wording, and only the shard can tell.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

from effrob.models.downloads import read_download
from effrob.models.wording import prompt_text, wording_in
from effrob.spec import paths
from effrob.spec.errors import EffrobError
from effrob.spec.files import digest
from effrob.spec.models import Model, Wording
from effrob.spec.testsets import TestSet


def past_wrong_wording(
    fingerprint: str, model: Model, testset: TestSet, on_disk: Mapping[str, Sequence[Path]]
) -> str:
    """A second fingerprint for a pair whose shard was wrong, and otherwise the one given."""
    if model.wording is not None:
        return fingerprint
    second = digest([fingerprint, "reworded"])[: len(fingerprint)]
    if second in on_disk:
        return second
    if not any(map(_has_earlier_wording, on_disk.get(fingerprint, ()))):
        return fingerprint
    then, now = (prompt_text(model, testset, one) for one in (Wording(), _fetched_wording(model)))
    return fingerprint if then == now else second


def _has_earlier_wording(shard: Path) -> bool:
    from effrob.store.shards import DamagedShardError, read_info  # pyarrow is slow to import

    try:
        provenance = read_info(shard).provenance
    except DamagedShardError:
        return False
    return bool(provenance.prompts) and not provenance.wording_checked


def _fetched_wording(model: Model) -> Wording:
    """Without the fetched files, the wording that would change the most."""
    try:
        if snapshot := read_download(paths.download_record(model.download or "")).folder:
            return wording_in(model.spec, snapshot)
    except (EffrobError, OSError):
        pass
    return Wording(spaces=True, lower_case=model.spec.kind == "transformers")
