"""Which models each study takes, and whether it can be run at all."""

import difflib
from collections import Counter
from collections.abc import Iterable, Mapping

from effrob.analysis.readings import Lineage
from effrob.spec import paths
from effrob.spec.config import Config
from effrob.spec.errors import EffrobError, Problems, nearest, some
from effrob.spec.files import FileMemo
from effrob.spec.groups import BASELINE, UNGROUPED, composed, lookalikes, respellings
from effrob.spec.models import Model
from effrob.spec.plan import PlannedStudy
from effrob.spec.studies import StudySpec

SPARE_BASELINE_MODELS = 3


def plan_studies(
    config: Config, models: Mapping[str, Model], memo: FileMemo, problems: Problems
) -> dict[str, PlannedStudy]:
    groups = {name: model.group for name, model in models.items()}
    _refuse_respellings(models, problems)
    models_are_sound = not any(message.startswith("models") for message in problems.messages)
    studies = {}
    for name, spec in config.studies.items():
        where = f"studies.{name}"
        members = {m: g for m, g in groups.items() if spec.groups is None or g in spec.groups}
        if members or not spec.tables:
            for key, testsets in (("id", spec.id), ("ood", spec.ood)):
                known = config.testset_names()
                _require_known(f"{where}.{key}", "test set", testsets, known, problems)
        with problems.collect(where):
            _refuse_own_outputs(spec, config)
            digests = tuple(memo.file_digest(file) for file in spec.input_files())
            if digests:
                from effrob.analysis.study import study_problems  # pandas is slow to import

                lineages = lineages_of(models[model] for model in members)
                if models_are_sound:
                    for message in study_problems(spec, members, lineages):
                        problems.add(f"{where}: {message}")
            elif _groups_are_known(where, spec, config, groups, problems) and models_are_sound:
                _require_baseline(where, spec, members, problems)
            study = PlannedStudy(spec=spec, models=tuple(members), file_digests=digests)
            studies[name] = _with_sources(study, config)
    return studies


def _with_sources(study: PlannedStudy, config: Config) -> PlannedStudy:
    named = (*study.spec.id, *study.spec.ood)
    suites = {name: members for name, members in config.suites().items() if name in named}
    study = study.model_copy(update={"suites": suites})
    tested = study.testsets
    sources = {name: source for name, source in config.scored_from().items() if name in tested}
    return study.model_copy(update={"scored_from": sources})


def lineages_of(models: Iterable[Model]) -> dict[str, Lineage]:
    return {model.name: Lineage(model.family, model.order) for model in models}


def doubtful_groups(spec: StudySpec, groups: Mapping[str, str]) -> list[str]:
    """Warnings on models that may be held out of the fit by mistake."""
    sizes = Counter(groups.values())
    warnings = []
    for model, group in groups.items():
        alone = sizes[group] == 1 and group not in spec.baseline
        if alone and (like := difflib.get_close_matches(group, spec.baseline, 1, 0.8)):
            warnings.append(
                f"{model} is held out of the fit, alone in the group '{group}'. "
                f"Did you mean '{like[0]}'?"
            )
    warnings += lookalikes((group for group in sizes if sizes[group] > 1), spec.baseline)
    if spec.baseline and UNGROUPED in sizes and UNGROUPED not in spec.baseline:
        names = some(model for model, group in groups.items() if group == UNGROUPED)
        warnings.append(f"Held out of the fit for lack of a `group`: {names}.")
    return warnings


def _refuse_respellings(models: Mapping[str, Model], problems: Problems) -> None:
    groups = {model.group: name for name, model in models.items()}
    families = {model.family: name for name, model in models.items() if model.family}
    # Inferred families may differ as little as their folders' names do, so they are not compared.
    given = [m.family for m in models.values() if m.family and m.family == m.spec.family]
    inferred = sorted(families.keys() - set(given))
    for kind, owners, clashes in [
        ("group", groups, respellings(groups, groups)),
        ("family", families, respellings(given, [*inferred, *given])),
    ]:
        for label, other in clashes:
            problems.add(
                f"models.{owners[label]}: its {kind} {label!r} is also spelt {other!r}. Choose one."
            )


def _refuse_own_outputs(spec: StudySpec, config: Config) -> None:
    written = {paths.RESULTS.resolve(), *(paths.study_folder(n).resolve() for n in config.studies)}
    for file in spec.input_files():
        if file.resolve().parent in written:
            raise EffrobError(f"This run rewrites {file}. Copy it out of {paths.RESULTS}/ first.")


def _groups_are_known(
    where: str, spec: StudySpec, config: Config, groups: Mapping[str, str], problems: Problems
) -> bool:
    entries = [entry for entry in config.written("models").values() if isinstance(entry, dict)]
    known = sorted(
        {*groups.values(), *(composed(str(e["group"])) for e in entries if "group" in e)}
    )
    before = len(problems.messages)
    _require_known(f"{where}.baseline", "group", spec.baseline, known, problems)
    _require_known(f"{where}.groups", "group", spec.groups or [], known, problems)
    contrasted = [group for pair in spec.contrasts for group in pair]
    for key, names in (("contrasts", contrasted), ("primary", list(spec.primary or ()))):
        _require_known(
            f"{where}.{key}", "group", [n for n in names if n != BASELINE], known, problems
        )
    return len(problems.messages) == before


def _require_known(
    where: str, kind: str, names: list[str], known: list[str], problems: Problems
) -> None:
    for name in names:
        if name not in known:
            problems.add(f"{where}: unknown {kind} '{name}'. {nearest(name, known)}")


def _require_baseline(
    where: str, spec: StudySpec, members: Mapping[str, str], problems: Problems
) -> None:
    count = sum(group in spec.baseline for group in members.values())
    needed = len(spec.id) + SPARE_BASELINE_MODELS
    if count < needed:
        problems.add(
            f"{where}: the baseline has {count} models, and a fit on {len(spec.id)} ID "
            f"test set(s) needs at least {needed}. Add models or baseline groups."
        )
