"""The jobs that come before inference: downloads, labels and resized images."""

import sys

from effrob.planning import steps
from effrob.spec import paths
from effrob.spec.plan import Plan
from effrob.store.task_status import Tracker, reason_of


def fetch_weights(plan: Plan, key: str) -> None:
    from effrob.inference.fetch import fetch

    model = next(model for model in plan.models.values() if model.download == key)
    with Tracker(steps.task_key("fetch", key), plan.run, steps.log("fetch", key)):
        fetch(model, paths.download_record(key))


def label_captions(plan: Plan, key: str, threads: int) -> None:
    from effrob.captions.label_step import run

    name = next(name for name, each in plan.testsets.items() if each.index.parent.name == key)
    if name not in plan.to_label:  # forced, though the same source gives the same labels
        return
    with Tracker(steps.task_key("label", key), plan.run, steps.log("label", key)):
        run(plan.to_label[name], plan.testsets[name], threads)


def cache_pixels(plan: Plan, key: str, threads: int) -> None:
    from effrob.data.feed import build_caches

    name = next(name for name in plan.testsets if paths.slug(name) == key)
    testset, geometries = plan.testsets[name], plan.to_cache[name]
    with Tracker(steps.task_key("cache", key), plan.run, steps.log("cache", key)):
        try:
            build_caches(testset, geometries, paths.PIXELS, threads)
        except Exception as error:
            print(
                "The pixel cache could not be built, so each pair decodes its own images: "
                f"{reason_of(error)}",
                file=sys.stderr,
            )
