"""Everything that can be found wrong without inference."""

from dataclasses import dataclass

from effrob.models.recorded import assumptions
from effrob.planning.cropping import cropping_warnings
from effrob.planning.design import Design, review_design
from effrob.planning.display import plan_display
from effrob.planning.leaks import find_leaks, leak_warnings
from effrob.planning.members import doubtful_groups
from effrob.planning.metrics import other_label_warnings
from effrob.planning.pixel_caches import uncached_warning
from effrob.planning.planner import check_pairs, index_sets, needed_pairs, resolve_entries
from effrob.planning.recipes import with_recipes
from effrob.planning.searches import plan_searches, read_found
from effrob.planning.trained_leaks import trained_leak_warnings
from effrob.planning.trainings import retraining_warning
from effrob.planning.zoo import entry_of
from effrob.spec import paths
from effrob.spec.config import Config
from effrob.spec.errors import Problems, some
from effrob.spec.files import FileMemo
from effrob.spec.models import Model
from effrob.spec.testsets import TestSet


@dataclass(frozen=True)
class Checked:
    trainsets: dict[str, TestSet]
    testsets: dict[str, TestSet]
    models: dict[str, Model]
    pairs: list[tuple[str, str]]
    warnings: list[str]
    designs: dict[str, Design]
    """By study. Empty if the config has errors."""


def check_config(config: Config, problems: Problems) -> Checked:
    memo = FileMemo(paths.FILE_DIGESTS)
    models, studies = resolve_entries(config, memo, problems)
    plan_display(config, models, studies, problems)
    pairs = needed_pairs(config, models, studies)
    trainsets, testsets = index_sets(config, config.testsets, memo, problems)
    models = with_recipes(models, trainsets, config, memo, problems)
    check_pairs(pairs, models, testsets, studies, problems)
    warnings = [
        f"studies.{name}: {warning}"
        for name, study in studies.items()
        for warning in doubtful_groups(study.spec, {m: models[m].group for m in study.models})
    ]
    searches = plan_searches(config.near_duplicates, trainsets, testsets, studies.values())
    found = read_found(searches, testsets)
    warnings += leak_warnings(find_leaks(searches, found, trainsets, testsets))
    warnings += trained_leak_warnings(((models[m], t) for m, t in pairs), trainsets, testsets)
    warnings += cropping_warnings(((models[m].geometry, t) for m, t in pairs), testsets)
    warnings += assumptions(models.values())
    if uncached := uncached_warning(pairs, models, testsets, config):
        warnings.append(uncached)
    if not problems.messages and (damaged := retraining_warning(models, memo)):
        warnings.append(damaged)
    used_models, used_testsets = {m for m, _ in pairs}, {t for _, t in pairs}
    unused = [t for t in testsets if (testsets[t].scored_from or t) not in used_testsets]
    unused += [m for m in models if m not in used_models]
    if unused and not problems.messages:
        warnings.append(f"Not evaluated, since no study uses them: {some(unused, 20)}.")
    sound = {} if problems.messages else studies
    for name, study in sound.items():
        warnings += [f"studies.{name}: {text}" for text in other_label_warnings(study, testsets)]
    designs = {
        name: review_design(study, models, testsets, trainsets) for name, study in sound.items()
    }
    return Checked(trainsets, testsets, models, pairs, warnings, designs)


def check_images(checked: Checked, problems: Problems) -> None:
    from effrob.data.images import decode_problems

    for section, sets in (("trainsets", checked.trainsets), ("testsets", checked.testsets)):
        for name, each in sets.items():
            if any(transform.name == "corrupt" for transform in each.images.transforms):
                continue  # its stored images are another set's
            with problems.collect(f"{section}.{name}"):
                if each.counts and each.spec.images:
                    for message in decode_problems(each):
                        problems.add(f"{section}.{name}: {message}")


def check_predictions(checked: Checked, problems: Problems) -> None:
    """Read each file as its job would."""
    from effrob.predictions.importing import Truth, rank_model

    for name, testset in checked.testsets.items():
        models = [checked.models[model] for model, own in checked.pairs if own == name]
        if testset.counts and (imported := [model for model in models if model.spec.predictions]):
            truth = Truth.of(testset)
            for model in imported:
                with problems.collect(f"{model.name} on {name}"):
                    rank_model(model, name, truth, lambda *_: None)


def check_weights(checked: Checked, problems: Problems) -> list[str]:
    """Load each model whose weights are at hand. Returns those still to be downloaded."""
    from effrob.models.downloads import is_fetched

    unfetched = []
    for name, model in {entry_of(model): model for model in checked.models.values()}.items():
        if not model.needs_images:
            continue
        from effrob.inference.load import load_classifier

        record = paths.download_record(model.download) if model.download else None
        if record and not is_fetched(record):
            unfetched.append(name)
            continue
        with problems.collect(f"models.{name}"):
            if model.training:
                from effrob.training.trainer import rehearse

                rehearse(model)
            else:
                load_classifier(model, record, paths.TEXT_FEATURES)
    return unfetched
