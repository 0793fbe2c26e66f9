"""What the workflow's rules call. A job reads the run's saved plan, never the config."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from effrob.spec.errors import EffrobError

if TYPE_CHECKING:
    from effrob.spec.plan import Plan


def job(step: str, key: str, threads: int = 1, gpus: int = 0) -> None:
    """Run one job. Slow imports wait until a job needs them."""
    from effrob.flow.lifecycle import running_plan
    from effrob.jobs import prepare, publish
    from effrob.store.locks import register_job

    plan = running_plan()
    register_job(plan)
    match step:
        case "fetch":
            prepare.fetch_weights(plan, key)
        case "label":
            prepare.label_captions(plan, key, threads)
        case "cache":
            prepare.cache_pixels(plan, key, threads)
        case "search":
            from effrob.jobs.search import search_sets

            search_sets(plan, threads)
        case "train":
            from effrob.jobs.train import train_pack

            train_pack(plan, int(key), threads, _take_gpu(plan, gpus))
        case "infer":
            from effrob.jobs.infer import infer_pair

            infer_pair(plan, plan.by_shard[key], threads, _take_gpu(plan, gpus))
        case "pack":
            from effrob.jobs.infer import infer_pack

            infer_pack(plan, int(key), threads, _take_gpu(plan, gpus))
        case "import-pack":
            from effrob.jobs.import_files import import_pack

            import_pack(plan, int(key))
        case "import-pair":
            from effrob.jobs.import_files import import_pair

            import_pair(plan, plan.by_shard[key])
        case "inputs":
            publish.mark_outdated(plan, plan.outputs_in(Path(key).parent))
        case "publish":
            publish.publish(plan, plan.outputs_in(Path(key).parent))
        case _:
            raise EffrobError(f"No job is called '{step}'. Use `effrob run`.")


def _take_gpu(plan: "Plan", gpus: int) -> bool:
    """Reserve one of this machine's GPUs, if it has any. Returns whether the job asked for one."""
    from effrob.store.locks import claim_card

    claim_card(plan)
    by_gres = "SLURM_JOB_ID" in os.environ and (plan.resources.gres or "").startswith("gpu")
    return gpus > 0 or by_gres
