"""`effrob run`: Snakemake in this process, with its log in a file and a display in its place."""

import io
import math
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, chdir, contextmanager, redirect_stderr
from itertools import pairwise
from typing import IO, Any, NoReturn

from effrob.flow import slurm
from effrob.flow.lifecycle import QueuedJobsError
from effrob.planning.packs import Machine
from effrob.planning.run_summary import run_summary
from effrob.spec import bundle, paths
from effrob.spec.gpus import visible_cards
from effrob.spec.plan import Plan

Display = Callable[[Plan, IO[str]], AbstractContextManager[object]]
_LAST_LINES = 25


class Launch:
    """One run of Snakemake. The workflow tells it when it has a plan, and when jobs begin."""

    def __init__(self, options: Any, display: Display | None, stack: ExitStack) -> None:
        self._options, self._stack = options, stack
        self._display = None if options.dryrun else display
        self._terminal = stack.enter_context(os.fdopen(os.dup(2), "w", buffering=1))
        self._held_back = io.BytesIO()
        self._before_jobs = stack.enter_context(ExitStack())
        self._planned: tuple[Any, Plan] | None = None
        self._has_begun = False

    @property
    def machine(self) -> Machine | None:
        """This machine's cores and GPUs, unless the jobs go to a cluster."""
        if self._options.executor not in (None, "local"):
            return None
        return Machine(self._options.cores or 1, len(visible_cards()))

    def planned(self, workflow: Any, plan: Plan) -> None:
        """Hold the log back, until it is known whether any job will run."""
        self._planned = workflow, plan
        if self._display:
            file = self._before_jobs.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            self._before_jobs.callback(lambda: (file.seek(0), self._held_back.write(file.read())))
            self._before_jobs.enter_context(_redirected(sys.stderr, file))

    def begin(self, plan: Plan) -> None:
        self._has_begun = True
        self._before_jobs.close()
        if self._display:
            paths.LOGS.mkdir(parents=True, exist_ok=True)
            log = self._stack.enter_context(paths.RUN_LOG.open("wb", buffering=0))
            log.write(self._held_back.getvalue())
            for stream in (sys.stdout, sys.stderr):
                self._stack.enter_context(_redirected(stream, log))
            self._stack.enter_context(self._display(plan, self._terminal))

    def summary(self, *, succeeded: bool) -> str:
        """What to print at the end. Snakemake has no hook for a run with nothing to do."""
        held_back = self._held_back.getvalue().decode(errors="replace")
        if self._planned is None:
            return ""
        workflow, plan = self._planned
        was_idle = succeeded and workflow.executor_plugin and not self._options.dryrun
        if not (self._has_begun or was_idle):
            return held_back.rstrip()
        os.chdir(workflow.overwrite_workdir or ".")
        words = run_summary(plan, succeeded=succeeded)
        if not self._has_begun:
            return f"Nothing to be done.\n{words}"
        if succeeded or not self._display:
            return words
        ending = paths.RUN_LOG.read_text(errors="replace").splitlines()[-_LAST_LINES:]
        return "\n".join([*([words] if words else ending), f"Snakemake's log: {paths.RUN_LOG}"])


current: Launch | None = None


def launch(arguments: list[str], display: Display | None) -> NoReturn:
    """Run Snakemake and exit. Without a display, its log goes to the terminal."""
    from snakemake.cli import args_to_api
    from snakemake.exceptions import print_exception

    global current
    refusal = None
    with ExitStack() as stack:
        try:
            parser, options = _parse(arguments)
            current = Launch(options, display, stack)
            succeeded = args_to_api(options, parser)
        except SystemExit as stop:
            refusal = stop
        except Exception as error:
            print_exception(error)
            succeeded = False
    if refusal and isinstance(queued := refusal.__cause__, QueuedJobsError):
        print(f"Waiting for an earlier run's SLURM jobs: {queued.jobs}. Or `scancel` them.")
        sys.stdout.flush()
        _relaunch_when_drained(options, arguments, display)
    if refusal:
        raise refusal
    if current and (words := current.summary(succeeded=succeeded)):
        print(words, file=sys.stdout if succeeded else sys.stderr)
    sys.exit(0 if succeeded else 1)


def _parse(arguments: list[str]) -> tuple[Any, Any]:
    from snakemake.cli import parse_args

    # Snakemake would take a folder named slurm or default in the project for the profile.
    profiles = bundle.SNAKEFILE.parent / "profiles"
    command = [
        "--snakefile",
        str(bundle.SNAKEFILE),
        "--workflow-profile",
        str(profiles / "default"),
    ]
    command += [
        str(profiles / word) if (before, word) == ("--workflow-profile", "slurm") else word
        for before, word in pairwise(["", *arguments])
    ]
    with redirect_stderr(io.StringIO()) as said:  # a line on the profile, or what is wrong
        try:
            parser, options = parse_args(command)
        except SystemExit as stop:
            sys.exit(said.getvalue().rstrip().rpartition("\n")[2] if stop.code else 0)
    return parser, options


def _relaunch_when_drained(options: Any, arguments: list[str], display: object) -> NoReturn:
    """Wait for the queued jobs, and start again, since they may have finished pairs."""
    with chdir(options.directory or "."):
        slurm.drain(math.inf)
    flags = [] if display else ["--full-log"]
    os.execv(sys.executable, [sys.executable, "-m", "effrob", "run", *flags, *arguments])


@contextmanager
def _redirected(stream: IO[str], file: IO[bytes]) -> Iterator[None]:
    """At the descriptor, which child processes and Snakemake's handlers share."""
    stream.flush()
    original = os.dup(stream.fileno())
    os.dup2(file.fileno(), stream.fileno())
    try:
        yield
    finally:
        stream.flush()
        os.dup2(original, stream.fileno())
        os.close(original)
