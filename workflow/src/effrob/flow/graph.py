"""The plan as Snakemake's rules ask for it: files and resources."""

import atexit
import gc
import os
import sys
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from effrob.flow import lifecycle
from effrob.flow.requests import cpu_requests, gpu_requests
from effrob.planning import stamps, steps
from effrob.spec import paths
from effrob.spec.errors import EffrobError, Problems
from effrob.spec.files import write_text
from effrob.spec.plan import PLAN_VARIABLE, Pair, Plan

Wildcards = Any
_EVERY_PAIR = "+all"  # stands in for a study where there is none; no slug starts with +


class Flow:
    """The main process plans. A cluster job, which parses the workflow again, reads that plan."""

    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        gc.set_threshold(100_000)  # a large graph of jobs is all live; don't keep scanning it
        try:
            self.plan = self._make_plan() if workflow.is_main_process else lifecycle.running_plan()
        except (EffrobError, OSError) as error:
            sys.exit(f"error: {error}")
        self.studies = {paths.slug(name): name for name in self.plan.studies}
        self._testsets = {paths.slug(name): name for name in self.plan.testsets}
        plan, retried = self.plan, not workflow.output_settings.dryrun
        self.cpu_job = cpu_requests(plan, retried)
        self.pair_job = gpu_requests(plan, retried, lambda wildcards: [self._pair(wildcards)])
        self.pack_job = gpu_requests(plan, retried, self._pack)
        self._started = False
        if workflow.is_main_process:
            atexit.register(self._have_last_word)

    def _make_plan(self) -> Plan:
        from effrob.planning.planner import make_plan
        from effrob.spec.config import load_config

        settings = self._workflow.config_settings
        problems = Problems()
        config = load_config(settings.configfiles or paths.CONFIG, settings.config, problems)
        return make_plan(config, problems)

    def start(self) -> None:
        try:
            lifecycle.start(self.plan)
        except (EffrobError, OSError) as error:
            sys.exit(f"error: {error}")
        os.environ[PLAN_VARIABLE] = str(self.plan.file)
        self._started = True

    def _have_last_word(self) -> None:
        """Runs at exit, since Snakemake has no hook for when it had nothing to do."""
        workflow = self._workflow
        if self._started or (workflow.executor_plugin is not None and self._was_idle()):
            lifecycle.finish(self.plan)

    def _was_idle(self) -> bool:
        return not self._workflow.dryrun and lifecycle.is_complete(self.plan)

    def marker(self, step: steps.Step, key: str) -> str:
        return steps.marker(self.plan, step, key)

    def label_inputs(self, wildcards: Wildcards) -> list[str]:
        return steps.label_markers(self.plan, self._testsets[wildcards.testset])

    def pair_inputs(self, wildcards: Wildcards) -> list[str]:
        return steps.prerequisites(self.plan, self._pair(wildcards))

    def pack_inputs(self, wildcards: Wildcards) -> list[str]:
        pairs = self._pack(wildcards)
        return sorted({file for pair in pairs for file in steps.prerequisites(self.plan, pair)})

    def evaluated_inputs(self, wildcards: Wildcards) -> list[str]:
        return self._unfinished(wildcards.study)

    def _unfinished(self, study: str) -> list[str]:
        """Finished pairs stay out of the DAG, which keeps planning fast, unless they are forced."""
        pairs = self._pairs_of(study)
        files = {
            file for t in {p.testset for p in pairs} for file in steps.label_markers(self.plan, t)
        }
        settings = self._workflow.dag_settings
        if settings.forceall or "infer" in settings.forcerun:
            return sorted(files | {pair.shard for pair in pairs})
        return sorted(files | {self._pack_of.get(p.shard, p.shard) for p in pairs if not p.done})

    def tables_inputs(self, _: Wildcards) -> list[str]:
        keys = list(self.studies) or [_EVERY_PAIR]
        output = paths.RESULTS / "accuracy.csv"
        return self._awaited(keys, lambda: stamps.tables_are_current(self.plan), output)

    def study_inputs(self, wildcards: Wildcards) -> list[str]:
        name = self.studies[wildcards.study]
        output = paths.study_folder(name) / "report.html"
        return self._awaited(
            [wildcards.study], lambda: stamps.study_is_current(self.plan, name), output
        )

    def _pairs_of(self, study: str) -> Sequence[Pair]:
        return self.plan.pairs if study == _EVERY_PAIR else self.plan.pairs_of(self.studies[study])

    def _awaited(
        self, studies: list[str], is_current: Callable[[], bool], output: Path
    ) -> list[str]:
        if not self._workflow.is_main_process:
            return []
        markers = [self.marker("evaluated", key) for key in studies if self._unfinished(key)]
        if not markers and is_current():
            return []
        now = self._outdated_at
        if output.exists() and output.stat().st_mtime >= now:
            os.utime(output, (now - 1, now - 1))  # from a clock that runs ahead
        return [*markers, str(paths.OUTDATED)]

    @cached_property
    def _outdated_at(self) -> float:
        """Renews the input that tells Snakemake, by its time and content, that a stamp is old."""
        write_text(paths.OUTDATED, self.plan.run)
        return paths.OUTDATED.stat().st_mtime

    @cached_property
    def _pack_of(self) -> dict[str, str]:
        packs = enumerate(self.plan.packs)
        return {shard: self.marker("pack", str(i)) for i, pack in packs for shard in pack}

    def _pair(self, wildcards: Wildcards) -> Pair:
        shard = f"{paths.SHARDS}/{wildcards.pair}.parquet"
        if shard not in self.plan.by_shard:
            sys.exit(f"error: the config has no pair whose shard is {shard}.")
        return self.plan.by_shard[shard]

    def _pack(self, wildcards: Wildcards) -> list[Pair]:
        return [self.plan.by_shard[shard] for shard in self.plan.packs[int(wildcards.pack)]]
