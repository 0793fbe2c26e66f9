"""What the workflow's rules call. Each command reads the running plan, never the config."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from effrob.spec.plan import Plan

app = typer.Typer()


def _plan() -> "Plan":
    from effrob.flow.lifecycle import running_plan
    from effrob.store.locks import register_job

    plan = running_plan()
    register_job(plan)
    return plan


def _take_gpu(plan: "Plan", gpus: int) -> bool:
    """Take a card of this machine's, if it has any. Returns whether the job asked for one."""
    from effrob.store.locks import claim_card

    claim_card(plan)
    by_gres = "SLURM_JOB_ID" in os.environ and (plan.resources.gres or "").startswith("gpu")
    return gpus > 0 or by_gres


@app.command()
def fetch(key: str) -> None:
    from effrob.jobs.prepare import fetch_weights

    fetch_weights(_plan(), key)


@app.command()
def label(key: str, threads: int = 1) -> None:
    from effrob.jobs.prepare import label_captions

    label_captions(_plan(), key, threads)


@app.command()
def cache(key: str, threads: int = 1) -> None:
    from effrob.jobs.prepare import cache_pixels

    cache_pixels(_plan(), key, threads)


@app.command()
def infer(shard: str, threads: int = 1, gpus: int = 0) -> None:
    from effrob.jobs.infer import infer_pair

    plan = _plan()
    infer_pair(plan, plan.by_shard[shard], threads, _take_gpu(plan, gpus))


@app.command()
def pack(number: int, threads: int = 1, gpus: int = 0) -> None:
    from effrob.jobs.infer import infer_pack

    plan = _plan()
    infer_pack(plan, number, threads, _take_gpu(plan, gpus))


@app.command()
def train(number: int, threads: int = 1, gpus: int = 0) -> None:
    from effrob.jobs.train import train_pack

    plan = _plan()
    train_pack(plan, number, threads, _take_gpu(plan, gpus))


@app.command()
def import_pack(number: int) -> None:
    from effrob.jobs import import_files

    import_files.import_pack(_plan(), number)


@app.command()
def import_pair(shard: str) -> None:
    from effrob.jobs import import_files

    plan = _plan()
    import_files.import_pair(plan, plan.by_shard[shard])


@app.command()
def inputs(manifest: Path) -> None:
    from effrob.jobs.publish import mark_outdated

    plan = _plan()
    mark_outdated(plan, plan.outputs_in(manifest.parent))


@app.command()
def publish(manifest: Path) -> None:
    from effrob.jobs import publish

    plan = _plan()
    publish.publish(plan, plan.outputs_in(manifest.parent))
