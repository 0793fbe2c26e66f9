"""`effrob fit`: a study's outputs from tables of accuracies."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from effrob.spec.display import SHAPES
from effrob.spec.errors import EffrobError
from effrob.spec.studies import DEFAULT_MARGIN, Metric, ScaleName, Unit

Repeated = list[str] | None
DISPLAY_PANEL = "Figures and pages"


def _look(form: str, meaning: str, *flags: str) -> Any:
    return Option(*flags, metavar=form, help=meaning, rich_help_panel=DISPLAY_PANEL)


def fit(
    tables: Annotated[
        list[Path],
        Argument(
            metavar="TABLE...",
            help="Accuracies in CSV, TSV, JSON Lines or Parquet: a row per model and a column per "
            "test set, or a row per model and test set. timm's and open_clip's tables work too.",
        ),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the outputs.")],
    id_sets: Annotated[
        Repeated, Option("--id", metavar="SET", help="An in-distribution (ID) test set.")
    ] = None,
    ood: Annotated[
        Repeated, Option(metavar="SET", help="An out-of-distribution (OOD) test set.")
    ] = None,
    baseline: Annotated[
        Repeated,
        Option(metavar="GROUP", help="Fit the baseline to this group. Other groups are held out."),
    ] = None,
    saved: Annotated[
        Path | None,
        Option(
            "--fit",
            metavar="FILE",
            help="Use a saved baseline in place of --baseline: a fit.json, or the built-in "
            "taori2020.",
        ),
    ] = None,
    contrast: Annotated[
        Repeated,
        Option(metavar="GROUP,AGAINST", help="Also compare these two groups."),
    ] = None,
    primary: Annotated[
        str | None,
        Option(
            metavar="GROUP[,AGAINST]",
            help="The one comparison that you planned. Its p-value is not adjusted for the others.",
        ),
    ] = None,
    margin: Annotated[
        float,
        Option(metavar="POINTS", help="The largest gap at which two groups count as the same."),
    ] = DEFAULT_MARGIN,
    metric: Annotated[
        Metric | None, Option(help="The metric in the tables.", show_default="top1")
    ] = None,
    scale: Annotated[
        ScaleName | None,
        Option(help="The scale on which the baseline is linear.", show_default="logit"),
    ] = None,
    min_accuracy: Annotated[
        Repeated,
        Option(
            metavar="[SET=]PERCENT",
            help="Leave out models below this accuracy on SET, or on any ID set.",
        ),
    ] = None,
    group: Annotated[
        Repeated,
        Option(
            metavar="GROUP=PATTERN",
            help="Put models whose names match in GROUP. The first match wins.",
        ),
    ] = None,
    family: Annotated[
        Repeated,
        Option(
            metavar="FAMILY=PATTERN",
            help="Count models whose names match as one run, such as its checkpoints. In FAMILY, "
            "{1} stands for the text that the first * matched.",
        ),
    ] = None,
    only: Annotated[
        Repeated, Option(metavar="GROUP", help="Use only the models of these groups.")
    ] = None,
    column: Annotated[
        Repeated,
        Option(
            metavar="NAME=COLUMN",
            help="The table's own title for a column. NAME is a test set, model, group, family, "
            "order, testset, top1 or n.",
        ),
    ] = None,
    id_column: Annotated[
        Repeated,
        Option(
            metavar="OOD:ID=COLUMN",
            help="The column with ID accuracy on only the classes of this OOD set.",
        ),
    ] = None,
    suite: Annotated[
        Repeated,
        Option(
            metavar="SET=PATTERN",
            help="Make one test set from the mean of several columns, whose titles are like "
            "'c_{corruption}_{severity}'.",
        ),
    ] = None,
    imagenet_c: Annotated[
        Repeated,
        Option(
            metavar="SET=PATTERN", help="As --suite, for ImageNet-C's own files. Adds CE and mCE."
        ),
    ] = None,
    size: Annotated[
        Repeated,
        Option(
            metavar="SET=N",
            help="A test set's number of images, so that intervals include its sampling noise.",
        ),
    ] = None,
    unit: Annotated[
        Unit | None, Option(help="The unit of the accuracies, if their values do not show it.")
    ] = None,
    resamples: Annotated[int, Option(help="The number of bootstrap resamples.")] = 1000,
    seed: Annotated[int, Option(help="The seed for the bootstrap.")] = 0,
    model_name: Annotated[
        Repeated, _look("MODEL=TEXT", "Show a model as TEXT. If its name has =, use 'A=1 = TEXT'.")
    ] = None,
    group_name: Annotated[Repeated, _look("GROUP=TEXT", "Show a group as TEXT.")] = None,
    testset_name: Annotated[Repeated, _look("SET=TEXT", "Show a test set as TEXT.")] = None,
    colour: Annotated[
        Repeated, _look("GROUP=COLOUR", "A CSS colour name, or #rrggbb.", "--colour", "--color")
    ] = None,
    shape: Annotated[Repeated, _look("GROUP=SHAPE", f"One of {', '.join(SHAPES)}.")] = None,
    label: Annotated[Repeated, _look("PATTERN", "Label these models' points.")] = None,
    diagonal: Annotated[
        bool, Option("--diagonal", help="Draw y = x.", rich_help_panel=DISPLAY_PANEL)
    ] = False,
    curves: Annotated[
        bool,
        Option(
            help="Draw a curve through each family that has an order.",
            rich_help_panel=DISPLAY_PANEL,
        ),
    ] = True,
) -> None:
    """Measure effective robustness from tables of accuracies, and write the report.

    To name several test sets, groups or patterns, repeat the option.
    """
    from effrob import api
    from effrob.analysis.tables.cells import to_count

    if saved is None:
        for flag, given in [("--id", id_sets), ("--ood", ood), ("--baseline", baseline)]:
            if not given:
                raise EffrobError(f"Missing option {flag}. Give it, or a saved fit with --fit.")
    if out.exists() and not out.is_dir():
        raise EffrobError(f"--out {out} is a file. Name a folder.")
    sizes = {name: to_count(f"--size {name}", n) for name, n in _pairs("--size", "SET=N", size)}
    result = api.fit(
        tables,
        id=id_sets or (),
        ood=ood or (),
        baseline=baseline or (),
        saved=saved,
        contrasts=_pairs("--contrast", "GROUP,AGAINST", contrast, ","),
        primary=[name.strip() for name in primary.split(",")] if primary else None,
        margin=margin,
        metric=metric,
        scale=scale,
        min_accuracy=_floors(min_accuracy or []),
        groups=only or None,
        group_rules=_pairs("--group", "GROUP=PATTERN", group),
        family_rules=_pairs("--family", "FAMILY=PATTERN", family),
        columns=dict(_pairs("--column", "NAME=COLUMN", column)),
        id_columns=_id_columns(id_column),
        sizes={name: n for name, n in sizes.items() if n},
        suites={
            name: {"columns": pattern, "imagenet_c": flag == "--imagenet-c"}
            for flag, values in (("--suite", suite), ("--imagenet-c", imagenet_c))
            for name, pattern in _pairs(flag, "SET=PATTERN", values)
        },
        unit=unit,
        resamples=resamples,
        seed=seed,
        name=out.resolve().name,
        display={
            "model_names": dict(_pairs("--model-name", "MODEL=TEXT", model_name)),
            "group_names": dict(_pairs("--group-name", "GROUP=TEXT", group_name)),
            "testset_names": dict(_pairs("--testset-name", "SET=TEXT", testset_name)),
            "colours": dict(_pairs("--colour", "GROUP=COLOUR", colour)),
            "shapes": dict(_pairs("--shape", "GROUP=SHAPE", shape)),
            "labels": label or [],
            "diagonal": diagonal,
            "curves": curves,
        },
    )
    report = api.write(result, out)

    from effrob.report.answer import summary

    typer.echo(summary(result))
    typer.echo(f"\nReport: {report}")


def _pairs(flag: str, form: str, values: Repeated, mark: str = "=") -> list[tuple[str, str]]:
    pairs = []
    for value in values or []:
        between = f" {mark} " if f" {mark} " in value else mark  # so that a name can hold the mark
        left, _, right = (part.strip() for part in value.partition(between))
        if not (left and right):
            raise EffrobError(f"{flag} takes {form}, not '{value}'.")
        pairs.append((left, right))
    return pairs


def _id_columns(values: Repeated) -> dict[str, dict[str, str]]:
    columns: dict[str, dict[str, str]] = {}
    for sets, column in _pairs("--id-column", "OOD:ID=COLUMN", values):
        ood, _, id_set = sets.partition(":")
        if not id_set:
            raise EffrobError(f"--id-column takes OOD:ID=COLUMN, not '{sets}={column}'.")
        columns.setdefault(ood, {})[id_set] = column
    return columns


def _floors(values: list[str]) -> float | dict[str, float]:
    form = "one PERCENT, or SET=PERCENT for each set"
    try:
        if len(values) == 1 and "=" not in values[0]:
            return float(values[0].removesuffix("%"))
        pairs = _pairs("--min-accuracy", form, values)
        return {name: float(percent.removesuffix("%")) for name, percent in pairs} or 0
    except ValueError:
        raise EffrobError(f"--min-accuracy takes {form}, not '{' '.join(values)}'.") from None
