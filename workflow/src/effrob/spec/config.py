"""The config file, read so that one mistake does not hide the next."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, NonNegativeInt, PrivateAttr, ValidationError

from effrob.spec import paths
from effrob.spec.base import Frozen
from effrob.spec.corruptions import member_parts, suites_among
from effrob.spec.display import DisplaySpec
from effrob.spec.errors import EffrobError, Problems, nearest
from effrob.spec.models import ModelSpec
from effrob.spec.resources import ClusterResources, InferenceSpec
from effrob.spec.studies import StudySpec
from effrob.spec.suites import expand_suites
from effrob.spec.testsets import TestSetSpec
from effrob.spec.trainsets import TrainSetSpec
from effrob.spec.validation import complaints
from effrob.spec.yamlfile import read_yaml

_Spec = TypeVar("_Spec", bound=BaseModel)


class Config(Frozen):
    """An effrob config. Relative paths start at the folder where the workflow runs."""

    testsets: dict[str, TestSetSpec] = {}
    """The test sets, by name. A suite of corruptions expands into its members."""
    trainsets: dict[str, TrainSetSpec] = {}
    """The training sets, by name. One with `holdout` is a test set of that name too."""
    models: dict[str, ModelSpec] = {}
    """The models, by name. One entry can expand into many."""
    studies: dict[str, StudySpec] = {}
    """The studies, by name. Without any, every model is evaluated on every test set, and nothing is
    fitted."""
    near_duplicates: bool | NonNegativeInt = True
    """Search for near-duplicates of test images. A number is the most images that a training set
    may have to be searched, in place of 200,000."""
    inference: InferenceSpec = InferenceSpec()
    """How inference runs."""
    resources: ClusterResources = ClusterResources()
    """What jobs ask of SLURM, and of the local cores."""

    display: DisplaySpec = DisplaySpec()
    """How figures and pages name and draw things. It reruns no inference."""
    extra: Any = None
    """Anything, for your own Snakemake rules. effrob does not read it."""

    _written: dict[str, dict[str, Any]] = PrivateAttr(default_factory=dict)

    def written(self, section: str) -> dict[str, Any]:
        """A section's entries as typed, invalid ones included."""
        return self._written[section] if self._written else dict(getattr(self, section))

    def suites(self) -> dict[str, tuple[str, ...]]:
        """Each suite's members."""
        return suites_among(self.testsets)

    def entry_of(self, name: str) -> str:
        """The entry that a set comes from: its suite's, or its own."""
        parts = member_parts(name)
        return parts[0] if parts and name not in self.written("testsets") else name

    def testset_names(self) -> list[str]:
        """All that a study may name, invalid entries included."""
        return list(dict.fromkeys([*self.written("testsets"), *self.suites(), *self.testsets]))

    def scored_from(self) -> dict[str, str]:
        """For each set under other labels, the set whose shards score it."""
        return {n: s.from_ for n, s in self.testsets.items() if s.from_ and s.has_other_labels}

    def image_sets(self) -> list[tuple[str, str, TestSetSpec]]:
        """Each set's section, name and entry. One with `holdout` stands where it was written."""
        return [
            *(("trainsets", name, spec) for name, spec in self.trainsets.items()),
            *(("testsets", n, s) for n, s in self.testsets.items() if type(s) is TestSetSpec),
        ]


def load_config(
    files: Path | Sequence[Path] = paths.CONFIG,
    overrides: Mapping[str, Any] | None = None,
    problems: Problems | None = None,
) -> Config:
    """Later files, then `overrides`, are merged over earlier ones.

    With `problems`, mistakes are added there and the valid entries are returned.
    """
    found = Problems() if problems is None else problems
    raw = merged(*map(read_config, [files] if isinstance(files, Path) else files), overrides or {})
    raw.pop("extra", None)
    near_duplicates = raw.pop("near_duplicates", True)
    if not isinstance(near_duplicates, int) or near_duplicates < 0:
        found.add(
            "near_duplicates: expected true, false, or the most images of a training set to "
            f"search, such as 1500000, not {near_duplicates!r:.60}."
        )
        near_duplicates = True
    sections: dict[str, dict[str, Any]] = {name: {} for name in Config.model_fields}
    for key, value in raw.items():
        if key not in sections:
            found.add(f"{key}: unknown key. {nearest(key, sections)} Your own go under `extra:`.")
        elif isinstance(value, Mapping):
            sections[key] = dict(value)
        elif value is not None:
            found.add(f"{key}: expected indented `name: value` entries, not {value!r:.60}.")
    testsets = _entries(TestSetSpec, sections["testsets"], "testsets", found)
    trainsets = _entries(TrainSetSpec, sections["trainsets"], "trainsets", found)
    held_out = _held_out(sections, found)
    sections["testsets"] = held_out | sections["testsets"]
    entries = {name: trainsets[name] for name in held_out if name in trainsets} | testsets
    config = Config(
        testsets=expand_suites(entries, sections["testsets"], found),
        trainsets=trainsets,
        models=_entries(ModelSpec, sections["models"], "models", found),
        studies=_entries(StudySpec, sections["studies"], "studies", found),
        near_duplicates=near_duplicates,
        inference=_valid(InferenceSpec, sections["inference"], "inference", found)
        or InferenceSpec(),
        resources=_valid(ClusterResources, sections["resources"], "resources", found)
        or ClusterResources(),
        display=_valid(DisplaySpec, sections["display"], "display", found) or DisplaySpec(),
    )
    config._written = sections
    if problems is None:
        found.raise_any()
    return config


def _held_out(sections: Mapping[str, Mapping[str, Any]], problems: Problems) -> dict[str, Any]:
    """The training sets, as typed, that are test sets too."""
    entries = {
        name: raw
        for name, raw in sections["trainsets"].items()
        if isinstance(raw, Mapping) and raw.get("holdout") is not None
    }
    for name in filter(sections["testsets"].__contains__, entries):
        problems.add(
            f"trainsets.{name}: `holdout` makes a test set '{name}', but `testsets` has one "
            "already. Rename one of them, or remove `holdout`."
        )
    return entries


def read_config(file: Path) -> Mapping[str, Any]:
    if file == paths.CONFIG and not file.exists():
        raise EffrobError(
            f"There is no {file} in this folder. Write one with `effrob init . --study NAME`, "
            "or try `effrob demo`."
        )
    content = read_yaml(file)
    if not isinstance(content, dict):
        raise EffrobError(f"{file} must have the sections `testsets:` and `models:`.")
    return content


def merged(*layers: Mapping[Any, Any]) -> dict[str, Any]:
    """Later layers over earlier ones, key by key."""
    result: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            below = result.get(str(key))
            if isinstance(value, Mapping):
                value = merged(below if isinstance(below, Mapping) else {}, value)
            result[str(key)] = value
    return result


def _entries(
    model: type[_Spec], section: Mapping[str, Any], title: str, problems: Problems
) -> dict[str, _Spec]:
    entries = {}
    for name, raw in section.items():
        if not name.strip() or not name.isprintable():
            problems.add(f"{title}: {name!r} is empty or has control characters. Rename it.")
        elif (entry := _valid(model, raw, f"{title}.{name}", problems)) is not None:
            entries[name] = entry
    return entries


def _valid(model: type[_Spec], raw: object, where: str, problems: Problems) -> _Spec | None:
    try:
        return model.model_validate(raw)
    except ValidationError as error:
        for message in complaints(error, model, where):
            problems.add(message)
    return None
