"""Planning's checks and fingerprints for models that are files of predictions."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from effrob.models.predictions_library import file_of, own_classes
from effrob.planning.common_classes import DROPPED, CommonClasses
from effrob.spec.config import Config
from effrob.spec.errors import EffrobError, Problems, nearest, some
from effrob.spec.files import digest
from effrob.spec.fingerprints import pair_fingerprint
from effrob.spec.models import Model
from effrob.spec.plan import PlannedStudy
from effrob.spec.testsets import TestSet

TOP1_CANNOT_BE_MASKED = (
    "A top-1 prediction cannot be restricted to fewer classes, since the runner-up is unknown. "
    "Give `logits`, or leave the model out of the study with `groups`."
)


def can_answer(model: Model, testset: str) -> bool:
    given = model.spec.predictions or model.exported
    return not given or testset in given


def imported_fingerprint(model: Model, name: str, testset: TestSet, content: str = "") -> str:
    """A fingerprint of this pair's file alone. `content` replaces its planned digest."""
    content = content or model.files[str(file_of(model.spec, name))]
    classes = [(one.name, one.members) for one in own_classes(model.spec, name) or ()]
    parts = [content, classes, *(["with words"] if _lost_words(model, name, testset) else [])]
    return pair_fingerprint(model.digest, testset.digest, digest(parts), precision="")


def _lost_words(model: Model, name: str, testset: TestSet) -> bool:
    """Release 0.2.0 dropped columns titled with words among numbers, so those shards are wrong."""
    space = own_classes(model.spec, name) or model.classes or testset.classes
    if len({key.isdecimal() for one in space for key in (one.name, *one.members)}) < 2:
        return False
    from effrob.predictions.opening import open_predictions  # pyarrow is slow to import

    with suppress(EffrobError), open_predictions(file_of(model.spec, name), space) as content:
        return content.layout.has_words_among_numbers
    return False


def check_files(
    models: Mapping[str, Model],
    config: Config,
    studies: Mapping[str, PlannedStudy],
    problems: Problems,
) -> None:
    """Each file must be for a test set, and each study must find all of its own."""
    known, suites, scored_from = config.testset_names(), config.suites(), config.scored_from()
    for model in models.values():
        for name in model.spec.predictions or ():
            with problems.collect(f"models.{model.name}.predictions"):
                if name not in known:
                    raise EffrobError(f"unknown test set '{name}'. {nearest(name, known)}")
                if name in suites:
                    raise EffrobError(
                        f"{name} is a suite. Give a file for each member, as for {suites[name][0]}."
                    )
                if name in scored_from:
                    raise EffrobError(
                        f"{name} is scored from the predictions on {scored_from[name]}. Remove its "
                        "file. For other images, give the set `path: TABLE` and `images: false`."
                    )
                own_classes(model.spec, name)
    for title, study in studies.items():
        for name in filter(known.__contains__, study.evaluated):
            if lacking := [model for model in study.models if not can_answer(models[model], name)]:
                problems.add(
                    f"studies.{title}: no predictions on {name} from {some(lacking)}. "
                    "Add the file, or leave the model out of the study with `groups`."
                )


def refuse_labels_alone(
    pairs: Sequence[tuple[str, str]],
    models: Mapping[str, Model],
    testsets: Mapping[str, TestSet],
    problems: Problems,
) -> None:
    for name in (name for name, testset in testsets.items() if not testset.spec.images):
        if blind := [m for m, own in pairs if own == name and models[m].needs_images]:
            problems.add(
                f"testsets.{name}: it has labels alone, so {some(blind)} cannot be evaluated on "
                "it. Give its images as `path`, or keep it to studies of models with `predictions`."
            )


def refuse_masked_top1(
    study: PlannedStudy, models: Mapping[str, Model], common: CommonClasses
) -> None:
    masked = {study.scored_from.get(n, n): v for n, v in common.views.items() if DROPPED in v}
    for name, view in masked.items():
        if top1 := top1_alone((models[model] for model in study.models), name):
            raise EffrobError(
                f"Comparing {some(common.views)} keeps {len(view) - view.count(DROPPED):,} of "
                f"{name}'s {len(view):,} classes, but there is only a top-1 `prediction` on it "
                f"from {some(top1)}. {TOP1_CANNOT_BE_MASKED}"
            )


def top1_alone(models: Iterable[Model], testset: str) -> list[str]:
    """The models whose file for this set has no logits."""
    imported = (model for model in models if model.spec.predictions and can_answer(model, testset))
    return [model.name for model in imported if not _has_logits(model, testset)]


def _has_logits(model: Model, testset: str) -> bool:
    from effrob.predictions.opening import open_predictions  # pyarrow is slow to import

    with open_predictions(file_of(model.spec, testset)) as content:
        return bool(content.layout.logits)
