"""Models that a user's function builds. Planning finds its source, and never runs it."""

import importlib.util
import os
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from effrob.models.cards import Card
from effrob.models.catalogue import Catalogues
from effrob.models.factory_sources import factory_files, knows_its_place
from effrob.models.library import NETWORK_KEYS, Library
from effrob.spec.errors import EffrobError
from effrob.spec.files import require
from effrob.spec.fingerprints import OVERLOOKED
from effrob.spec.models import ModelSpec


class Factory(Library):
    takes = NETWORK_KEYS | {"classes", "crop_pct", "inputs"}
    instead = {
        "pretrained": "Pass options to the function with `args`.",
        "revision": "Pass options to the function with `args`.",
        "prompts": "Only zero-shot models have prompts.",
        "class_names": "Name the outputs with `classes`.",
        "resolution": "Set `image_size`.",
    }

    def check(self, spec: ModelSpec) -> None:
        needed = (*(() if spec.train else ("classes",)), "image_size", "mean", "std")
        if missing := ", ".join(f"`{key}`" for key in needed if getattr(spec, key) is None):
            raise EffrobError(
                f"effrob cannot tell a factory's preprocessing or classes. Set {missing}."
            )
        if spec.wise_ft and spec.wise_ft.base is None:
            raise EffrobError("`wise_ft` needs a `base` file for a model from a factory.")
        if spec.train and spec.train.method == "probe":
            raise EffrobError(
                "A factory gives scores, but a probe needs features. Use `method: finetune` or "
                "`scratch`, or a library's backbone."
            )

    def card(self, spec: ModelSpec, catalogues: Catalogues) -> Card:
        return Card()

    def guessed(self, spec: ModelSpec, card: Card) -> dict[str, Any]:
        return card.settings()

    def parts(self, spec: ModelSpec) -> dict[str, Path]:
        file = factory_file(spec.identifier)
        files = factory_files(file, spec)
        parts = {f"used/{os.path.relpath(path, file.parent)}": path for path in files.nearby}
        for role, paths in (("inputs/", files.listed), (OVERLOOKED, files.further)):
            parts |= {f"{role}{place}/{path.name}": path for place, path in enumerate(paths)}
        return {"factory": file} | parts

    def digest_settings(self, spec: ModelSpec, card: Card | None) -> dict[str, Any]:
        settings = {"factory": split_factory(spec.identifier)[1]}
        if spec.uses_published_weights and knows_its_place(file := factory_file(spec.identifier)):
            settings["place"] = os.path.relpath(file.resolve())
        return settings


def split_factory(factory: str) -> tuple[str, str]:
    module, _, function = factory.rpartition(":")
    if not module or not function.isidentifier():
        raise EffrobError(f"'{factory}' is not of the form module:function or file.py:function.")
    return module, function


def factory_file(factory: str) -> Path:
    """The factory's source file. The project's own modules come before installed ones."""
    module, _ = split_factory(factory)
    if module.endswith(".py"):
        require(path := Path(module).expanduser())
        return path
    top, *parts = module.split(".")
    found = None
    if top.isidentifier():
        if (found := PathFinder.find_spec(top, [str(Path.cwd())])) is None:
            PathFinder.invalidate_caches()  # which costs a listing of the folder
            found = PathFinder.find_spec(top, [str(Path.cwd())])
        if found is None or found.origin is None:
            found = importlib.util.find_spec(top) or found
    for part in parts:
        inside = list(found.submodule_search_locations or ()) if found else []
        found = PathFinder.find_spec(part, inside)
    if found is None or found.origin is None or not found.has_location:
        raise EffrobError(
            f"There is no module '{module}'. Install it, or put it in the folder where the "
            "command runs."
        )
    path = Path(found.origin)
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


LIBRARY = Factory()
