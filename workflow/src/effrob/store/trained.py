"""A trained model's folder: its list of images, its weights, and the record that vouches for both.

No rule declares these files, so Snakemake never deletes a finished or a resumable training.
"""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from effrob.spec import paths
from effrob.spec.base import Frozen
from effrob.spec.errors import EffrobError, some
from effrob.spec.files import read_record, write_record
from effrob.spec.preprocessing import Preprocessing
from effrob.spec.provenance import Weights

LIST = "train.csv"
WEIGHTS = "weights.safetensors"
RESUME = "resume.pt"
OUTPUT = "output"
"""The folder that a command writes to."""
_RECORD = "trained.record"


class Trained(Frozen):
    format: Literal[1] = 1
    fingerprint: str = ""
    checkpoints: dict[str, str]
    """The SHA-256 of each file of weights, by its path in the folder."""
    listing: str = ""
    """Covers train.csv, and the names and places of the sets that it lists."""
    preprocessing: Preprocessing | None = None
    backbone: Weights | None = None
    """The weights that it started from."""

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
                "`train`, which trains nothing again."
            )
        return chosen[0]


def new_folder(model: str, fingerprint: str) -> Path:
    return paths.TRAINED / f"{paths.slug(model)}.{fingerprint}"


def folders_on_disk() -> dict[str, Path]:
    """By fingerprint, so that a renamed model keeps its weights."""
    found = sorted(paths.TRAINED.glob("*." + "[0-9a-f]" * 20))
    return {folder.suffix[1:]: folder for folder in found}


def write_trained(folder: Path, trained: Trained) -> None:
    write_record(folder / _RECORD, trained.model_copy(update={"fingerprint": folder.suffix[1:]}))


def read_trained(folder: Path) -> Trained | None:
    """None if the training has not finished, or its record is damaged or another's."""
    if (content := read_record(folder / _RECORD)) is None:
        return None
    try:
        trained = Trained.model_validate(content)
    except ValidationError:
        raise EffrobError(f"A later effrob wrote {folder / _RECORD}. Upgrade effrob.") from None
    return trained if trained.fingerprint == folder.suffix[1:] else None


def forget(folder: Path) -> None:
    (folder / _RECORD).unlink(missing_ok=True)
