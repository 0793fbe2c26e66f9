"""The known test sets. Each is a row of presets.yaml."""

from functools import cache
from pathlib import Path

import yaml

from effrob.spec.base import Frozen
from effrob.spec.errors import EffrobError, nearest, some


class Preset(Frozen):
    title: str
    classes: str
    """A built-in class space, or `objectnet` for the one in the dataset's own mappings."""
    images: int
    """The count in a whole copy, within `classes`."""
    prompts: str
    citation: str
    url: str
    inside: list[str] = []
    """Where the images may be below the user's path, the likeliest first."""
    splits: list[str] = ["test"]
    """Names that the split has in sharded copies, the likeliest first."""
    labels: list[str] = []
    """Label files to look for near a flat folder of images."""
    lookalikes: list[str] = []
    """Words that name another split or variant, which the count alone may not reveal."""
    exclude: list[str] = []
    """Patterns of images that are left out unless the user says otherwise."""
    excluded: int = 0
    """How many of `images` those patterns match."""
    border: int = 0
    training: str | None = None
    """The preset that this one's name stands for under `trainsets`."""


@cache
def presets() -> dict[str, Preset]:
    rows = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())
    return {name: Preset(**row) for name, row in rows.items()}


def find_preset(name: str) -> Preset:
    if name not in presets():
        longer = [known for known in presets() if known.startswith(name.casefold())]
        hint = f"Choose one of {some(longer)}." if len(longer) > 1 else nearest(name, presets())
        raise EffrobError(f"Unknown preset '{name}'. {hint}")
    return presets()[name]
