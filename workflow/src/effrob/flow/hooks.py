"""What happens around Snakemake's jobs, whether effrob is the workflow or a module of it."""

import sys
from functools import partial
from typing import Any

from effrob.flow import launcher, lifecycle, slurm, workarounds
from effrob.flow.card_check import refuse_unusable_card
from effrob.planning.run_summary import run_summary
from effrob.spec.errors import EffrobError
from effrob.spec.gpus import visible_cards
from effrob.spec.plan import Plan


def attach(workflow: Any, plan: Plan, rules_folder: str) -> None:
    finish = partial(_finish, workflow, plan, rules_folder)
    workarounds.join_hooks(
        workflow,
        {
            "onstart": partial(_start, workflow, plan),
            "onsuccess": partial(finish, succeeded=True),
            "onerror": partial(finish, succeeded=False),
        },
    )


def _start(workflow: Any, plan: Plan) -> None:
    if workflow.local_exec:
        plan = plan.model_copy(update={"cards": visible_cards()})
    try:
        if workflow.local_exec:
            refuse_unusable_card(plan)
        notices = lifecycle.start(plan)
    except (EffrobError, OSError) as error:
        raise SystemExit(f"error: {error}") from error
    if workflow.executor_plugin.name == "slurm":
        slurm.note_submission(plan, str(workflow.workdir_init))
        workarounds.cap_polling(workarounds.executor_of(workflow))
        workarounds.retry_lost_jobs(workarounds.executor_of(workflow))
    workarounds.stop_on_sigterm(workflow.scheduler)
    for notice in notices:
        print(notice, flush=True)
    if launcher.current:
        launcher.current.begin(plan)


def _finish(workflow: Any, plan: Plan, rules_folder: str, *, succeeded: bool) -> None:
    lifecycle.finish(plan, succeeded=succeeded)
    workarounds.drop_metadata(workflow, rules_folder)
    if not launcher.current:
        print(run_summary(plan, succeeded=succeeded), file=sys.stdout if succeeded else sys.stderr)
