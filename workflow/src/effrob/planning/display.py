"""The `display` section, checked against the project and with a style for each of its groups."""

from collections.abc import Iterator, Mapping

from effrob.spec.config import Config
from effrob.spec.display import DisplaySpec
from effrob.spec.errors import Problems
from effrob.spec.models import Model
from effrob.spec.plan import PlannedStudy


def plan_display(
    config: Config,
    models: Mapping[str, Model],
    studies: Mapping[str, PlannedStudy],
    problems: Problems,
) -> DisplaySpec:
    """The studies' baselines get the first styles, and the other groups follow by name."""
    if problems.messages:  # A name may be missing only because its entry is wrong.
        return config.display
    members = [(name, model.group) for name, model in models.items()]
    for study in studies.values():
        members += _from_files(study, models) if study.file_digests else []
    specs = [study.spec for study in studies.values()]
    groups = [group for spec in specs for group in spec.baseline] + sorted({g for _, g in members})
    testsets = [
        *config.testset_names(),
        *(name for spec in specs for name in (*spec.id, *spec.ood)),
    ]
    with problems.collect():
        config.display.check(dict(members), groups, testsets)
    return config.display.with_styles(groups)


def _from_files(study: PlannedStudy, models: Mapping[str, Model]) -> Iterator[tuple[str, str]]:
    """The models of a study's tables and saved fit, with their groups."""
    from effrob.analysis.readings import Remarks
    from effrob.analysis.sources import load_sources  # pandas is slow to import

    evaluated = {name: models[name].group for name in study.models}
    sources = load_sources(study.spec, evaluated, Remarks())
    yield from sources.groups.items()
    if sources.saved:
        for comparison in sources.saved.comparisons.values():
            yield from ((name, member.group) for name, member in comparison.members.items())
