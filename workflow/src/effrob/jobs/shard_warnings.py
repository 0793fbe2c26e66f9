"""Warnings about the predictions, and the refusal of shards that do not belong together."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from scipy import special

from effrob.jobs.scores import Score
from effrob.models.wording import folder_like_words
from effrob.planning.cropping import cropping_warnings
from effrob.planning.trained_leaks import trained_leak_warnings
from effrob.spec import paths
from effrob.spec.collecting import grouped
from effrob.spec.errors import EffrobError, some
from effrob.spec.plan import Plan
from effrob.spec.testsets import TestSet
from effrob.training.draws import size_of_draw

Scores = Mapping[tuple[str, str], Score]
"""By model and test set."""

CHANCE_LEVEL = 0.01
MOST_TIED = 0.01
FEWEST_IMAGES = 10
"""With fewer images, a working model can give them all one answer by chance."""
TELLING_ORDER = 5
"""On an unfamiliar set, a working model may always give one answer. It would hardly rank this many
classes in the same order."""


def refuse_mixed_models(plan: Plan, scores: Scores) -> None:
    """Refuse a model whose shards differ in weights or preprocessing, as after a hub update."""
    first: dict[str, tuple[str, Score]] = {}
    for (model, testset), score in scores.items():
        if score.provenance.imported:
            continue  # each of its files has a digest of its own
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


def cautions(plan: Plan, scores: Scores) -> list[str]:
    """The warnings on these scores. Likely faults come first, as the terminal shows only a few."""
    relabelled = dict.fromkeys(name for _, name in scores if plan.testsets[name].scored_from)
    scores = {key: score for key, score in scores.items() if key[1] not in relabelled}
    by_testset: dict[str, dict[str, Score]] = defaultdict(dict)
    for (model, name), score in scores.items():
        by_testset[name][model] = score
    skilled = {name: _skilled(plan.testsets[name], scored) for name, scored in by_testset.items()}
    working = set().union(*skilled.values())
    unlearned = _unlearned(plan, scores)
    pairs = ((plan.models[model], name) for model, name in scores)
    faults = [*trained_leak_warnings(pairs, plan.trainsets, plan.testsets), *_reused_files(scores)]
    faults += cropping_warnings(
        (
            (inputs.geometry, t)
            for (_, t), s in scores.items()
            if (inputs := s.provenance.preprocessing)
        ),
        plan.testsets,
    )
    doubts: dict[str, Sequence[str]] = {}
    notes: dict[str, Sequence[str]] = {}
    if unlearned:
        named = (_with_training_size(plan, model) for model in unlearned)
        faults.append(
            "Trained, but no better than chance, or than always answering the largest class: "
            f"{some(named, 20)}. Such models are not left out, and can distort the baseline. If "
            f"they had few images, raise `fractions`. Otherwise check in {paths.LOGS / 'train'} "
            "that the trainer found its images and took enough steps."
        )
    for name, scored in by_testset.items():
        testset = plan.testsets[name]
        doubts[name] = (
            *_without_skill(testset, scored, skilled[name], working, unlearned),
            *_swapped(testset, scored, _erring_alone(plan, scored)),
            *_tied(scored),
            *_badly_worded(plan, testset, scored),
        )
        notes[name] = (*testset.notes, *_lacking_outputs(testset, scored))
    faults += _said_once(plan, doubts)
    limits = _said_once(plan, notes | {name: plan.testsets[name].notes for name in relabelled})
    if not by_testset:
        return faults + limits
    for name, trainset in plan.trainsets.items():
        said = plan.testsets[name].notes if name in by_testset else ()
        limits += [f"{name} (training): {note}" for note in trainset.notes if note not in said]
    return faults + limits


def unknown_top5(plan: Plan, scores: Scores) -> list[str]:
    """Why cells of `top5` are empty under other labels."""
    lacking = defaultdict(list)
    for (model, name), score in scores.items():
        if score.top5 is None and plan.testsets[name].scored_from:
            lacking[name].append(model)
    why = (
        "because the stored predictions rank classes only down to each image's original label, "
        "which may be fewer than five."
    )
    remarks = {
        name: [f"top5 is empty for {some(models)}, {why}"] for name, models in lacking.items()
    }
    return _said_once(plan, remarks)


def _said_once(plan: Plan, remarks: Mapping[str, Sequence[str]]) -> list[str]:
    """Each set's remarks under its name. One that a suite's members share takes one line."""
    suite_of = {name: suite for suite, members in plan.suites.items() for name in members}
    about = grouped(
        ((suite_of.get(name, name), remark), name) for name in remarks for remark in remarks[name]
    )
    return [
        f"{entry if len(names) == len(plan.suites.get(entry, ())) else some(names, 3)}: {remark}"
        for (entry, remark), names in about.items()
    ]


def _unlearned(plan: Plan, scores: Scores) -> list[str]:
    """Trained models at chance on their own sets' holdouts, or, lacking those, on every set."""
    beats_chance: dict[str, dict[str, bool]] = defaultdict(dict)
    for (model, name), score in scores.items():
        if plan.models[model].training:
            counts = plan.testsets[name].counts
            has_several = sum(map(bool, counts)) > 1
            chance = (
                max(counts) / sum(counts) if has_several else 1 / len(plan.testsets[name].classes)
            )
            by_luck = special.bdtrc(score.correct - 1, score.n, chance)
            beats_chance[model][name] = bool(by_luck <= CHANCE_LEVEL)
    unlearned = []
    for model, by_set in beats_chance.items():
        training = plan.models[model].training
        assert training
        if not any(by_set[name] for name in by_set.keys() & training.portions or by_set):
            unlearned.append(model)
    return unlearned


def _with_training_size(plan: Plan, model: str) -> str:
    training = plan.models[model].training
    if not training or training.portions.keys() - plan.trainsets.keys():
        return model
    drawn = (
        size_of_draw(plan.trainsets[name].counts, part) for name, part in training.portions.items()
    )
    return f"{model} (on {sum(drawn):,} images)"


def _reused_files(scores: Scores) -> Iterator[str]:
    """Warn of one file of predictions for several sets. Corrupted copies share their ids."""
    testsets = defaultdict(list)
    for (model, testset), score in scores.items():
        if score.provenance.imported:
            testsets[model, score.provenance.weights.digest, score.n].append(testset)
    if reused := [f"{key[0]} ({some(names)})" for key, names in testsets.items() if names[1:]]:
        yield (
            f"One file of predictions serves several test sets: {some(reused, 20)}. "
            "That is right only if they hold the same images."
        )


def _lacking_outputs(testset: TestSet, scored: Mapping[str, Score]) -> Iterator[str]:
    lacking = grouped((score.provenance.missing_classes, model) for model, score in scored.items())
    for missing, models in lacking.items():
        if missing:
            classes = ", ".join(testset.classes[index].name for index in missing)
            yield (
                f"images of {classes} count as wrong for models that have no output "
                f"for them: {', '.join(models)}."
            )


def _tied(scored: Mapping[str, Score]) -> Iterator[str]:
    tied = [
        f"{model} ({imported.tied:,} images)"
        for model, score in scored.items()
        if (imported := score.provenance.imported) and imported.tied > MOST_TIED * score.n
    ]
    if tied:
        yield (
            f"the label's score ties for the highest or the lowest, where the order of the classes "
            f"decides: {some(tied, 20)}. Save every class's score unrounded, or a `prediction`."
        )


def _badly_worded(plan: Plan, testset: TestSet, scored: Mapping[str, Score]) -> Iterator[str]:
    zero_shot = (plan.models[name] for name, score in scored.items() if score.provenance.prompts)
    distinct = {repr((one.spec.class_names, not one.spec.train)): one for one in zero_shot}
    if words := {word for one in distinct.values() for word in folder_like_words(one, testset)}:
        yield (
            f"zero-shot prompts use the class names {some(sorted(words), 4)}, which look like "
            "folder names and can lower accuracy. Give better names with `class_names`."
        )


def _erring_alone(plan: Plan, scored: Mapping[str, Score]) -> set[str]:
    """The models whose swapped classes are their own error, and not a wrong class order.

    Models that effrob trained on the same sets share one class order.
    """
    siblings = defaultdict(list)
    for model in scored:
        if training := plan.models[model].training:
            siblings[frozenset(training.portions)].append(model)
    erring = (
        [m for m in models if scored[m].swapped] for models in siblings.values() if models[2:]
    )
    return {models[0] for models in erring if len(models) == 1}


def _swapped(testset: TestSet, scored: Mapping[str, Score], excused: set[str]) -> Iterator[str]:
    swaps = [
        f"{model} ({some((testset.classes[index].name for index in score.swapped), 4)})"
        for model, score in scored.items()
        if score.swapped and model not in excused
    ]
    if swaps:
        yield (
            f"the class order seems wrong, since classes are mostly taken for one another by "
            f"{some(swaps, 20)}. Check the model's `classes` and the test set's, unless the shift "
            "is meant to do that."
        )


def _skilled(testset: TestSet, scored: Mapping[str, Score]) -> set[str]:
    """The models that beat chance. Always giving the largest class does not count."""
    chance = 1 / len(testset.classes)
    by_luck = {m: special.bdtrc(score.correct - 1, score.n, chance) for m, score in scored.items()}
    return {m for m in scored if by_luck[m] <= CHANCE_LEVEL and not _is_constant(scored[m])}


def _is_constant(score: Score) -> bool:
    return score.shared_order > 0 and score.n >= FEWEST_IMAGES and score.correct < score.n


def _without_skill(
    testset: TestSet,
    scored: Mapping[str, Score],
    skilled: set[str],
    working: set[str],
    reported: list[str],
) -> Iterator[str]:
    """Warn of broken models, and of those at chance on all their test sets."""
    broken = [
        model
        for model, score in scored.items()
        if _is_constant(score) and (model not in working or score.shared_order >= TELLING_ORDER)
    ]
    if broken:
        yield (
            "broken, since every image gets the same scores or the same answer: "
            f"{some(broken, 20)}. Check that the weights were trained and loaded, and that the "
            "images reach the model."
        )
    chance = f"better than chance among {len(testset.classes):,} classes"
    excused = {*working, *broken, *reported}
    if guessing := [model for model in scored if model not in excused]:
        yield (
            f"no {chance}: {some(guessing, 20)}. "
            "Check the class order, the weights and the preprocessing."
        )
    if not skilled and working & scored.keys():
        yield f"no model is {chance}. Unless the set is that hard, check its labels."
