"""The training job: one model or several, among which a failure loses only its own."""

import sys
from functools import cached_property, partial
from typing import TYPE_CHECKING

from effrob.jobs.isolation import Task, work_through
from effrob.models.library import process_key
from effrob.planning import steps
from effrob.spec.collecting import grouped
from effrob.spec.errors import EffrobError, some
from effrob.spec.models import Model
from effrob.spec.plan import Plan
from effrob.spec.training import Training
from effrob.store import trained
from effrob.store.task_status import Tracker
from effrob.training.command import run_command
from effrob.training.input_checks import unchanged_inputs
from effrob.training.lists import Drawn, Sampler, write_list

if TYPE_CHECKING:
    from effrob.training.trainer import Trainer


def train_pack(plan: Plan, number: int, threads: int, gpu: bool) -> None:
    """Succeeds though a model has failed, so that the others are evaluated.

    It fails if all did, or if a retry with more memory may help.
    """
    names, job = plan.train_packs[number], _Job(plan, threads, gpu)
    tasks = sorted((job.task(plan.models[name]) for name in names), key=lambda task: task.process)
    if tasks[0].process != tasks[-1].process:
        import effrob.training.trainer  # noqa: F401 (once, and not in each process)
    may_pass_later = work_through(plan, tasks)
    failed = [task for task in tasks if not task.is_done()]
    message = f"{len(failed)} of {len(tasks)} models failed: {some(task.log for task in failed)}"
    if failed and (may_pass_later or len(failed) == len(tasks)):
        raise EffrobError(message)
    if failed:
        print(message, file=sys.stderr)


class _Job:
    def __init__(self, plan: Plan, threads: int, gpu: bool) -> None:
        self._plan, self._threads, self._gpu = plan, threads, gpu
        self._sampler = Sampler(plan.trainsets)
        # Entries that evaluate different checkpoints of one command share its training.
        trainings = filter(None, (plan.models[name].training for name in plan.to_train))
        self._wanted = grouped((training.fingerprint, training) for training in trainings)

    def task(self, model: Model) -> Task:
        training = model.training
        assert training
        wanted = self._wanted.get(training.fingerprint, [])
        return Task(
            key=steps.training_key(training),
            fingerprint=training.fingerprint,
            log=steps.training_log(training),
            is_done=partial(_is_done, training, wanted),
            run=partial(self._train if wanted else self._relist, model, training),
            process=process_key(model) if wanted and training.recipe.method else "",
        )

    def _train(self, model: Model, training: Training, tracker: Tracker) -> None:
        if (training.folder / trained.RECORD).exists():
            trained.set_aside(training.folder)
        draws = self._list(model, training)
        sizes = ", ".join(f"{len(drawn.rows):,} images of {drawn.name}" for drawn in draws)
        print(f"{model.name}: {sizes}", flush=True)
        if training.recipe.command:
            result = run_command(training, draws, model.classes or (), self._threads)
        else:
            print(f"Device: {self._trainer.device_name}", flush=True)
            tracker.advance(0, self._trainer.device_name)
            with unchanged_inputs(training):
                result = self._trainer.train(model, draws)
        trained.write_trained(training, result)
        (training.folder / trained.RESUME).unlink(missing_ok=True)
        print(f"Wrote {training.folder}")

    def _relist(self, model: Model, training: Training, _: Tracker) -> None:
        self._list(model, training)
        if result := trained.read_trained(training.folder):
            trained.write_trained(training, result)

    def _list(self, model: Model, training: Training) -> list[Drawn]:
        draws, recipe = self._sampler.draws(training, model.classes or ()), training.recipe
        write_list(
            training.folder / trained.LIST, draws, recipe.caption if recipe.command else None
        )
        return draws

    @cached_property
    def _trainer(self) -> "Trainer":
        from effrob.training.trainer import Trainer  # a command's job never imports torch

        return Trainer(self._plan.inference, self._threads, self._gpu)


def _is_done(training: Training, wanted: list[Training]) -> bool:
    are_sound = all(trained.condition_of(one) is trained.Condition.SOUND for one in wanted)
    return are_sound and trained.has_list(training)
