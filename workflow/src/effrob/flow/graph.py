"""The plan as Snakemake's rules ask for it: files and resources."""

import gc
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from snakemake.io import ancient

from effrob.flow import hooks, launcher, lifecycle, workarounds
from effrob.flow.requests import cpu_requests, gpu_requests, train_requests
from effrob.planning import steps
from effrob.spec import paths
from effrob.spec.errors import EffrobError, Problems, nearest
from effrob.spec.plan import Outputs, Pair, Plan

Wildcards = Any
# Outputs that can be targets, though `tables` and `study` do not declare them. As patterns.
_OTHER_TABLES = ("per_class.csv", "corruptions.csv", "slices.csv")
_OTHER_IN_STUDY = ("warnings.txt", "left_out.csv", "result.record", "(?:figures|tables)/.+")
_flows: dict[int, "Flow"] = {}


def flow_of(workflow: Any, config: Mapping[str, Any]) -> "Flow":
    """The workflow's one Flow, though every `use rule` statement parses a module anew."""
    with _refusing():
        if id(workflow) not in _flows:
            _flows[id(workflow)] = Flow(workflow, config)
        if _flows[id(workflow)].config != config or workflow.modifier.path_modifier.prefix:
            raise EffrobError("A workflow can have one effrob module, with no `prefix`.")
    return _flows[id(workflow)]


@contextmanager
def _refusing() -> Iterator[None]:
    """Exit with an error's message, where Snakemake would print a traceback."""
    try:
        yield
    except (EffrobError, OSError) as error:
        sys.exit(f"error: {error}")


def _pattern_of(pairs: Iterable[Pair]) -> str:
    fingerprints = "|".join({pair.fingerprint for pair in pairs})
    return rf".+\.(?:{fingerprints})" if fingerprints else "(?!)"


class Flow:
    """The main process plans. A cluster job, which parses the workflow again, reads that plan."""

    def __init__(self, workflow: Any, config: Mapping[str, Any]) -> None:
        self._workflow, self.config = workflow, config
        gc.set_threshold(100_000)  # a large graph of jobs is all live; don't keep scanning it
        self._is_planner = workflow.is_main_process
        plan = self.plan = self._make_plan() if self._is_planner else lifecycle.running_plan()
        retried = not workflow.output_settings.dryrun
        self.cpu_job = cpu_requests(plan, retried)
        self.pair_job = gpu_requests(plan, retried, lambda wildcards: [self._pair(wildcards)])
        self.pack_job = gpu_requests(plan, retried, self._pack)
        self.train_job = train_requests(plan, retried)
        self.trainings = [self.marker("train", str(n)) for n in range(len(plan.train_packs))]
        self.job = [sys.executable, "-m", "effrob", "job"]
        self.studies = [paths.slug(name) for name in plan.studies]
        self._packed = steps.packed_shards(plan)
        self._rules_folder = f"{workflow.current_basedir}/rules/"
        self._is_set_up = False

    def _make_plan(self) -> Plan:
        from effrob.flow.configuration import from_snakemake
        from effrob.planning.planner import make_plan

        workflow, problems = self._workflow, Problems()
        is_module = not workflow.modifier.is_main_snakefile()
        files = list(map(Path, workflow.configfiles))
        config = from_snakemake(self.config, files, is_module, problems)
        plan = make_plan(config, problems, launcher.current.machine if launcher.current else None)
        if launcher.current:
            launcher.current.planned(workflow, plan)
        return plan

    def shard(self, model: str, testset: str) -> str:
        """The file that has one pair's predictions, for a rule of the user's."""
        if (pair := self.plan.by_names.get((model, testset))) is not None:
            return pair.shard
        for kind, name, known in (
            ("model", model, self.plan.models),
            ("test set", testset, self.plan.testsets),
        ):
            if name not in known:
                sys.exit(f"error: no {kind} '{name}' is evaluated. {nearest(name, known)}")
        sys.exit(f"error: no study uses {model} on {testset}, so that pair is not evaluated.")

    def marker(self, step: str, key: str) -> str:
        return steps.marker(self.plan, step, key)

    @property
    def packed_pairs(self) -> str:
        """A pattern for the `pair` wildcard of the shards that packs write in this run."""
        return _pattern_of(self.plan.by_shard[shard] for shard in self._packed)

    @property
    def imported_pairs(self) -> str:
        return _pattern_of(p for p in self.plan.pairs if self.plan.models[p.model].spec.predictions)

    def no_inputs(self, _: Wildcards) -> list[str]:
        return self._inputs([])

    def set_index(self, wildcards: Wildcards) -> list[str]:
        testsets = self.plan.testsets.items()
        return self._inputs([t.index for n, t in testsets if paths.slug(n) == wildcards.testset])

    def pair_inputs(self, wildcards: Wildcards) -> list[str]:
        return self._inputs(steps.prerequisites(self.plan, self._pair(wildcards)))

    def pack_inputs(self, wildcards: Wildcards) -> list[str]:
        return self._inputs(
            [f for p in self._pack(wildcards) for f in steps.prerequisites(self.plan, p)]
        )

    def train_inputs(self, wildcards: Wildcards) -> list[str]:
        models = map(self.plan.models.__getitem__, self.plan.train_packs[int(wildcards.pack)])
        return self._inputs([f for m in models for f in steps.training_inputs(self.plan, m)])

    def import_inputs(self, wildcards: Wildcards) -> list[str]:
        pairs = steps.import_packs(self.plan)[int(wildcards.pack)]
        return self._inputs([f for p in pairs for f in steps.prerequisites(self.plan, p)])

    def pack_of(self, wildcards: Wildcards) -> str:
        return self._packed[self._pair(wildcards).shard]

    def manifest(self, wildcards: Wildcards) -> str:
        outputs = self._outputs(wildcards)
        file = str(outputs.folder / paths.MANIFEST)
        # Its time must not outdate current outputs; an ancient file would outdate none if remade.
        return ancient(file) if outputs.is_current and not self._is_forced else file

    @property
    def other_outputs(self) -> str:
        """A pattern for the paths under results/ that jobs write but no rule declares."""
        studies = "|".join(map(re.escape, self.studies))
        in_study = [f"studies/(?:{studies})/{name}" for name in _OTHER_IN_STUDY]
        return f"(?:{'|'.join([*_OTHER_TABLES, *in_study, 'trained/[^/]+/.+'])})"

    def writer_of(self, wildcards: Wildcards) -> list[str]:
        """A declared output of the job that writes one of `other_outputs`."""
        top, *below = Path(wildcards.file).parts
        if top != paths.TRAINED.name:
            return [f"{paths.RESULTS}/{f'studies/{below[0]}/' if below else ''}accuracy.csv"]
        return [
            marker
            for marker, pack in zip(self.trainings, self.plan.train_packs, strict=True)
            if any((t := self.plan.models[m].training) and t.folder.name == below[0] for m in pack)
        ]

    def shards(self, wildcards: Wildcards) -> list[str]:
        """The shards of a study, or all. A pack's marker stands for the shards that it writes."""
        if not self._is_planner:
            return []  # a cluster job has no use for the graph above it
        pairs = self.plan.pairs_of(self._outputs(wildcards).study)
        # Snakemake takes braces, as in the name of a colleague's folder, for a wildcard.
        files = [self._packed.get(p.shard, p.shard) for p in pairs if "{" not in p.shard]
        inputs = self._inputs(files)
        return list(dict.fromkeys(files)) if self._is_forced else inputs  # a forced pair outdates

    def indexes(self, wildcards: Wildcards) -> list[str]:
        study = self._outputs(wildcards).study
        names = self.plan.testsets if study is None else self.plan.studies[study].testsets
        sets = [*(self.plan.testsets[name] for name in names), *self.plan.trainsets.values()]
        return self._inputs([each.index for each in sets])

    def near_duplicates(self, wildcards: Wildcards) -> list[str]:
        """The search's results, unless there is nothing to search."""
        is_needed = self.plan.searches_of(self._outputs(wildcards).study).own
        return self._inputs([self.plan.searches.file] if is_needed else [])

    def searched_indexes(self, wildcards: Wildcards) -> list[str]:
        if wildcards.searches != self.plan.searches.file.stem:
            sys.exit(f"error: this config's search writes {self.plan.searches.file}.")
        names = (name for search in self.plan.searches.own for name in search[:2])
        return self._inputs([t.index for name in names if (t := self.plan.testsets.get(name))])

    def _inputs(self, files: list[Any]) -> list[str]:
        """Mark files as inputs whose times do not count, since their names say what they hold."""
        if not self._is_set_up:
            self._set_up()
        return list(map(ancient, dict.fromkeys(map(str, files))))

    def _set_up(self) -> None:
        """Apply the workarounds and hooks, as Snakemake starts to build its graph."""
        self._is_set_up = True
        workarounds.ignore_times(self._workflow, self._rules_folder)
        workarounds.keep_outputs(self._rules_folder)
        workarounds.rank_last(self._workflow, "other_output")
        if self._is_planner:
            workarounds.force(self._workflow, steps.files_to_remake(self.plan))
            plan = self.plan.model_copy(update={"is_forced": self._is_forced})
            hooks.attach(self._workflow, plan, self._rules_folder)

    @cached_property
    def _is_forced(self) -> bool:
        settings = self._workflow.dag_settings
        return bool(settings.forceall or settings.forcerun or settings.forcetargets)

    def _outputs(self, wildcards: Wildcards) -> Outputs:
        slug = wildcards.get("study")
        if slug is not None and slug not in self.studies:
            sys.exit(f"error: the config has no study '{slug}'. {nearest(slug, self.studies)}")
        return self.plan.outputs_in(paths.RESULTS / "studies" / slug if slug else paths.RESULTS)

    def _pair(self, wildcards: Wildcards) -> Pair:
        shard = f"{paths.SHARDS}/{wildcards.pair}.parquet"
        if shard not in self.plan.by_shard:
            sys.exit(f"error: the config has no pair whose shard is {shard}.")
        return self.plan.by_shard[shard]

    def _pack(self, wildcards: Wildcards) -> list[Pair]:
        return [self.plan.by_shard[shard] for shard in self.plan.packs[int(wildcards.pack)]]
