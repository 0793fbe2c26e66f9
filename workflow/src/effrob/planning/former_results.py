"""Keeping results of release 0.2.0, whose fingerprints overlooked some files.

Such a result is taken over if it is newer than those files. It then keeps its former fingerprint
for as long as their content stays the same.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

from effrob.spec import paths
from effrob.spec.collecting import grouped
from effrob.spec.files import digest, read_record, write_record
from effrob.spec.models import Model
from effrob.spec.testsets import TestSet
from effrob.spec.training import Training, caption_words
from effrob.store import trained
from effrob.training.command_files import command_of, mentions

RECORD = paths.STATE / "former-fingerprints.json"


class FormerResults:
    """For each former fingerprint, which present one its results belong to."""

    def __init__(self) -> None:
        self._owners: dict[str, str] = read_record(RECORD) or {}
        self._n_saved = len(self._owners)

    def choose(self, former: str, present: str, is_up_to_date: Callable[[], bool]) -> str:
        """The fingerprint to use. `is_up_to_date` is asked when `former` is first seen."""
        if former not in self._owners:
            self._owners[former] = present if present == former or is_up_to_date() else former
        if self._owners[former] == present:
            return former
        # Equal only if files that the results were made with are no longer used.
        return present if present != former else digest(former)[: len(former)]

    def save(self) -> None:
        if len(self._owners) > self._n_saved:
            write_record(RECORD, self._owners)


def mark_former_outputs(models: Iterable[Model], folders: Iterable[Path]) -> None:
    """A file that was last written while that release ran a model's command is its output."""
    by_name = grouped((folder.stem, folder) for folder in folders)
    for model in models:
        if not (model.training and model.training.recipe.command):
            continue
        for folder in by_name.get(paths.slug(model.name), ()):
            record, class_map = trained.read_trained(folder), folder / "class_map.txt"
            if record and record.format == 1 and class_map.exists():
                start, end = _time(class_map), _time(folder / trained.RECORD)
                for mention in mentions(command_of(model.training)):
                    is_new = mention.file.suffix != ".py" and not mention.is_output
                    if is_new and start < _time(mention.file) < end:
                        mention.mark_as_output()


def training_is_up_to_date(
    model: Model, folder: Path | None, files: Sequence[str | Path], trainsets: Mapping[str, TestSet]
) -> bool:
    """Where its folder was deleted to save room, its shards tell when it was trained."""
    if folder is None or not (folder / trained.RECORD).exists():
        return _are_newer((paths.SHARDS / paths.slug(model.name)).glob("*.parquet"), files)
    assert model.training
    has_captions = model.training.recipe.uses("list") and (folder / trained.LIST).exists()
    return _are_newer([folder / trained.RECORD], files) and (
        not has_captions or _has_same_captions(model.training, folder, trainsets)
    )


def _has_same_captions(training: Training, folder: Path, trainsets: Mapping[str, TestSet]) -> bool:
    from effrob.data.examples import read_examples  # numpy is slow to import

    sets = [trainsets[name] for name in training.portions]
    captions = {example.caption for each in sets for example in read_examples(each)}
    classes = (one for each in sets for one in each.classes)
    captions |= {training.recipe.caption.replace("{}", caption_words(one)) for one in classes}
    return all(row["caption"] in captions for row in trained.read_list(folder))


def _are_newer(results: Iterable[Path], files: Iterable[str | Path]) -> bool:
    """Whether the results are newer than the files. False if there are no results."""
    times = list(map(_time, results))
    return bool(times) and all(_time(Path(file)) < min(times) for file in files)


def _time(file: Path) -> int:
    return file.stat().st_mtime_ns


def with_former_digests(
    models: Mapping[str, Model],
    pairs: Sequence[tuple[str, str]],
    fingerprint: Callable[[Model, str], str],
    on_disk: Mapping[str, Sequence[Path]],
) -> dict[str, Model]:
    """The same models, those whose shards are taken over with their former digest."""
    testsets = grouped(pairs)

    def has_newer_shards(model: Model) -> bool:
        assert model.former
        former = model.model_copy(update={"digest": model.former.digest})
        keys = (fingerprint(former, testset) for testset in testsets[model.name])
        shards = (shard for key in keys for shard in on_disk.get(key, ()))
        return _are_newer(shards, model.former.overlooked)

    results, chosen = FormerResults(), dict(models)
    for name in testsets:
        if former := (model := models[name]).former:
            own = results.choose(former.digest, model.digest, partial(has_newer_shards, model))
            chosen[name] = model.model_copy(update={"digest": own})
    results.save()
    return chosen
