"""The names of a plan's jobs: their logs, and the markers that order them."""

from pathlib import Path
from typing import Literal

from effrob.spec import paths
from effrob.spec.plan import Pair, Plan

Step = Literal["fetch", "label", "cache", "pack", "evaluated"]


def marker(plan: Plan, step: Step, key: str) -> str:
    """Says that a step has run in this run. Its product outlives the marker."""
    return str(plan.folder / step / f"{key}.done")


def log(step: Step | Literal["infer", "study", "tables"], key: str) -> Path:
    return paths.LOGS / step / f"{key}.log"


def pair_log(pair: Pair) -> Path:
    return log("infer", str(Path(pair.shard).relative_to(paths.SHARDS).with_suffix("")))


def label_markers(plan: Plan, testset: str) -> list[str]:
    return [marker(plan, "label", paths.slug(testset))] if testset in plan.to_label else []


def prerequisites(plan: Plan, pair: Pair) -> list[str]:
    model = plan.models[pair.model]
    markers = label_markers(plan, pair.testset)
    if model.download and model.download in plan.to_fetch:
        markers.append(marker(plan, "fetch", model.download))
    if model.geometry in plan.to_cache.get(pair.testset, ()):
        markers.append(marker(plan, "cache", paths.slug(pair.testset)))
    return markers


def attempt_key(step: Step | Literal["study", "tables"], key: str) -> str:
    """A pair's own key is its fingerprint."""
    return f"{step}-{key}"
