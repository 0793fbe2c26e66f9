"""Commands that start a project and run the workflow."""

import os
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from effrob.spec import bundle, paths
from effrob.spec.errors import EffrobError, nearest

PASS_THROUGH = {"allow_extra_args": True, "ignore_unknown_options": True}
FullLog = Annotated[
    bool, typer.Option("--full-log", help="Print Snakemake's log instead of the progress line.")
]


def run(context: typer.Context, full_log: FullLog = False) -> None:
    """Evaluate the models in config/config.yaml, and write the reports.

    It uses all cores, unless you give --cores N. Other arguments go to Snakemake too, such as -n
    for a dry run, or --workflow-profile slurm.
    """
    _snakemake(context.args, full_log)


def demo(
    context: typer.Context,
    inputs_only: Annotated[
        bool, typer.Option("--inputs-only", help="Write the config and data, but do not run.")
    ] = False,
    full_log: FullLog = False,
) -> None:
    """Set up a small example study of digits in [DIR], and run it.

    Arguments after DIR go to Snakemake.
    """
    from effrob.demo.inputs import write_inputs

    arguments = list(context.args)
    folder = Path(arguments.pop(0) if arguments and not arguments[0].startswith("-") else ".")
    if not (folder / paths.CONFIG).exists():
        _write_config(bundle.DEMO_CONFIG, folder)
    write_inputs(folder)
    if not inputs_only:
        os.chdir(folder)
        _snakemake(arguments, full_log)


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The project's folder.")],
    study: Annotated[
        str,
        typer.Option(
            help="folders, small, imagenet, imagenet-yfcc, imagenet-laion or cifar-imagenet."
        ),
    ] = "imagenet",
) -> None:
    """Write a starter config for your own folders or for one of the field's studies."""
    starters = {file.stem: file for file in sorted(bundle.STARTERS.glob("*.yaml"))}
    if study not in starters:
        raise EffrobError(f"Unknown study '{study}'. {nearest(study, starters)}")
    if (folder / paths.CONFIG).exists():
        raise EffrobError(f"{folder / paths.CONFIG} exists. Choose another folder, or move it.")
    _write_config(starters[study], folder)
    print(f"Wrote {folder / paths.CONFIG}. Edit its data paths, then run `effrob check` there.")


def _write_config(source: Path, folder: Path) -> None:
    from effrob.spec.files import write_text

    write_text(folder / paths.CONFIG, source.read_text(encoding="utf-8"))


def _snakemake(arguments: list[str], full_log: bool) -> NoReturn:
    from effrob.cli.progress import showing
    from effrob.flow.launcher import launch

    launch(arguments, None if full_log else showing)
