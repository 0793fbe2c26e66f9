"""What a reader of the numbers must be told, and mixtures of shards that must not be tabulated."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from scipy.stats import binom

from effrob.jobs.scores import Score
from effrob.spec.errors import EffrobError, some
from effrob.spec.plan import Plan

Scores = Mapping[tuple[str, str], Score]
"""By model and test set."""

CHANCE_LEVEL = 0.01


def refuse_mixed_models(plan: Plan, scores: Scores) -> None:
    """A hub's weights, or a library's preprocessing, can change under one name."""
    first: dict[str, tuple[str, Score]] = {}
    for (model, testset), score in scores.items():
        other_set, other = first.setdefault(model, (testset, score))
        ours, theirs = score.provenance, other.provenance
        differs = {
            "weights": ours.weights.digest != theirs.weights.digest,
            "preprocessing": ours.preprocessing != theirs.preprocessing,
        }
        if what := " and ".join(name for name, changed in differs.items() if changed):
            shards = [plan.by_names[model, name].shard for name in (other_set, testset)]
            raise EffrobError(
                f"{model} was evaluated with different {what} on {other_set} and on {testset}. "
                f"Delete its shards, such as {' and '.join(shards)}, and run again."
            )


def cautions(plan: Plan, scores: Scores) -> Iterator[str]:
    by_testset: dict[str, dict[str, Score]] = defaultdict(dict)
    for (model, name), score in scores.items():
        by_testset[name][model] = score
    for name, scored in by_testset.items():
        testset = plan.testsets[name]
        yield from (f"{name}: {note}" for note in testset.notes)
        lacking = defaultdict(list)
        for model, score in scored.items():
            lacking[score.provenance.missing_classes].append(model)
        for missing, models in lacking.items():
            if missing:
                classes = ", ".join(testset.classes[index].name for index in missing)
                yield (
                    f"{name}: images of {classes} count as wrong for models that have no output "
                    f"for them: {', '.join(models)}."
                )
        n = next(iter(scored.values())).n
        luck = binom.isf(CHANCE_LEVEL, n, 1 / len(testset.classes))
        if guessing := [model for model, score in scored.items() if score.correct <= luck]:
            yield (
                f"{name}: no better than chance among {len(testset.classes):,} classes: "
                f"{some(guessing, 20)}. Check the class order, the weights and the preprocessing."
            )
