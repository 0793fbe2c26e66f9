"""`classes: folders`, which takes a set's classes from the names of its folders."""

from effrob.data.class_spaces import resolve_classes
from effrob.data.formats.walk import is_hidden, matcher
from effrob.spec.classes import ClassSpace
from effrob.spec.errors import EffrobError, some
from effrob.spec.groups import composed
from effrob.spec.testsets import TestSetSpec

FOLDERS = "folders"
_SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation"}


def folder_classes(spec: TestSetSpec) -> ClassSpace:
    """The class folders' names, sorted as torchvision's ImageFolder numbers them."""
    root, is_excluded = spec.path.expanduser() / (spec.split or ""), matcher(spec.exclude or [])
    folders = (each.name for each in root.glob("*") if each.is_dir())
    names = sorted(name for name in folders if not (is_hidden(name) or is_excluded(f"{name}/")))
    if len(names) < 2 or len(_SPLITS.intersection(map(str.casefold, names))) > 1:
        raise EffrobError(
            f"`classes: {FOLDERS}` needs a folder for each class in {root}, which has "
            f"{some(names) or 'none'}. Correct `path` or `split`, or list the classes."
        )
    return resolve_classes(list(map(composed, names)))
