"""`effrob label`: a labelled test set from captions or tags."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from effrob.spec.errors import EffrobError
from effrob.spec.pool import usable_cores

MAX_DEFAULT_WORKERS = 4


def label(
    metadata: Annotated[
        list[Path],
        typer.Argument(
            help="Files or folders with captions: tables (Parquet, CSV, TSV, JSON Lines), "
            "YFCC100M's TSV, or img2dataset's output."
        ),
    ],
    out: Annotated[
        Path,
        typer.Option(help="The Parquet file to write. Tables of counts are written beside it."),
    ],
    per_class: Annotated[
        int | None, typer.Option(min=1, help="Images to take from each class.", show_default="50")
    ] = None,
    min_per_class: Annotated[
        int | None,
        typer.Option(
            min=1, help="Leave out classes that match fewer images than this.", show_default="100"
        ),
    ] = None,
    spares: Annotated[
        int | None,
        typer.Option(
            min=0,
            help="Extra URLs to list for each class, to replace dead links.",
            show_default="as many as --per-class",
        ),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="The seed for sampling the images.")] = 0,
    names: Annotated[
        str, typer.Option(help="The class names to look for: open_clip, wordnet, or a file.")
    ] = "open_clip",
    classes: Annotated[
        str | None,
        typer.Option(
            help="The classes: a built-in list such as imagenet-r, or a file.",
            show_default="imagenet-1k",
        ),
    ] = None,
    tags: Annotated[
        bool,
        typer.Option(
            "--tags", help="Read the text as comma-separated tags. Always on for YFCC100M."
        ),
    ] = False,
    manifest: Annotated[
        Path | None,
        typer.Option(
            help="Take the labels from this earlier output of `effrob label`. METADATA is "
            "then the folder where img2dataset downloaded its URLs."
        ),
    ] = None,
    id_column: Annotated[str | None, typer.Option(help="The title of the column of ids.")] = None,
    url_column: Annotated[str | None, typer.Option(help="The title of the column of URLs.")] = None,
    text_column: Annotated[
        str | None, typer.Option(help="The title of the column of captions or tags.")
    ] = None,
    workers: Annotated[
        int | None,
        typer.Option(min=1, help="The number of processes.", show_default="the cores, up to 4"),
    ] = None,
) -> None:
    """Build a labelled test set by matching class names in captions or tags."""
    from effrob.captions.columns import Columns
    from effrob.captions.outputs import Outputs, summary, write_outputs
    from effrob.captions.recipe import label_source, make_recipe
    from effrob.captions.source_files import find_source
    from effrob.spec.captions import CaptionsSpec

    if out.suffix.lower() != ".parquet" or out.is_dir():
        raise EffrobError(f"--out must name a file that ends in .parquet, not {out}.")
    if manifest and (seed or tags or classes or names != "open_clip"):
        raise EffrobError(
            "A manifest already has its labels and its order. "
            "Leave out --names, --classes, --tags and --seed, or make it again with them."
        )
    outputs = Outputs.beside(out)
    settings_files = [Path(name) for name in (manifest, names, classes) if name]
    _refuse_overwriting(outputs, [*metadata, *filter(Path.is_file, settings_files)])
    source = find_source(metadata)
    if manifest and not source.has_images:
        raise EffrobError(
            f"{metadata[0]} holds no images. With --manifest, name the folder that img2dataset "
            "wrote with --output_format webdataset or files."
        )
    if spares and source.has_images:
        raise EffrobError("These images are already downloaded. Leave out --spares.")

    settings = CaptionsSpec(
        per_class=per_class,
        min_per_class=min_per_class,
        seed=seed,
        names=names,
        tags=tags,
        manifest=manifest,
    )
    recipe = make_recipe(settings, classes)
    if spares is None:
        spares = 0 if source.has_images else recipe.per_class
    columns = Columns(id_column, url_column, text_column)
    workers = workers or min(usable_cores(), MAX_DEFAULT_WORKERS)
    result = label_source(source, recipe, out.parent, workers, spares, columns)
    write_outputs(result, outputs)
    typer.echo(summary(result, outputs))


def _refuse_overwriting(outputs: Iterable[Path], inputs: list[Path]) -> None:
    read = {path.resolve(): path for path in inputs}
    for output in outputs:
        for place in (output.resolve(), *output.resolve().parents):
            if place in read:
                raise EffrobError(
                    f"{output} would be written over, or into, the input {read[place]}. "
                    "Give --out another place."
                )
