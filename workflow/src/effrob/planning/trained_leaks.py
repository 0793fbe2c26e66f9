"""Test images that an entry was trained on, where it loads weights that effrob trained earlier.

Such weights stay as they are when a set changes, so a holdout does not keep the two apart.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path

from effrob.data.indexfile import read_index
from effrob.spec.collecting import grouped
from effrob.spec.errors import some
from effrob.spec.files import read_record
from effrob.spec.models import Model
from effrob.spec.testsets import TestSet
from effrob.store import trained

Sets = Mapping[str, TestSet]


def trained_leak_warnings(
    pairs: Iterable[tuple[Model, str]], trainsets: Sets, testsets: Sets
) -> list[str]:
    leaks = trained_leaks(pairs, trainsets, testsets)
    affected = grouped((leak, model) for model, _, leak in leaks)
    return [f"{some(dict.fromkeys(models), 10)}: {leak}" for leak, models in affected.items()]


def trained_leaks(
    pairs: Iterable[tuple[Model, str]], trainsets: Sets, testsets: Sets
) -> Iterator[tuple[str, str, str]]:
    """The model, the test set and a warning, for each pair that needs one."""

    @cache
    def leak(folder: Path, name: str) -> str:
        if (seen := _training_images(folder, trainsets, testsets)) is None:
            return (
                "it may be tested on its own training images. The sets have changed since "
                f"{folder.name} was trained, so its training images are no longer known. Train it "
                "again."
            )
        index = read_index(testsets[name].index)
        shared = [own for own, image in zip(index.ids, index.digests, strict=True) if image in seen]
        if not shared:
            return ""
        return (
            f"its weights from {folder.name} were trained on {len(shared):,} of the "
            f"{len(index.ids):,} images of the test set {name} ({some(shared, 3)}), which inflates "
            "its accuracy there. Load weights that were trained on the sets as they are now."
        )

    folders: dict[str, list[Path]] = {}
    for model, name in pairs:
        if model.name not in folders:
            files = [*model.files, *(model.training.files if model.training else ())]
            folders[model.name] = trained.folders_above(files)
        if exported := model.exported.get(name):
            yield from ((model.name, name, warning) for warning in exported.leaks)
        for folder in folders[model.name]:
            if name in testsets and testsets[name].index.exists() and leak(folder, name):
                yield model.name, name, leak(folder, name)


def _training_images(folder: Path, trainsets: Sets, testsets: Sets) -> set[bytes] | None:
    """Release 0.2.0 kept no digests, so its list is looked up by id and label."""
    if (digests := read_record(folder / trained.DIGESTS)) is not None:
        return set(map(bytes.fromhex, digests))
    if not (folder / trained.LIST).exists():
        return None
    rows = [(row["trainset"], row["id"], row["label"]) for row in trained.read_list(folder)]
    known = {}
    for name in {row[0] for row in rows} & trainsets.keys():
        held_out = [testsets[name]] if name in testsets and testsets[name].holdout else []
        for side in (trainsets[name], *held_out):
            index = read_index(side.index)
            for own, label, image in zip(index.ids, index.labels, index.digests, strict=True):
                known[name, own, side.classes[label].name] = image
    return {known[row] for row in rows} if known.keys() >= set(rows) else None
