"""The `effrob` command. Commands import their work when they run, to keep start-up short."""

import gc
import sys

import typer

from effrob.cli import fit, job, label, project, run
from effrob.spec.errors import EffrobError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command(context_settings=run.PASS_THROUGH)(run.run)
app.command(context_settings=run.PASS_THROUGH)(run.demo)
app.command()(run.init)
app.command()(fit.fit)
app.command()(label.label)
app.command()(project.check)
app.command()(project.status)
app.command()(project.partial)
app.command()(project.prune)
app.command()(project.export)
app.command()(project.schema)
app.command(hidden=True)(job.job)


@app.callback()
def _effrob() -> None:
    """Test whether a classifier is more robust to a shift than its accuracy predicts."""


def main() -> None:
    gc.set_threshold(100_000)  # at the usual 700, collecting takes a quarter of PyTorch's import
    try:
        app(prog_name="effrob")
    except (EffrobError, OSError) as error:
        sys.exit(f"error: {error}")
    finally:
        gc.freeze()  # or Python searches every library's objects once more as it exits
