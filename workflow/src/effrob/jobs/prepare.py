"""The jobs that come before inference: downloads, labels and resized images."""

import sys

from effrob.planning import steps
from effrob.spec import paths
from effrob.spec.plan import Plan
from effrob.store.attempts import attempting, reason_of


def fetch_weights(plan: Plan, key: str) -> None:
    from effrob.inference.fetch import fetch

    try:
        with attempting(steps.attempt_key("fetch", key), plan.run, steps.log("fetch", key)):
            fetch(plan.models[plan.to_fetch[key]], paths.download_record(key))
    except Exception as error:
        if not plan.packs:
            raise
        # Failing here would hold back the pack's other models. This model's pairs fail instead.
        print(f"error: {reason_of(error)}", file=sys.stderr)


def label_captions(plan: Plan, key: str, threads: int) -> None:
    from effrob.captions.step import run

    name = _testset_named(plan, key)
    with attempting(steps.attempt_key("label", key), plan.run, steps.log("label", key)):
        run(plan.to_label[name], plan.testsets[name], threads)


def cache_pixels(plan: Plan, key: str, threads: int) -> None:
    from effrob.data.pixels import build_caches

    name = _testset_named(plan, key)
    with attempting(steps.attempt_key("cache", key), plan.run, steps.log("cache", key)):
        try:
            build_caches(plan.testsets[name], plan.to_cache[name], paths.PIXELS, threads)
        except Exception as error:
            print(f"No cache, so each pair decodes for itself: {reason_of(error)}", file=sys.stderr)


def _testset_named(plan: Plan, key: str) -> str:
    return next(name for name in plan.testsets if paths.slug(name) == key)
