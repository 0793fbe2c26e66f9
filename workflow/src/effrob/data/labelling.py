"""From the labels that a source stores to positions in the test set's classes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from effrob.data.class_folders import FOLDERS, folder_classes
from effrob.data.class_spaces import (
    first_number,
    match_outputs,
    resolve_classes,
    resolve_relabelling,
)
from effrob.data.imagenet import SUBSETS, is_wnid, wnids
from effrob.data.objectnet import objectnet_classes
from effrob.data.presets import Preset
from effrob.spec.classes import ClassSpace
from effrob.spec.collecting import unambiguous
from effrob.spec.errors import EffrobError, nearest, some
from effrob.spec.testsets import TestSetSpec

_NUMBER = re.compile(r"-?[0-9]{1,18}(\.0+)?|-?[0-9](\.[0-9]+)?[eE]\+0?[0-9]")
"""The second form is np.savetxt's."""
_MOST = 0.75

Label = str | int | None


@dataclass(frozen=True)
class Labelling:
    stored: ClassSpace
    """The classes that the source's labels name or number."""
    foreign: frozenset[str]
    """Names outside `stored` whose images are left out, not refused."""
    classes: ClassSpace
    """The classes that are scored."""
    targets: tuple[int | None, ...]
    """For each stored class, its position in `classes`."""
    first_number: int = 0
    """That of the first stored class, where a file of classes numbers them."""
    is_wnid_list: bool = False
    """The user listed wnids, as for ImageNet-100, so ImageNet's other classes are foreign too."""

    def positions(
        self, labels: Collection[str | int], class_names: Sequence[str] | None
    ) -> dict[str | int, int | None]:
        """Each distinct label's position in `stored`, or None for a foreign class."""
        known = self._by_name
        texts = sorted(label for label in labels if isinstance(label, str))
        found: dict[str | int, int | None] = {}
        numbers: dict[str | int, int] = {n: n for n in labels if isinstance(n, int)}
        if self._are_numbers(texts):
            numbers |= {text: as_number(text) for text in texts}
        elif unknown := [text for text in texts if _look_up(known, text) not in known]:
            unknown = [text for text in unknown if not is_number(text)] or unknown
            raise EffrobError(
                f"Not among the {len(self.stored):,} declared classes: {some(unknown)}. "
                f"{nearest(unknown[0], (c.name for c in self.stored))} Check `classes:` and that "
                "`path` is the folder of class folders, or leave images out with `exclude:`."
            )
        else:
            found = {text: known[_look_up(known, text)] for text in texts}
        if numbers:
            by_number = self._by_number(known, class_names)
            low, high = min(numbers.values()), max(numbers.values())
            if self.first_number and not class_names and 0 < low <= high <= len(by_number):
                numbers = {label: number - 1 for label, number in numbers.items()}
            _refuse_out_of_range(set(numbers.values()), len(by_number))
            found |= {label: by_number[number] for label, number in numbers.items()}
        return found

    def is_name(self, text: str) -> bool:
        """Whether a label spells a class, a member of one, or a foreign class."""
        return _look_up(self._by_name, text) in self._by_name

    def names_of_numbers(self, rows: Iterable[tuple[Label, str]]) -> dict[Label, str]:
        """The class name beside each label, if the labels are numbers for those names. Else empty.

        Each number takes its commonest name, so that a few blank or wrong names change nothing.
        """
        counts = Counter((label, name) for label, name in rows if label is not None)
        ranked = sorted(counts, key=lambda pair: (self.are_names(pair[1:]), counts[pair]))
        found = {label: name for label, name in ranked if is_number(label)}
        known = {label: name for label, name in found.items() if self.are_names([name])}
        agreeing = sum(counts[pair] for pair in known.items())
        if len(set(known.values())) < len(known) or agreeing <= _MOST * counts.total():
            return {}
        at = self.positions(set(known.values()), None)
        if known != found and all(at[name] == as_number(label) for label, name in known.items()):
            return {}  # the declared order is confirmed, so the unknown names are not needed
        return {label: name or str(label) for label, name in found.items()}

    def are_names(self, texts: Iterable[str]) -> bool:
        return all(self.is_name(text) and not is_number(text) for text in texts)

    @cached_property
    def _by_name(self) -> dict[str, int | None]:
        exact: dict[str, int | None] = dict.fromkeys(wnids() if self.is_wnid_list else self.foreign)
        exact |= {key: i for i, image_class in enumerate(self.stored) for key in image_class.keys}
        return unambiguous((_folded(key), i) for key, i in exact.items()) | exact

    def _are_numbers(self, texts: Sequence[str]) -> bool:
        """Whether the labels are positions: not if the classes are named by other numbers."""
        return all(map(is_number, texts)) and not any(
            key.isdecimal() and int(key) != i for i, c in enumerate(self.stored) for key in c.keys
        )

    def _by_number(
        self, known: dict[str, int | None], names: Sequence[str] | None
    ) -> Sequence[int | None]:
        """What label 0, 1, ... stands for. The source's own list of names decides, if it can."""
        if not names:
            return range(len(self.stored))
        recognised = self._are_numbers(names) or all(_look_up(known, n) in known for n in names)
        if recognised and len(set(names)) == len(names):
            positions = self.positions(names, None)
            return [positions[name] for name in names]
        if len(names) != len(self.stored):
            raise EffrobError(
                f"The labels are positions in the source's own list of {len(names):,} classes "
                f"({some(names, 3)}), but {len(self.stored):,} are declared. Give the `preset` or "
                "`classes` that this copy was made with."
            )
        english = {
            _folded(c.prompt_names[0]): i for i, c in enumerate(self.stored) if not c.members
        }
        meant = {i: (english | known).get(_folded(name)) for i, name in enumerate(names)}
        moved = [i for i, position in meant.items() if position not in (None, i)]
        # English names are ambiguous (cardigan, crane), so a few may disagree in the right order.
        if len(moved) > 0.05 * len(names) or any(_folded(names[i]) in known for i in moved):
            raise EffrobError(
                f"The source's class {moved[0]} is '{names[moved[0]]}', but the declared one is "
                f"'{self.stored[moved[0]].name}'. List `classes` in the source's order."
            )
        return range(len(names))


def is_number(label: object) -> bool:
    return _NUMBER.fullmatch(str(label)) is not None and Decimal(str(label)) == as_number(label)


def as_number(label: object) -> int:
    return int(Decimal(str(label)))


def labelling(spec: TestSetSpec, preset: Preset | None) -> Labelling:
    stored, foreign = _stored(spec, preset)
    coarser = []
    if preset and spec.classes is not None:
        coarser.append(resolve_classes(spec.classes))
    if spec.relabel:
        coarser.append(resolve_relabelling(spec.relabel))
    classes = stored
    targets: tuple[int | None, ...] = tuple(range(len(stored)))
    for coarse in coarser:
        classes, moves = _regroup(classes, coarse)
        targets = tuple(None if old is None else moves.get(old) for old in targets)
    first = 0 if preset or spec.classes == FOLDERS else first_number(spec.classes)
    is_listed = not preset and spec.classes != FOLDERS and all(is_wnid(c.name) for c in stored)
    return Labelling(stored, foreign, classes, targets, first, is_listed)


def _stored(spec: TestSetSpec, preset: Preset | None) -> tuple[ClassSpace, frozenset[str]]:
    if preset and preset.classes == "objectnet":
        return objectnet_classes(spec)
    if spec.mappings:
        raise EffrobError("`mappings` belongs to `preset: objectnet`. Remove it.")
    if preset:
        return resolve_classes(preset.classes), frozenset()
    if spec.classes is None:
        raise EffrobError(
            "Say what the labels stand for: add `preset:`, or `classes:` with imagenet-1k, "
            "cifar-10, a list of names, a file, or `folders` for the class folders' names."
        )
    if spec.classes == FOLDERS:
        return folder_classes(spec), frozenset()
    classes = resolve_classes(spec.classes)
    members = [member for image_class in classes for member in image_class.members]
    is_subset = isinstance(spec.classes, str) and spec.classes in SUBSETS
    picks_from_imagenet = is_subset or (members and all(map(is_wnid, members)))
    return classes, frozenset(wnids() if picks_from_imagenet else ())


def _regroup(fine: ClassSpace, coarse: ClassSpace) -> tuple[ClassSpace, dict[int, int]]:
    """The coarse classes that some fine class falls in, and where each fine class goes."""
    names = {key for image_class in fine for key in image_class.keys}
    matched = match_outputs(fine, coarse)
    kept = [(c, inside) for c, inside in zip(coarse, matched, strict=True) if inside]
    if not kept:
        raise EffrobError(
            f"None of the classes {some((c.name for c in coarse), 3)} holds any of the test set's "
            f"({some((c.name for c in fine), 3)}). Check `classes` and `relabel`."
        )
    for image_class in coarse:
        if image_class.name in names:
            continue
        for name in image_class.members or (image_class.name,):
            if name not in names and not is_wnid(name):
                raise EffrobError(f"The test set has no class '{name}'. {nearest(name, names)}")
    moves = {old: new for new, (_, inside) in enumerate(kept) for old in inside}
    return tuple(image_class for image_class, _ in kept), moves


def _refuse_out_of_range(numbers: set[int], count: int) -> None:
    low, high = min(numbers), max(numbers)
    if low < 0:
        raise EffrobError(f"Label {low} marks an unlabelled image. Choose a split that has labels.")
    if high < count:
        return
    if low > 0 and high == count == len(wnids()):
        remedy = "These look like the devkit's ids, which are in another order. Label by wnid."
    elif low > 0 and high == count:
        remedy = "These seem to count from 1. Give `classes` as a file of lines such as `1 cat`."
    else:
        remedy = "List in `classes` what these numbers stand for."
    raise EffrobError(
        f"Labels run from {low} to {high}, but the {count:,} classes are numbered "
        f"0 to {count - 1}. {remedy}"
    )


def _folded(name: str) -> str:
    composed = unicodedata.normalize("NFC", name)  # macOS names folders with separate accents
    return re.sub(r"(?<=\w)[\s_/()-]+", " ", composed.casefold()).strip()


def _look_up(known: Collection[str], name: str) -> str:
    return name if name in known else _folded(name)
