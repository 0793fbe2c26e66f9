"""Commands that look at a project without running it."""

import json
import os
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from effrob.spec import paths
from effrob.spec.collecting import grouped
from effrob.spec.errors import EffrobError, Problems, some

if TYPE_CHECKING:
    from effrob.spec.config import Config
    from effrob.spec.plan import Plan

ConfigFile = Annotated[Path, typer.Option("--configfile", help="The config to read.")]


def _load(file: Path) -> tuple["Config", Problems]:
    """The config's valid entries, and its mistakes, to which planning adds its own."""
    from effrob.spec.config import load_config

    problems = Problems()
    return load_config(file, problems=problems), problems


def _plan(file: Path) -> "Plan":
    from effrob.planning.planner import make_plan

    return make_plan(*_load(file))


def check(
    configfile: ConfigFile = paths.CONFIG,
    quick: Annotated[
        bool,
        typer.Option(
            "--quick",
            help="Do not decode every image, or load weights or predictions. "
            "New images are still read once, for their checksums.",
        ),
    ] = False,
    device: Annotated[
        bool,
        typer.Option(
            "--device", help="Check only that the GPU's results match the CPU's. Needs no data."
        ),
    ] = False,
    slurm: Annotated[
        bool,
        typer.Option(
            "--slurm",
            help="With --device: check a compute node, as the config's `resources` ask for it.",
        ),
    ] = False,
) -> None:
    """Check the config, data, models and study design, without evaluating anything."""
    if slurm and not device:
        raise EffrobError("--slurm goes with --device. The other checks need no compute node.")
    if slurm:
        _submit_device_check(configfile)
    elif device:
        _check_device()
    else:
        _check_project(configfile, quick)


def _check_device() -> None:
    from effrob.inference.device_check import check_device
    from effrob.spec.gpus import visible_cards
    from effrob.spec.pool import usable_cores

    cores_per_card = max(usable_cores() // max(len(visible_cards()), 1), 1)
    check_device(cores_per_card, gpu_requested="SLURM_JOB_ID" in os.environ)


def _submit_device_check(configfile: Path) -> None:
    from effrob.flow.slurm import run_on_a_gpu_node
    from effrob.spec.config import load_config
    from effrob.spec.resources import Resources

    request = load_config(configfile).resources.for_inference(Resources(runtime=15), pairs=1)
    run_on_a_gpu_node(request, [sys.executable, "-u", "-m", "effrob", "check", "--device"])


def _check_project(configfile: Path, quick: bool) -> None:
    from effrob.planning.check import check_config, check_images, check_predictions, check_weights
    from effrob.planning.tracked_files import describe_tracked_files
    from effrob.spec.suites import one_of_each_suite

    config, problems = _load(configfile)
    checked = check_config(config, problems)
    trainsets = {f"{name} (training)": each for name, each in checked.trainsets.items()}
    for name, testset in (trainsets | one_of_each_suite(checked.testsets)).items():
        counts = {c.name: n for c, n in zip(testset.classes, testset.counts, strict=False) if n}
        if counts:
            ends = sorted({min(counts.values()), max(counts.values())})
            per_class = " to ".join(f"{count:,}" for count in ends)
            print(
                f"{name}: {sum(counts.values()):,} images in {len(counts):,} of "
                f"{len(testset.classes):,} classes, {per_class} per class: {some(counts, 20)}"
            )
        else:
            print(f"{name}: to be labelled from captions, with {len(testset.classes):,} classes")
        for note in filter(None, (testset.holdout, *testset.notes)):
            print(f"  {note}")
    groups = Counter(model.group for model in checked.models.values())
    print(f"{len(checked.models):,} models: {', '.join(f'{n} {g}' for g, n in groups.items())}")
    for line in describe_tracked_files(checked.models.values()):
        print(line)
    for warning in checked.warnings:
        print(f"warning: {warning}")
    for name, design in checked.designs.items():
        verdict = "may not be able to answer" if design.warnings else "can answer"
        print(f"Study {name}: the design {verdict}. Independent runs: {design.runs}.")
        for kind, lines in ("warning", design.warnings), ("note", design.notes):
            for line in lines:
                print(f"  {kind}: {line}")
    if not quick:
        check_images(checked, problems)
        check_predictions(checked, problems)
        if unfetched := check_weights(checked, problems):
            print(
                f"Not checked: whether the weights of {some(unfetched)} load. `effrob run` will "
                "download them."
            )
    problems.raise_any()
    has_warned = checked.warnings or any(design.warnings for design in checked.designs.values())
    verdict = "No error, but see the warnings above." if has_warned else "No problem found."
    print(f"{len(checked.pairs):,} pairs. {verdict}")


def status(configfile: ConfigFile = paths.CONFIG) -> None:
    """Show for each model and test set whether it is done, running, missing or failed."""
    from effrob.flow import slurm
    from effrob.planning.status import failures, state_of
    from effrob.store import locks

    plan, queued = _plan(configfile), slurm.queued_jobs()
    active = [locks.active_run(), *locks.runs_with_live_jobs()]
    active += slurm.submitting_runs() if queued else []
    states = {(p.model, p.testset): state_of(plan, p, active) for p in plan.pairs}
    suite_of = {name: suite for suite, members in plan.suites.items() for name in members}
    evaluated = (name for name, testset in plan.testsets.items() if not testset.scored_from)
    columns = grouped((suite_of.get(name, name), name) for name in evaluated)

    def cell(model: str, testsets: list[str]) -> str:
        counts = Counter(states.get((model, name), "-") for name in testsets)
        return ", ".join(f"{n} {state}" if testsets[1:] else state for state, n in counts.items())

    grid = [["model", *columns]]
    grid += [[m, *(cell(m, testsets) for testsets in columns.values())] for m in plan.models]
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    for row in grid:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    print("\n" + ", ".join(f"{n:,} {state}" for state, n in Counter(states.values()).items()))
    if queued:
        print(f"Jobs in SLURM's queue: {some(queued)}")
    for failure in failures(plan, active):
        print(failure)


def partial(configfile: ConfigFile = paths.CONFIG) -> None:
    """Write tables and reports from the results so far, into results/partial/."""
    from effrob.jobs.partial import write_partial

    write_partial(_plan(configfile))
    print((paths.PARTIAL / "warnings.txt").read_text("utf-8"), end="")
    print(f"Report: {(paths.PARTIAL / 'index.html').absolute()}")


def prune(
    configfile: ConfigFile = paths.CONFIG,
    delete: Annotated[bool, typer.Option("--delete", help="Delete them too.")] = False,
) -> None:
    """List the predictions, trained models and studies that the config no longer has."""
    from effrob.flow import lifecycle
    from effrob.planning import prune
    from effrob.store.locks import runs_with_live_jobs

    if delete:
        lifecycle.take_results("prune")
        if runs_with_live_jobs():
            raise EffrobError("Jobs of a killed run are still running. Wait, or stop them.")
    files = prune.unused_files(*_load(configfile))
    size = f"{len(files):,} files, {sum(file.stat().st_size for file in files) / 1e6:,.1f} MB"
    for file in files:
        print(file)
    if delete:
        prune.delete(files)
    print(f"Deleted {size}." if delete else f"Dry run: --delete would remove {size}.")


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    configfile: ConfigFile = paths.CONFIG,
) -> None:
    """Write a project with the predictions, labels and studies, and no images or weights."""
    from effrob.export.project import export

    plan = export(*_load(configfile), folder)
    print(
        f"Exported {len(plan.models):,} models on {len(plan.testsets):,} test sets to {folder}. "
        "`effrob run` there writes the tables and reports."
    )


def schema() -> None:
    """Print the config's JSON Schema, for editors."""
    from effrob.spec.config import Config

    print(json.dumps(Config.model_json_schema(), indent=2, ensure_ascii=False))
