"""What the workflow's rules call. Each command reads the running plan, never the config."""

import os
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from effrob.spec.plan import Plan

app = typer.Typer()


def _plan() -> "Plan":
    from effrob.flow.lifecycle import running_plan

    return running_plan()


def _asked_by_gres(plan: "Plan") -> bool:
    return "SLURM_JOB_ID" in os.environ and (plan.resources.gres or "").startswith("gpu")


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
    infer_pair(plan, plan.by_shard[shard], threads, gpus > 0 or _asked_by_gres(plan))


@app.command()
def pack(number: int, threads: int = 1, gpus: int = 0) -> None:
    from effrob.jobs.infer import infer_pack

    plan = _plan()
    infer_pack(
        plan,
        [plan.by_shard[shard] for shard in plan.packs[number]],
        threads,
        gpus > 0 or _asked_by_gres(plan),
    )


@app.command()
def tables() -> None:
    from effrob.jobs.publish import publish_tables

    publish_tables(_plan())


@app.command()
def study(key: str) -> None:
    from effrob.jobs.publish import publish_study

    publish_study(_plan(), key)
