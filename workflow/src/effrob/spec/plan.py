"""One run's work, frozen when it starts. Jobs read this, never the config."""

from functools import cached_property
from itertools import product
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter

from effrob.spec import paths
from effrob.spec.base import Frozen
from effrob.spec.classes import ClassSpace
from effrob.spec.display import DisplaySpec
from effrob.spec.duplicates import Searches
from effrob.spec.errors import EffrobError
from effrob.spec.files import read_record, write_record
from effrob.spec.models import Model
from effrob.spec.preprocessing import Geometry
from effrob.spec.resources import ClusterResources, InferenceSpec, Precision
from effrob.spec.studies import StudySpec
from effrob.spec.testsets import TestSet, TestSetSpec

PLAN_VARIABLE = "EFFROB_PLAN"


class Pair(NamedTuple):
    model: str
    testset: str
    fingerprint: str
    shard: str
    done: bool


class PlannedStudy(Frozen):
    spec: StudySpec
    models: tuple[str, ...]
    """The evaluated models that take part."""
    file_digests: tuple[str, ...] = ()
    """Of `spec.input_files()`."""
    suites: dict[str, tuple[str, ...]] = {}
    """The members of each suite that it names."""
    scored_from: dict[str, str] = {}
    """For each of its sets under other labels, the set whose shards score it."""

    def members(self, *names: str) -> list[str]:
        """These test sets, with a suite's members in its place."""
        return list(dict.fromkeys(one for name in names for one in self.suites.get(name, [name])))

    @property
    def testsets(self) -> list[str]:
        return self.members(*self.spec.id, *self.spec.ood) if self.models else []

    @property
    def evaluated(self) -> list[str]:
        """The test sets whose shards it reads."""
        return list(dict.fromkeys(self.scored_from.get(name, name) for name in self.testsets))


class Outputs(Frozen):
    """What one `study` job writes, or else the `tables` job."""

    study: str | None
    inputs: str
    """A digest of all that shows in them."""
    is_current: bool = False
    """Whether the files on disk are whole, and were made from those inputs."""

    @property
    def folder(self) -> Path:
        return paths.RESULTS if self.study is None else paths.study_folder(self.study)


class Plan(Frozen):
    run: str
    inference: InferenceSpec
    resources: ClusterResources
    display: DisplaySpec = DisplaySpec()
    testsets: dict[str, TestSet]
    suites: dict[str, tuple[str, ...]] = {}
    """Each suite's members, of which `testsets` lacks those that no study takes."""
    trainsets: dict[str, TestSet] = {}
    """All of the config's, since one that no model here trains on can still leak."""
    models: dict[str, Model]
    studies: dict[str, PlannedStudy]
    pairs: tuple[Pair, ...]
    searches: Searches = Searches()
    """For near-duplicates."""
    outputs: tuple[Outputs, ...] = ()
    """Of the tables, then of each study."""
    damaged: tuple[Path, ...] = ()
    """Shards that cannot be read."""
    superseded: tuple[Path, ...] = ()
    """Shards of models that are trained again."""
    to_train: tuple[str, ...] = ()
    """Models that have no sound weights."""
    train_packs: tuple[tuple[str, ...], ...] = ()
    """The models of each training job. One that is not in `to_train` only gets its list again."""
    to_label: dict[str, TestSetSpec] = {}
    """Test sets whose captions have yet to be labelled."""
    to_fetch: dict[str, str] = {}
    """Each missing download, with a model that needs it."""
    to_cache: dict[str, tuple[Geometry, ...]] = {}
    """By test set, the resized images to build."""
    to_evict: tuple[Path, ...] = ()
    """Cached images that must make room."""
    packs: tuple[tuple[str, ...], ...] = ()
    """Shards that share a process. Any other pair has its own job."""
    cards: tuple[str, ...] = ()
    """The GPUs that local jobs take turns on."""
    is_forced: bool = False
    """Whether the user told Snakemake to run jobs whose outputs exist."""

    @property
    def folder(self) -> Path:
        return paths.RUNS / self.run

    @property
    def file(self) -> Path:
        return self.folder / "plan.json"

    @cached_property
    def by_shard(self) -> dict[str, Pair]:
        return {pair.shard: pair for pair in self.pairs}

    @cached_property
    def by_names(self) -> dict[tuple[str, str], Pair]:
        return {(pair.model, pair.testset): pair for pair in self.pairs}

    @cached_property
    def training_jobs(self) -> dict[str, int]:
        """For each of `to_train`, its pack. Models that have one recipe are trained once."""

        def recipe(name: str) -> str | None:
            training = self.models[name].training
            return training.fingerprint if training else None

        jobs = {recipe(name): job for job, pack in enumerate(self.train_packs) for name in pack}
        return {name: jobs[recipe(name)] for name in self.to_train}

    def outputs_in(self, folder: Path) -> Outputs:
        return next(outputs for outputs in self.outputs if outputs.folder == folder)

    def pairs_of(self, study: str | None) -> list[Pair]:
        """A study's pairs, or all of them."""
        if study is None:
            return list(self.pairs)
        planned = self.studies[study]
        return [self.by_names[names] for names in product(planned.models, planned.evaluated)]

    def searches_of(self, study: str | None) -> Searches:
        """A study's searches, or all of them."""
        return self.searches if study is None else self.searches.among(self.studies[study].testsets)

    def save(self) -> None:
        """Models mostly share their classes, so each space is written once."""
        spaces = {id(m.classes): m.classes for m in self.models.values() if m.classes}
        record = {
            "plan": self.model_dump(
                mode="json", exclude={"models": {"__all__": {"classes"}}}, exclude_defaults=True
            ),
            "spaces": TypeAdapter(dict[int, ClassSpace]).dump_python(spaces, mode="json"),
            "space_of": {name: str(id(m.classes)) for name, m in self.models.items() if m.classes},
        }
        write_record(self.file, record)

    @classmethod
    def load(cls, file: Path) -> "Plan":
        if (record := read_record(file)) is None:
            raise EffrobError(f"The plan of this run, {file}, is gone or damaged. Run again.")
        spaces = TypeAdapter(dict[str, ClassSpace]).validate_python(record["spaces"])
        for name, space in record["space_of"].items():
            record["plan"]["models"][name]["classes"] = spaces[space]
        return cls.model_validate(record["plan"])


def precision_of(model: Model, inference: InferenceSpec) -> Precision:
    return model.spec.precision or inference.precision
