"""Tables and reports from the pairs that are done, kept apart from the complete ones."""

import shutil

from effrob.jobs.aggregate import write_accuracy, write_study
from effrob.spec import paths
from effrob.spec.errors import EffrobError
from effrob.spec.plan import Pair, Plan

_NOT_SEARCHED = (
    "The search for near-duplicates has not run, so a verdict may rest on copies of test images. "
    "Finish `effrob run`."
)


def write_partial(plan: Plan) -> None:
    """Write results/partial/, with warnings on missing models and on studies not yet fitted."""
    shutil.rmtree(paths.PARTIAL, ignore_errors=True)
    waiting = [] if plan.searches.is_done else [_NOT_SEARCHED]
    refusals = []
    studies = {}
    for name, study in plan.studies.items():
        pairs = plan.pairs_of(name)
        missing = {pair.model for pair in pairs if not pair.done}
        narrowed = study.model_copy(
            update={"models": tuple(model for model in study.models if model not in missing)}
        )
        try:
            ready = plan.model_copy(update={"studies": {name: narrowed}})
            write_study(ready, name, paths.PARTIAL, [*_missing(pairs), *waiting])
            studies[name] = narrowed
        except EffrobError as error:
            refusals.append(f"Study {name} has no report yet: {error}")
    notes = [*_missing(list(plan.pairs)), *waiting, *refusals]
    done = tuple(pair for pair in plan.pairs if pair.done)
    write_accuracy(
        plan.model_copy(update={"pairs": done, "studies": studies}), paths.PARTIAL, notes
    )


def _missing(pairs: list[Pair]) -> list[str]:
    models = dict.fromkeys(pair.model for pair in pairs if not pair.done)
    if not models:
        return []
    return [f"This report is partial. Results are missing for these models: {', '.join(models)}."]
