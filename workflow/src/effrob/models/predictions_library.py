"""Models that are files of predictions. They have no adapter: a job imports each file."""

from pathlib import Path

from effrob.data.class_spaces import resolve_classes
from effrob.models.library import Library
from effrob.spec.classes import ClassSpace
from effrob.spec.errors import EffrobError
from effrob.spec.models import ModelSpec, PredictionsFile


class Predictions(Library):
    takes = frozenset({"classes"})

    def side_files(self, spec: ModelSpec) -> list[Path]:
        files = [file_of(spec, testset) for testset in spec.predictions or ()]
        if folder := next((file for file in files if file.is_dir()), None):
            raise EffrobError(f"{folder} is a folder. Name an npz, Parquet or CSV file.")
        return files


def file_of(spec: ModelSpec, testset: str) -> Path:
    entry = (spec.predictions or {})[testset]
    return (entry.path if isinstance(entry, PredictionsFile) else entry).expanduser()


def own_classes(spec: ModelSpec, testset: str) -> ClassSpace | None:
    """The classes that one file has in place of the model's."""
    entry = (spec.predictions or {})[testset]
    if isinstance(entry, PredictionsFile) and entry.classes:
        return resolve_classes(entry.classes)
    return None


LIBRARY = Predictions()
