"""The known test sets. Each is a row of presets.yaml."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import yaml

from effrob.spec.base import Frozen
from effrob.spec.corruptions import SUITE_PRESETS, kind_of
from effrob.spec.errors import EffrobError, nearest, some
from effrob.spec.testsets import TestSetSpec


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
    """Where the images may be below the user's path, the likeliest first. A suite's have
    `{corruption}`, `{severity}` and `{kind}` in them."""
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


def preset_of(spec: TestSetSpec) -> Preset:
    """The entry's preset. For a suite's member, its `inside` leads to that member."""
    preset = find_preset(spec.preset or "")
    if not spec.is_suite:
        return preset
    (corruption,), (severity,) = spec.corrupt, spec.severities
    parts = {"corruption": corruption, "severity": severity, "kind": kind_of(corruption)}
    return preset.model_copy(update={"inside": [each.format(**parts) for each in preset.inside]})


def require_members(members: Sequence[TestSetSpec]) -> None:
    """Refuse a download that lacks any of these members of a suite, and name them all."""
    missing = defaultdict(list)
    for spec in members:
        if spec.preset in SUITE_PRESETS and (path := spec.path.expanduser()).is_dir():
            preset = preset_of(spec)
            if not any((path / name).exists() for name in preset.inside):
                missing[spec.corrupt[0]].append(spec.severities[0])
                folder, looked_for = path, preset.inside[0]
    if missing:
        listed = (f"{name} (severity {some(severities)})" for name, severities in missing.items())
        raise EffrobError(
            f"{folder} lacks {some(listed, 19)}. Give the folder that holds {looked_for} as "
            "`path`, or choose what it has with `corrupt` and `severities`."
        )
