"""ObjectNet's classes, from the mapping files that come with the dataset."""

import json
from pathlib import Path
from typing import Any

from effrob.data.class_spaces import resolve_classes
from effrob.data.imagenet import wnids
from effrob.spec.classes import ClassSpace
from effrob.spec.errors import EffrobError
from effrob.spec.files import read_text, require
from effrob.spec.testsets import TestSetSpec

_FOLDERS = "folder_to_objectnet_label.json"
_ELSEWHERE = "https://github.com/mlfoundations/wise-ft/tree/master/src/datasets/objectnet_metadata"


def objectnet_classes(spec: TestSetSpec) -> tuple[ClassSpace, frozenset[str]]:
    """The classes that ImageNet shares, named and ordered by folder; and the other folders."""
    folder = _mappings(spec)

    def load(name: str) -> Any:
        return json.loads(read_text(folder / name))

    try:
        labels = load(_FOLDERS)
        descriptions = load("objectnet_to_imagenet_1k.json")
        # ObjectNet's "2012 id" is a zero-based line of this file, not a model's output index.
        lines = read_text(folder / "imagenet_to_label_2012_v2").splitlines()
        line_of = load("pytorch_to_imagenet_2012_id.json")
        wnid_of = {lines[line].strip(): wnids()[int(index)] for index, line in line_of.items()}
        merged = {
            name: sorted(wnid_of[part.strip()] for part in descriptions[label].split("; "))
            for name, label in sorted(labels.items())
            if label in descriptions
        }
    except (ValueError, LookupError, AttributeError, TypeError) as error:
        raise EffrobError(
            f"ObjectNet's mappings in {folder} are damaged ({error!r}). Unpack them again."
        ) from None
    return resolve_classes(merged), frozenset(labels) - frozenset(merged)


def _mappings(spec: TestSetSpec) -> Path:
    if spec.mappings:
        require(spec.mappings.expanduser())
        return spec.mappings.expanduser()
    path = spec.path.expanduser().absolute()
    require(path)
    for home in (path, path / "objectnet-1.0", path.parent):
        for folder in (home / "mappings", home):
            if (folder / _FOLDERS).is_file():
                return folder
    raise EffrobError(
        f"ObjectNet's mappings are not in or beside {path}. For the original, unzip the download, "
        "which has a password, and give objectnet-1.0 as `path`. CLIP_benchmark's WebDataset copy "
        f"has none: download the four files at {_ELSEWHERE} into {path / 'mappings'}, or elsewhere "
        "and name the folder with `mappings:`."
    )
