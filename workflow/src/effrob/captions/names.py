"""The classes to label with, and the names to look for."""

from dataclasses import dataclass
from pathlib import Path

from effrob.captions.matching import Names, owners, plain
from effrob.data.class_files import read_class_file
from effrob.data.class_spaces import resolve_classes, setting_file
from effrob.data.imagenet import clip_names, is_wnid, lemmas
from effrob.spec.classes import ClassesSetting, ClassSpace, ImageClass
from effrob.spec.errors import EffrobError, nearest, some
from effrob.spec.groups import composed, respellings
from effrob.spec.tables import SUFFIXES, Header, format_of, read_table

BUILT_IN = ("open_clip", "wordnet")
DEFAULT_CLASSES = "imagenet-1k"


@dataclass(frozen=True)
class Vocabulary:
    labels: tuple[str, ...]
    names: Names

    def shared(self) -> dict[str, list[int]]:
        """Names that belong to several classes, and so can label no image."""
        return {name: found for name, found in owners(self.names).items() if len(found) > 1}

    def unreachable(self) -> list[int]:
        """Classes that have names, but none of their own."""
        shared = self.shared()
        return [
            label
            for label, names in enumerate(self.names)
            if names and all(plain(name) in shared for name in names)
        ]


def default_classes(names: str) -> ClassesSetting:
    """ImageNet's classes, unless a file of names brings its own."""
    listed = [] if names in BUILT_IN else list(_read_names(setting_file(names, BUILT_IN)))
    return DEFAULT_CLASSES if set(listed) <= set(clip_names()) else listed


def vocabulary(classes: ClassesSetting | None, names: str) -> Vocabulary:
    space = resolve_classes(classes or default_classes(names))
    if names in BUILT_IN:
        found = tuple(_built_in_names(image_class, names) for image_class in space)
    else:
        found = _names_from_file(space, setting_file(names, BUILT_IN))
    if wordless := [repr(name) for listed in found for name in listed if not plain(name)]:
        raise EffrobError(f"These names have no letter or digit: {some(wordless)}. Remove them.")
    return Vocabulary(tuple(image_class.name for image_class in space), found)


def _built_in_names(image_class: ImageClass, source: str) -> tuple[str, ...]:
    found: list[str] = []
    for key in (image_class.name, *image_class.members):
        if not is_wnid(key):
            found.append(key)
        elif source == "open_clip" and key in clip_names():
            found.append(clip_names()[key])
        else:
            found += lemmas()[key]
    return tuple(dict.fromkeys(found))


def _names_from_file(space: ClassSpace, path: Path) -> Names:
    listed = _read_names(path)
    known = {key for image_class in space for key in image_class.keys}
    if unknown := [key for key in listed if key not in known]:
        raise EffrobError(
            f"{path} gives names to {some(unknown)}, which are not among the classes. "
            f"{nearest(unknown[0], sorted(known))}"
        )
    return tuple(
        tuple(name for key in (each.name, *each.members) for name in listed.get(key, ()))
        for each in space
    )


def _read_names(path: Path) -> dict[str, list[str]]:
    """A mapping from class to names, a sheet of `label` and `name`, or a list of names."""
    listed: dict[str, list[str]] = {}
    if format_of(path) in SUFFIXES:
        table = read_table(path, Header({"label", "name"}.issubset, "label and name"))
        titles = [table.find(title) or "" for title in ("label", "name")]
        for number, row in table.rows.items():
            label, name = (row[title] for title in titles)
            if not (label and name):
                raise EffrobError(f"{path}, line {number}: give both a label and a name.")
            listed.setdefault(composed(label), []).append(name)
        for label, other in respellings(listed, listed):
            raise EffrobError(f"{path} spells the label '{other}' as '{label}' too. Use one form.")
    else:
        file = read_class_file(path)
        if file.words and not file.is_numbered:
            listed = {key: [words] for key, words in file.words.items()}
        else:
            listed = file.members or {name: [name] for name in file.names}
        if bare := [key for key, names in listed.items() if any(map(is_wnid, names))]:
            raise EffrobError(
                f"{path} has wnids where names belong, under {some(bare)}. "
                "Give it as the classes, or map each class to the words to look for."
            )
    if not any(listed.values()):
        raise EffrobError(f"{path} has no names. List at least one.")
    return listed
