"""A trained model's folder: its list of images, its weights, and a record with their checksums.

No rule declares these files, so Snakemake never deletes a finished or a resumable training.
"""

import csv
import re
import shutil
from collections.abc import Callable, Iterable
from enum import Enum, auto
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from effrob.spec import paths
from effrob.spec.base import Frozen
from effrob.spec.errors import EffrobError, some
from effrob.spec.files import digest, file_digest, read_record, write_record
from effrob.spec.preprocessing import Preprocessing
from effrob.spec.provenance import Weights
from effrob.spec.training import Training

FOLDER_PATTERN = "*." + "[0-9a-f]" * 20
LIST = "train.csv"
DIGESTS = "images.record"
"""The digests of the listed images, which tell them in a set that has changed."""
WEIGHTS = "weights.safetensors"
RESUME = "resume.pt"
OUTPUT = "output"
"""The folder that a command writes to."""
RECORD = "trained.record"
_APOSTROPHE = re.compile(r"^'(?=[-=+@\t\r])")

Digester = Callable[[Path], str]


class Condition(Enum):
    SOUND = auto()
    ABSENT = auto()
    """Never finished, or deleted."""
    DAMAGED = auto()


class Trained(Frozen):
    format: Literal[1, 2] = 2
    """In format 1, train.csv has an apostrophe before text that looks like a formula."""
    fingerprint: str = ""
    checkpoints: dict[str, str] = {}
    """The SHA-256 of each file of weights, by its path in the folder."""
    listing: str = ""
    """Covers train.csv, and the names of the sets that it lists."""
    preprocessing: Preprocessing | None = None
    backbone: Weights | None = None
    """The weights that it started from."""
    reference_scores: list[list[float]] | None = None
    """The network's first scores for two fixed inputs, taken before its weights were saved."""

    def choose(self, pattern: str | None) -> str:
        """The checkpoint to evaluate. `pattern` is `train.checkpoint`."""
        written = [name.removeprefix(f"{OUTPUT}/") for name in self.checkpoints]
        chosen = [
            name
            for name, below in zip(self.checkpoints, written, strict=True)
            if pattern is None or any(fnmatchcase(n, pattern) for n in (below, Path(name).name))
        ]
        if len(chosen) != 1:
            matches = f", and '{pattern}' matches {len(chosen)}" if pattern else ""
            raise EffrobError(
                f"The command wrote {some(written)}{matches}. Name one with `checkpoint` in "
                "`train`. Nothing has to be trained again."
            )
        return chosen[0]


def new_folder(model: str, fingerprint: str) -> Path:
    return paths.TRAINED / f"{paths.slug(model)}.{fingerprint}"


def folders_above(files: Iterable[str]) -> list[Path]:
    """The trained models' folders that hold any of these files."""
    parents = {parent for file in files for parent in Path(file).resolve().parents}
    return sorted(folder for folder in parents if folder.match(FOLDER_PATTERN))


def folders_on_disk() -> dict[str, Path]:
    """The trained models' folders by fingerprint, so that a renamed model keeps its weights."""
    found = sorted(paths.TRAINED.glob(FOLDER_PATTERN))
    return {folder.suffix[1:]: folder for folder in found}


def set_aside(folder: Path) -> Path:
    """Move a training out of the way, so that no trainer resumes from it. Returns where it is."""
    kept = paths.DAMAGED / paths.TRAINED.name / folder.name
    shutil.rmtree(kept, ignore_errors=True)
    kept.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(folder, kept)
    return kept


def write_trained(training: Training, trained: Trained) -> None:
    """Record a finished training. Call this after train.csv is written in the present format."""
    listing = _listing(training, file_digest)
    own = {"format": 2, "fingerprint": training.fingerprint, "listing": listing}
    write_record(training.folder / RECORD, trained.model_copy(update=own))


def read_trained(folder: Path) -> Trained | None:
    """A training's record. None if it is unfinished, damaged, or from another training."""
    if (content := read_record(folder / RECORD)) is None:
        return None
    try:
        trained = Trained.model_validate(content)
    except ValidationError:
        raise EffrobError(f"A later effrob wrote {folder / RECORD}. Upgrade effrob.") from None
    return trained if trained.fingerprint == folder.suffix[1:] else None


def read_list(folder: Path) -> list[dict[str, str]]:
    """The rows of a model's train.csv."""
    with (folder / LIST).open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    if (trained := read_trained(folder)) and trained.format == 1:
        return [{key: _APOSTROPHE.sub("", cell) for key, cell in row.items()} for row in rows]
    return rows


def condition_of(training: Training, digest_of: Digester = file_digest) -> Condition:
    """Whether the weights that the model is evaluated with are there and undamaged."""
    if (trained := read_trained(training.folder)) is None:
        return Condition.DAMAGED if (training.folder / RECORD).exists() else Condition.ABSENT
    try:
        name = trained.choose(training.recipe.checkpoint)
    except EffrobError:
        return Condition.SOUND  # its pairs say what to choose, and nothing is trained again
    if not (file := training.folder / name).exists():
        return Condition.ABSENT
    return Condition.SOUND if digest_of(file) == trained.checkpoints[name] else Condition.DAMAGED


def _listing(training: Training, digest_of: Digester) -> str | None:
    file = training.folder / LIST
    return digest([list(training.portions), digest_of(file)]) if file.exists() else None


def has_list(training: Training, digest_of: Digester = file_digest) -> bool:
    """Whether train.csv is intact. Also true if the model's whole folder was deleted."""
    trained = read_trained(training.folder)
    return trained is None or trained.listing == _listing(training, digest_of)


def finished(training: Training) -> tuple[Trained, Path]:
    """The record and the file of weights, for a job that evaluates the model."""
    trained = read_trained(training.folder)
    if trained is None or condition_of(training) is not Condition.SOUND:
        raise EffrobError(
            f"{training.folder} has no finished and undamaged weights. If the training failed, "
            "`effrob status` says why. If you deleted them, delete the model's shards too."
        )
    return trained, training.folder / trained.choose(training.recipe.checkpoint)
