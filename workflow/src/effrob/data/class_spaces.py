"""Turning `classes` settings into class spaces, and matching one space to another."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

from effrob.data.class_files import read_class_file
from effrob.data.imagenet import SUBSETS, clip_names, is_wnid, lemmas, wnids
from effrob.spec.classes import ClassesSetting, ClassSpace, ImageClass
from effrob.spec.errors import EffrobError, nearest, prefixing, some
from effrob.spec.files import require

CIFAR_10 = (
    "airplane",
    "automobile",
    "bird",
    "cat",
    "deer",
    "dog",
    "frog",
    "horse",
    "ship",
    "truck",
)
BUILT_IN = (*SUBSETS, "cifar-10")
RELABELLINGS = {"imagenet-to-cifar-10": Path(__file__).with_name("imagenet-to-cifar-10.yaml")}


def resolve_classes(setting: ClassesSetting) -> ClassSpace:
    if not isinstance(setting, str):
        return _space(setting)
    if setting in BUILT_IN:
        return _built_in(setting)
    return _space_in_file(setting_file(setting, BUILT_IN))


def first_number(setting: ClassesSetting | None) -> int:
    """The number that the setting gives its first class: 0, unless it is a file that says 1."""
    is_file = isinstance(setting, str) and setting not in BUILT_IN
    return read_class_file(setting_file(str(setting), BUILT_IN)).first_number if is_file else 0


def resolve_relabelling(setting: str) -> ClassSpace:
    """Coarse classes. Prompts ask for the coarse name, not for each member."""
    path = RELABELLINGS.get(setting) or setting_file(setting, RELABELLINGS)
    return tuple(
        coarse.model_copy(update={"prompt_names": (prompt_name(coarse.name),)})
        for coarse in _space_in_file(path)
    )


def match_outputs(outputs: ClassSpace, classes: ClassSpace) -> list[list[int]]:
    """For each class, the positions of the outputs that belong to it."""
    owners = {key: i for i, image_class in enumerate(classes) for key in image_class.keys}
    matched: list[list[int]] = [[] for _ in classes]
    for position, output in enumerate(outputs):
        names = (output.name,) if output.name in owners else output.members
        found = {owners.get(name) for name in names}
        if len(found) == 1 and (owner := found.pop()) is not None:
            matched[owner].append(position)
    return matched


def prompt_name(name: str) -> str:
    return (clip_names().get(name) or lemmas()[name][0]) if is_wnid(name) else name


def setting_file(setting: str, built_in: Iterable[str]) -> Path:
    """The file that a setting names, given that it is not a built-in name."""
    path = Path(setting).expanduser()
    if not path.exists() and not path.suffix and len(path.parts) <= 1:
        raise EffrobError(
            f"'{setting}' is neither a built-in name nor a file. {nearest(setting, built_in)}"
        )
    require(path)
    if not path.is_file():
        raise EffrobError(f"{path} is a folder. Name a JSON, YAML or text file.")
    return path


@cache
def _built_in(name: str) -> ClassSpace:
    return _space(CIFAR_10 if name == "cifar-10" else wnids(name))


def _space_in_file(path: Path) -> ClassSpace:
    listed = read_class_file(path)
    with prefixing(f"{path}:"):
        return _space(listed.members or listed.names)


def _space(entries: Sequence[str] | Mapping[str, Sequence[str]]) -> ClassSpace:
    if not entries:
        raise EffrobError("There are no classes. List at least one.")
    if repeated := [name for name, count in Counter(list(entries)).items() if count > 1]:
        raise EffrobError(
            f"Classes are listed twice: {some(repeated)}. Give each its own name. "
            "ImageNet's English names repeat, so use wnids or `imagenet-1k` for it."
        )
    merged = entries if isinstance(entries, Mapping) else dict.fromkeys(entries, ())
    owners = {name: name for name in merged}
    for name, members in merged.items():
        for member in members:
            if owners.setdefault(member, name) != name:
                raise EffrobError(
                    f"'{member}' is in two classes, '{owners[member]}' and '{name}'. Keep one."
                )
    _refuse_unknown_wnids(owners)
    return tuple(_image_class(name, tuple(dict.fromkeys(merged[name]))) for name in merged)


def _image_class(name: str, members: tuple[str, ...]) -> ImageClass:
    asked = tuple(prompt_name(key) for key in members or (name,))
    return ImageClass(name=name, members=members, prompt_names=asked)


def _refuse_unknown_wnids(names: Iterable[str]) -> None:
    # Five digits or more, so that a wnid with a dropped digit is not taken for a plain name.
    meant = (name for name in names if name[:1] in "nN" and name[1:].isdigit() and len(name) > 5)
    if unknown := [name for name in meant if name not in clip_names() and name not in lemmas()]:
        raise EffrobError(
            f"Not wnids of ImageNet: {some(unknown)}. A wnid is n and eight digits, as n01440764."
        )
