"""The `label` job. Planning names its output after the source and the settings."""

import shutil
from contextlib import suppress
from pathlib import Path

from effrob.captions.names import default_classes
from effrob.captions.recipe import Recipe, label_source, make_recipe
from effrob.captions.source_files import Source, find_source
from effrob.data.class_spaces import resolve_classes
from effrob.data.index import declared, ensure_index
from effrob.data.indexfile import read_index
from effrob.spec import paths
from effrob.spec.captions import CaptionsSpec
from effrob.spec.errors import EffrobError, some
from effrob.spec.files import FileMemo, atomic, digest
from effrob.spec.images import Images
from effrob.spec.testsets import TestSet, TestSetSpec

LABELLING_VERSION = 1
"""Raise it when the same source and settings would give other images or labels."""

LABELS, INDEX = "labels.parquet", "index.parquet"
_FOR_LABELLED_SETS = ("preset", "labels", "label_column", "split", "mappings")


def planned(spec: TestSetSpec, folder: Path, memo: FileMemo) -> TestSet:
    """The test set that `run` makes. Its counts are empty until then."""
    source, recipe, labelled = resolved(spec)
    key = _digest(source, recipe, labelled, memo)
    home = folder / key[:24]
    classes, prompts = declared(labelled)
    testset = TestSet(
        spec=labelled.model_copy(update={"path": home / LABELS}),
        index=home / INDEX,
        images=Images.stored(key, labelled.border or 0),
        digest=key,
        classes=classes,
        counts=(),
        prompts=prompts,
        notes=(*recipe.notes, *_changes_after_labelling(spec)),
    )
    # The job runs again if either of its two files is missing or damaged.
    with suppress(EffrobError):
        stored = read_index(testset.index)
        indexed = ensure_index(testset.spec, paths.INDEXES)
        if stored.name == indexed.index.stem:
            update = {"counts": indexed.counts, "decode_ms": indexed.decode_ms}
            return testset.model_copy(update=update)
    return testset


def run(spec: TestSetSpec, testset: TestSet, workers: int) -> None:
    from effrob.captions.outputs import Outputs, summary, write_outputs

    home = testset.index.parent
    memo = FileMemo(paths.FILE_DIGESTS)  # planning's, so that no byte is read again

    def as_planned() -> tuple[Source, Recipe]:
        source, recipe, labelled = resolved(spec)
        if _digest(source, recipe, labelled, memo) != testset.digest:
            raise EffrobError(
                f"{spec.path}, or its names or manifest, changed after the run was planned. "
                "Run again, to label it as it is now."
            )
        return source, recipe

    result = label_source(*as_planned(), scratch_in=home, workers=workers)
    outputs = Outputs.beside(home / LABELS)
    testset.index.unlink(missing_ok=True)
    write_outputs(result, outputs)
    as_planned()
    with atomic(testset.index) as index:  # jobs were planned with this name, before its content
        shutil.copyfile(ensure_index(testset.spec, paths.INDEXES).index, index)
    print(summary(result, outputs))


def recipe_digest(spec: TestSetSpec, memo: FileMemo) -> str:
    return _digest(*resolved(spec), memo)


def resolved(spec: TestSetSpec) -> tuple[Source, Recipe, TestSetSpec]:
    """The source, the recipe, and the settings with which the labelled file is read."""
    settings = spec.captions or CaptionsSpec()
    if unused := [key for key in _FOR_LABELLED_SETS if getattr(spec, key) is not None]:
        raise EffrobError(f"`captions` makes the labels, so remove {some(unused)}.")
    source = find_source([spec.path.expanduser()])
    if not source.has_images:
        raise EffrobError(
            f"{spec.path} holds tables, not img2dataset's images. Make a manifest with "
            "`effrob label METADATA --out FILE`, download it with img2dataset "
            "(--output_format webdataset), and give that folder as `path`, with "
            "`captions: {manifest: FILE}`. For a file that `effrob label` wrote with its images, "
            "leave out `captions`."
        )
    classes = spec.classes or default_classes(settings.names)
    recipe = make_recipe(settings, classes)
    known = {key for image_class in resolve_classes(classes) for key in image_class.keys}
    if unknown := [label for label in recipe.vocabulary.labels if label not in known]:
        raise EffrobError(
            f"{settings.manifest} has labels that are not among the classes: {some(unknown)}. "
            "Give the `classes` that it was made with."
        )
    return source, recipe, spec.model_copy(update={"classes": classes, "captions": None})


def _digest(source: Source, recipe: Recipe, labelled: TestSetSpec, memo: FileMemo) -> str:
    # A loose file's name is its sample's key. A tar has the keys inside.
    is_loose = source.kind == "samples"
    content = [(file.name if is_loose else "", memo.file_digest(file)) for file in source.files]
    return digest(
        [
            LABELLING_VERSION,
            content if is_loose else sorted(content),
            [recipe.vocabulary.labels, recipe.labeller, recipe.per_class, recipe.min_per_class],
            [(each.name, sorted(each.members)) for each in declared(labelled)[0]],
            [labelled.exclude or [], labelled.border or 0, labelled.limit, labelled.seed],
        ]
    )


def _changes_after_labelling(spec: TestSetSpec) -> list[str]:
    changes = [
        (spec.exclude, f"Left out: images that match {', '.join(spec.exclude or [])}."),
        (spec.relabel, f"Relabelled by {Path(spec.relabel or '').name}."),
        (spec.border, f"A border of {spec.border} pixels is cut from each image."),
        (spec.subset, "A subset of the test set, as the config declares."),
        (spec.limit, f"A class-balanced sample (limit: {spec.limit}, seed: {spec.seed})."),
    ]
    return [note for setting, note in changes if setting]
