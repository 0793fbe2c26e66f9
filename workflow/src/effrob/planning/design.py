"""Whether a study's design can answer its question, judged before any model is run."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from effrob.analysis.gaps import FEWEST_FAMILIES
from effrob.analysis.readings import Remarks
from effrob.analysis.same_images import Measured, other_images_warning
from effrob.analysis.sources import Sources, load_sources
from effrob.planning.common_classes import DROPPED, common_classes
from effrob.planning.members import lineages_of
from effrob.spec.errors import some
from effrob.spec.models import Model
from effrob.spec.plan import PlannedStudy
from effrob.spec.studies import StudySpec
from effrob.spec.testsets import TestSet

FEWEST_ID_IMAGES = 500
LARGEST_ADVISED_HOLDOUT = 0.8
SMALLEST_DATA_RATIO = 4
"""The least ratio of the largest training sample to the smallest, if models differ in nothing
else."""


@dataclass(frozen=True)
class Design:
    runs: str
    """In words, how many independent runs each group has."""
    warnings: list[str]
    """What can keep the study from a verdict, each with its remedy."""
    notes: list[str]
    """What a verdict will not show."""


@dataclass(frozen=True)
class _Group:
    name: str
    in_baseline: bool
    families: list[str]
    """The family of each of its models."""
    evaluated: list[Model]
    """Those of its models that do not come from a table or a saved fit."""

    @property
    def runs(self) -> int:
        return len(set(self.families))

    @property
    def is_evaluated(self) -> bool:
        return len(self.evaluated) == len(self.families)


def review_design(
    study: PlannedStudy,
    models: Mapping[str, Model],
    testsets: Mapping[str, TestSet],
    trainsets: Mapping[str, TestSet] = {},
) -> Design:
    own = {name: models[name] for name in study.models}
    labels = {name: model.group for name, model in own.items()}
    sources = load_sources(study.spec, labels, Remarks(), lineages=lineages_of(own.values()))
    groups = _groups(sources, own)
    fitted = [group for group in groups if group.in_baseline]
    held_out = [group for group in groups if not group.in_baseline]
    measured = list(_measured(study, testsets, sources.metric == "worst_slice"))
    warnings = [
        *_too_few_runs(fitted, held_out),
        *_unseeded_commands(own),
        *_no_mixtures(study.spec, fitted, held_out),
        *_narrow_baseline(fitted),
        *_small_id_sets(study.spec, measured, testsets, trainsets),
    ]
    if sources.saved and study.spec.fit:
        warnings += filter(None, [other_images_warning(sources.saved, study.spec.fit, measured)])
    runs = f"{_counts(fitted)} in the baseline; {_counts(held_out) or 'none'} held out"
    return Design(runs, warnings, list(_one_backbone(fitted, held_out)))


def _groups(sources: Sources, evaluated: Mapping[str, Model]) -> list[_Group]:
    saved = sources.saved.comparisons[sources.spec.ood[0]].members if sources.saved else {}
    labels = sources.groups | {name: member.group for name, member in saved.items()}
    groups: dict[tuple[str, bool], _Group] = {}
    for model, label in labels.items():
        key = label, (model in saved if saved else label in sources.spec.baseline)
        group = groups.setdefault(key, _Group(*key, families=[], evaluated=[]))
        group.families.append(sources.lineages[model].family or model)
        if model in evaluated:
            group.evaluated.append(evaluated[model])
    return list(groups.values())


def _measured(
    study: PlannedStudy, testsets: Mapping[str, TestSet], by_slice: bool
) -> Iterator[Measured]:
    """Each set's images in each comparison, but for a set that captions have yet to label."""
    if not study.models:
        return
    for ood in study.spec.ood:
        compared = {name: testsets[name] for name in study.members(*study.spec.id, ood)}
        for name, view in common_classes(compared).views.items():
            if name in (*study.spec.id, ood) and (counts := compared[name].counts):
                n = sum(count for count, kept in zip(counts, view, strict=True) if kept != DROPPED)
                is_sliced = by_slice and compared[name].slices  # its digest waits for the study
                yield Measured(ood, name, n, "" if is_sliced else compared[name].digest)


def _counts(groups: Sequence[_Group]) -> str:
    return some((f"{group.runs:,} {group.name}" for group in groups), 20)


def _too_few_runs(fitted: Sequence[_Group], held_out: Sequence[_Group]) -> Iterator[str]:
    by_remedy = defaultdict(list)
    for group in (*fitted, *held_out):
        if group.runs < FEWEST_FAMILIES:
            models = f" ({len(group.families):,} models)" * (len(group.families) > group.runs)
            by_remedy[_more_runs(group)].append(f"{group.name} has {group.runs}{models}")
    for remedy, counts in by_remedy.items():
        yield (
            f"Too few runs: a group needs {FEWEST_FAMILIES} independent runs to be tested, and "
            f"{some(counts, 20)}. {remedy}"
        )


def _more_runs(group: _Group) -> str:
    recipes = [model.training.recipe for model in group.evaluated if model.training]
    if any(model.spec.family for model in group.evaluated) and group.runs < len(group.families):
        return "The models of one `family` count as one run. Add runs outside it."
    if any(recipe.method == "probe" and 1 in recipe.fractions for recipe in recipes):
        return (
            "Probes on all the data come out the same for every seed. Give them `fractions` "
            f"below 1, and `seeds: {FEWEST_FAMILIES}` or more."
        )
    if recipes:
        return f"Set `seeds: {FEWEST_FAMILIES}` or more under `train`."
    if group.runs < len(group.families):
        return "One run's checkpoints, image sizes and WiSE-FT mixes count once. Add other runs."
    return "Add separately trained models. Until then, each model is only judged on its own."


def _unseeded_commands(models: Mapping[str, Model]) -> Iterator[str]:
    entries = {
        training.zoo
        for model in models.values()
        if (training := model.training)
        and (recipe := training.recipe).command
        and (recipe.seeds if isinstance(recipe.seeds, int) else len(recipe.seeds)) > 1
        and 1 in recipe.fractions
        and not any("{seed}" in word for word in recipe.command)
    }
    if entries:
        yield (
            f"The `command` of {some(sorted(entries))} is not told its seed, so its runs on all "
            "the data may be one run repeated. They count as independent. Pass it '{seed}'."
        )


def _no_mixtures(
    spec: StudySpec, fitted: Sequence[_Group], held_out: Sequence[_Group]
) -> Iterator[str]:
    """Warn if the baseline lacks mixtures, which are what separates the ID sets' slopes."""
    if len(spec.id) < 2 or spec.fit:
        return
    mixed = [group for group in fitted if _is_mixed(group)]
    effect = (
        "The plane's slopes may then be too uncertain to compare models with different training "
        "data."
    )
    if not mixed:
        remedy = "Add such models to the baseline, in a group named like 'a+b'."
        if left_out := [group.name for group in held_out if "+" in group.name]:
            remedy = f"Add {some(left_out)} to `baseline`."
        elif any(model.training for group in fitted for model in group.evaluated):
            remedy = (
                "Under `train`, list both in `sets` and set `mixtures: [0.1, 0.5, 0.9]`. Then add "
                "their group, named like 'a+b', to `baseline`."
            )
        yield (
            "No mixtures: no baseline model is known to be trained on a mixture of the data "
            f"behind {' and '.join(spec.id)}. {effect} {remedy}"
        )
    elif all(_has_one_share(group) for group in mixed):
        yield (
            f"Too few mixtures: the models of {some(group.name for group in mixed)} all mix their "
            f"sets in one proportion. {effect} Set `mixtures: [0.1, 0.5, 0.9]` under `train`."
        )


def _is_mixed(group: _Group) -> bool:
    trainings = [model.training for model in group.evaluated if model.training]
    return "+" in group.name or any(len(training.portions) > 1 for training in trainings)


def _has_one_share(group: _Group) -> bool:
    trainings = [model.training for model in group.evaluated if model.training]
    shares = {
        tuple((name, round(part / sum(portions.values()), 6)) for name, part in portions.items())
        for portions in (training.portions for training in trainings)
    }
    return len(trainings) == len(group.families) and len(shares) == 1


def _narrow_baseline(fitted: Sequence[_Group]) -> Iterator[str]:
    trainings = [m.training for group in fitted for m in group.evaluated if m.training]
    if len(trainings) < sum(len(group.families) for group in fitted):
        return
    recipes = {(one.backbone, repr(one.recipe.settings())) for one in trainings}
    fractions = [round(sum(one.portions.values()), 6) for one in trainings]
    least, most = min(fractions), max(fractions)
    if len(recipes) == 1 and most < SMALLEST_DATA_RATIO * least:
        span = f"{least:.0%}" if least == most else f"{least:.0%} to {most:.0%}"
        yield (
            f"A narrow baseline: its models are one network with one recipe on {span} of the data, "
            "so their ID accuracies may differ by little more than sampling noise. Then the slopes "
            "cannot be estimated, and there is no verdict. Spread them with `fractions` such as "
            "[0.02, 0.1, 0.3, 0.9], or add entries with smaller networks or shorter training."
        )


def _small_id_sets(
    spec: StudySpec,
    measured: Sequence[Measured],
    testsets: Mapping[str, TestSet],
    trainsets: Mapping[str, TestSet],
) -> Iterator[str]:
    small: dict[str, str] = {}
    for one in sorted(measured, key=lambda one: one.n or 0):
        if one.testset in spec.id and one.n and one.n < FEWEST_ID_IMAGES:
            is_whole = one.n == sum(testsets[one.testset].counts)
            where = "" if is_whole else f" in the classes of {one.ood}"
            small.setdefault(one.testset, f"{one.testset} has {one.n:,} images{where}")
    if small:
        how = ""
        if any(testsets[name].spec.limit for name in small):
            how = ", by raising `limit`"
        elif any(_larger_holdout_would_do(testsets[name], trainsets.get(name)) for name in small):
            how = ", with a larger `holdout` or more images"
        yield (
            f"Small ID test sets: {some(small.values())}. Sampling noise in the ID accuracies "
            "makes the slopes uncertain, and can leave a more accurate group with no verdict. Test "
            f"on at least {FEWEST_ID_IMAGES} images, and better on 1,000 or more{how}."
        )


def _larger_holdout_would_do(testset: TestSet, trainset: TestSet | None) -> bool:
    """Whether it is a holdout of a set with enough images both to test and to train on."""
    if not (testset.holdout and trainset):
        return False
    return sum(testset.counts + trainset.counts) * LARGEST_ADVISED_HOLDOUT >= FEWEST_ID_IMAGES


def _one_backbone(fitted: Sequence[_Group], held_out: Sequence[_Group]) -> Iterator[str]:
    """Note the groups whose runs all start from one network: a verdict holds only for that one."""
    sides = {"the baseline": fitted} | {group.name: [group] for group in held_out}
    starts = defaultdict(list)
    for name, groups in sides.items():
        backbones = {_backbone(model) for group in groups for model in group.evaluated}
        if len(backbones) == 1 and "" not in backbones and all(g.is_evaluated for g in groups):
            starts[backbones.pop()].append(name)
    if starts:
        facts = (f"of {' and '.join(names)} start from {one}" for one, names in starts.items())
        those = "that checkpoint" if len(starts) == 1 else "those checkpoints"
        yield (
            f"One backbone: all runs {', and all runs '.join(facts)}. A verdict holds for {those} "
            "only. For a claim about an architecture or a way of pretraining, put at least "
            f"{FEWEST_FAMILIES} separately pretrained networks in the group, and give the entry of "
            "each its own `family`."
        )


def _backbone(model: Model) -> str:
    """The pretrained weights that effrob trains it from, if any."""
    spec = model.spec
    if spec.train is None or spec.train.from_scratch:
        return ""
    arguments = f" with {spec.args}" if spec.factory and spec.args else ""  # they may name weights
    return str(spec.checkpoint or f"{spec.full_name}{arguments}")
