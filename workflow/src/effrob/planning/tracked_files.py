"""What `effrob check` says of the files behind each entry that runs the user's own code."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from effrob.models.factory_library import factory_file
from effrob.models.factory_sources import named_files
from effrob.spec.errors import some
from effrob.spec.inputs import distinct_files
from effrob.spec.models import Model
from effrob.training.command_files import command_files, command_of

_MOST_SHOWN = 30


def describe_tracked_files(models: Iterable[Model]) -> Iterator[str]:
    """Entries that track the same files share their lines."""
    entries: dict[tuple[str, ...], dict[str, None]] = {}
    described: dict[str, tuple[str, ...]] = {}
    for model in models:
        spec, training = model.spec, model.training
        if spec.factory or (spec.train and (spec.train.command or spec.train.inputs)):
            key = repr((spec.factory, spec.args, spec.inputs, spec.uses_published_weights))
            key += repr(training and (training.zoo, training.files))
            if key not in described:
                described[key] = tuple(_lines(model))
            entries.setdefault(described[key], {})[training.zoo if training else model.name] = None
    for lines, names in entries.items():
        yield f"Files of {some(names)}:"
        yield from (f"  {line}" for line in lines)
    if entries:
        yield (
            "When a tracked file changes, its model is evaluated or trained again. Installed "
            "packages and environment variables are not tracked. List any other file that matters "
            "in `inputs`."
        )


def _lines(model: Model) -> Iterator[str]:
    spec, training = model.spec, model.training
    if spec.factory:
        tracked = list(map(Path, model.files))
        named = named_files(factory_file(spec.factory), spec)
        checkpoints = [spec.checkpoint.expanduser()] if spec.checkpoint else []
        yield _line("tracked for the factory", distinct_files(tracked, besides=checkpoints))
        if untracked := distinct_files(named, besides=tracked):
            yield _line("named by the factory, but not tracked", untracked)
    if training and (training.recipe.command or training.files):
        yield _line("tracked for the training", distinct_files(map(Path, training.files)))
        if training.recipe.command and training.fingerprint:
            command, recipe = command_of(training), training.recipe
            if untracked := command_files(command, command, recipe.inputs).untracked:
                yield _line("named by the command, but not tracked", untracked)


def _line(title: str, files: list[Path]) -> str:
    names = (f"{file}/" if file.is_dir() else str(file) for file in files)
    return f"{title}: {some(names, _MOST_SHOWN) or 'no file'}"
