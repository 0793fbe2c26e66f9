"""Files that list classes, in the forms that datasets and libraries ship them."""

import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from effrob.data.imagenet import is_wnid
from effrob.spec.errors import EffrobError, prefixing, some
from effrob.spec.files import read_text
from effrob.spec.tables import SUFFIXES, Header, format_of, read_table
from effrob.spec.yamlfile import read_yaml

_WRAPPERS = ("id2label", "label2id", "class_to_idx")
"""Keys under which a library's config holds its classes."""
_NUMBER, _WNID, _BETWEEN = "[0-9]{1,6}", "n[0-9]{8}", r"[\s,;:|]+"
_NUMBER_TITLES = ("index", "idx", "id", "class_id", "class_index", "label_id", "number", "label")
_HEADING = re.compile(r"#\s.*|(class|label)([ _]?names?|e?s)?:?|names?:?|wnids?", re.IGNORECASE)
_WNID_TITLES = ("wnid", "synset", "synset_id")
_NAME_TITLES = ("name", "class_name", "classname", "label_name", "class", "category", "words")


@dataclass(frozen=True)
class ClassFile:
    names: list[str]
    """Each class's key, in the order of the labels: its wnid if the file gives one."""
    words: dict[str, str] = field(default_factory=dict)
    """Plain words for each class, where the file has two things to say of it."""
    is_numbered: bool = False
    """The keys of `words` are the file's numbers for the classes."""
    members: dict[str, list[str]] = field(default_factory=dict)
    """For a file that maps classes to lists."""
    first_number: int = 0
    """1 where the file numbers its classes from 1."""


def read_class_file(path: Path, *, for_prompts: bool = False) -> ClassFile:
    """Read a file of classes. In `{one: 1}`, 1 is a label, or with `for_prompts` a prompt word."""
    entries = _table_columns(path) if format_of(path) in SUFFIXES else read_entries(path)
    with prefixing(f"{path}:"):
        if isinstance(entries, tuple):
            return _from_columns(*entries)
        if isinstance(entries, dict):
            return _from_mapping(entries, for_prompts)
        if isinstance(entries, list) and entries and all(map(_is_wnid_and_name, entries)):
            return _from_columns([], *zip(*entries, strict=True))
        names = as_names(entries)
        is_text = path.suffix.lower() not in (".json", ".yaml", ".yml")
        return _from_lines(names) if is_text else ClassFile(names)


def read_entries(path: Path) -> object:
    """A JSON or YAML file's content, or else a text file's lines that are not blank."""
    if path.suffix.lower() == ".json":
        try:
            return json.loads(read_text(path), object_pairs_hook=_without_repeats)
        except ValueError as error:
            raise EffrobError(f"{path} is not valid JSON: {error}.") from None
    if path.suffix.lower() in (".yaml", ".yml"):
        return read_yaml(path)
    if format_of(path) in (*SUFFIXES, ".xlsx"):
        raise EffrobError(f"{path} is a table. Give JSON, YAML, or a .txt with an entry per line.")
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def as_names(entries: object) -> list[str]:
    if not isinstance(entries, list):
        raise EffrobError(f"Expected a list of names, but found {entries!r:.80}.")
    for entry in entries:
        if type(entry) not in (str, int) or not str(entry).strip():
            raise EffrobError(f"Expected a name, but found {entry!r:.80}. Put names in quotes.")
    return [str(entry).strip() for entry in entries]


def _from_mapping(entries: dict[str, Any], for_prompts: bool) -> ClassFile:
    wrapped = (entries[key] for key in _WRAPPERS if isinstance(entries.get(key), dict))
    entries = next(wrapped, entries)
    keys, values = list(entries), list(entries.values())
    is_numbered = _count_up(keys)
    if is_numbered and all(map(_is_wnid_and_name, values)):
        return _from_columns(keys, *zip(*values, strict=True))
    if any(isinstance(v, list) or (not is_numbered and is_wnid(str(v))) for v in values):
        lists = (as_names(value if isinstance(value, list) else [value]) for value in values)
        return ClassFile(keys, members=dict(zip(keys, lists, strict=True)))
    if values and not for_prompts and all(type(value) is int for value in values):
        return _from_columns(as_names(values), [], keys)
    names = as_names(values)
    if is_numbered or (keys and not for_prompts and all(map(str.isdecimal, keys))):
        return _from_columns(keys, [], names)
    return ClassFile(keys, dict(zip(keys, names, strict=True)))


def _from_lines(lines: list[str]) -> ClassFile:
    """Each line is a name, perhaps with a number or a wnid before or after it."""
    is_printed_dict = bool(lines) and lines[0].startswith("{") and lines[-1].endswith("}")
    rest = [bare for line in lines if (bare := line.strip("{} ,"))] if is_printed_dict else lines
    numbers, rest = _peel_numbers(rest)
    wnids, rest = _peel(_WNID, rest)
    if wnids and not numbers:  # the devkit's map has its own ids here, and they are not labels
        rest = _peel(_NUMBER, rest, at_end=False)[1]
    if not (numbers or wnids):
        _refuse_stray_wnids(lines)
        _refuse_heading(lines)
        _refuse_stray_numbers(lines)
        return ClassFile(lines)
    return _from_columns(numbers, wnids, [_unquoted(words) for words in rest])


def _from_columns(numbers: Sequence[str], wnids: Sequence[str], words: Sequence[str]) -> ClassFile:
    """Any of the columns may be empty. Numbers give the order."""
    if numbers and not _count_up(numbers):
        raise EffrobError("The classes' numbers must count up from 0 or 1, each once.")
    order = sorted(range(len(wnids or words)), key=lambda row: int(numbers[row]) if numbers else 0)
    names = [(wnids or words)[row] for row in order]
    first = min(map(int, numbers), default=0)
    if wnids and words:
        by_wnid = dict(zip(wnids, map(_first_name, words), strict=True))
        return ClassFile(names, by_wnid, first_number=first)
    by_number = dict(zip(numbers, words, strict=False))
    return ClassFile(names, by_number, is_numbered=True, first_number=first)


def _table_columns(path: Path) -> tuple[list[str], list[str], list[str]]:
    known = {*_NAME_TITLES, *_WNID_TITLES}
    wanted = "a column `name` or `wnid`, and perhaps `index`"
    table = read_table(path, Header(lambda titles: bool(titles & known), wanted))
    columns = {
        name: [row[title] for row in table.rows.values()]
        for name in (*_WNID_TITLES, *_NAME_TITLES, *_NUMBER_TITLES)
        if (title := table.find(name))
    }
    for title in columns.keys() & _NUMBER_TITLES:  # as pandas writes a column that had a gap
        columns[title] = [cell.removesuffix(".0") for cell in columns[title]]

    def first(titles: Sequence[str], fits: Callable[[str], bool]) -> list[str]:
        return next((columns[t] for t in titles if t in columns and all(map(fits, columns[t]))), [])

    numbers, wnids = first(_NUMBER_TITLES, str.isdecimal), first(list(columns), is_wnid)
    words = first(_NAME_TITLES, lambda cell: bool(cell) and not is_wnid(cell))
    unread = [t for t, cells in columns.items() if cells not in (numbers, wnids, words)]
    is_numbered = any(
        cell.isdecimal() for t in unread if t in _NUMBER_TITLES for cell in columns[t]
    )
    if not (wnids or words) or (unread and not numbers and (is_numbered or not wnids)):
        raise EffrobError(
            f"{path} needs a name or a wnid in every row, and if it numbers them a whole number."
        )
    return numbers, wnids, words


def _peel(pattern: str, lines: list[str], *, at_end: bool = True) -> tuple[list[str], list[str]]:
    """What every line starts or ends with, if they all do, and the lines without it."""
    forms = [f"(?P<key>{pattern}){_BETWEEN}(?P<rest>.+)"]
    forms += [f"(?P<rest>.*[^\\s,;:|]){_BETWEEN}(?P<key>{pattern})"] * at_end
    for form in map(re.compile, forms):
        found = [match for line in lines if (match := form.fullmatch(line))]
        if len(found) == len(lines):
            return [match["key"] for match in found], [match["rest"] for match in found]
    return [], lines


def _peel_numbers(lines: list[str]) -> tuple[list[str], list[str]]:
    """Split the lines' numbers off. In `grade 0` and `grade 1`, the number is part of the name."""
    numbers, rest = _peel(_NUMBER, lines)
    is_index = len(lines) > 1 and _count_up(numbers) and len(set(rest)) > 0.9 * len(rest)
    return (numbers, rest) if is_index else ([], lines)


def _refuse_stray_wnids(lines: list[str]) -> None:
    if keyed := [line for line in lines if re.match(_WNID + _BETWEEN, line)]:
        odd = next(line for line in lines if not re.match(_WNID + _BETWEEN, line))
        raise EffrobError(
            f"Some lines are a wnid and a name, as {keyed[0]!r:.60}, but not {odd!r:.60}. "
            "Write them all alike."
        )


def _refuse_stray_numbers(lines: list[str]) -> None:
    """Refuse one unnumbered line, which would make the others' numbers part of their names."""
    odd = [line for line in lines if not re.match(_NUMBER + _BETWEEN, line)]
    numbers, rest = _peel(_NUMBER, [line for line in lines if line not in odd[:2]], at_end=False)
    is_index = len(set(rest)) == len(set(numbers)) == len(lines) - 1 > 2
    if len(odd) == 1 and is_index and max(map(int, numbers)) <= len(lines):
        raise EffrobError(f"Every line starts with a number but {odd[0]!r:.60}. Write them alike.")


def _refuse_heading(lines: list[str]) -> None:
    """Refuse a heading, which would be read as a class and move every number by one."""
    if lines and _HEADING.fullmatch(lines[0]):
        raise EffrobError(
            f"The first line, {lines[0]!r:.60}, looks like a heading. Remove it, or if it is a "
            "class, list the classes in the config or in a JSON file."
        )


def _count_up(numbers: Sequence[str]) -> bool:
    if not numbers or not all(re.fullmatch(_NUMBER, number) for number in numbers):
        return False
    ordered = sorted(map(int, numbers))
    return ordered[0] <= 1 and ordered == list(range(ordered[0], ordered[0] + len(ordered)))


def _is_wnid_and_name(entry: object) -> bool:
    if not (isinstance(entry, list) and [type(part) for part in entry] == [str, str]):
        return False
    return is_wnid(entry[0]) and not is_wnid(entry[1])


def _unquoted(words: str) -> str:
    return words[1:-1] if words[0] in "'\"" and words[0] == words[-1] and len(words) > 2 else words


def _first_name(words: str) -> str:
    """The first of WordNet's comma-separated names, with spaces for any underscores."""
    return " ".join(words.replace("_", " ").split()).partition(", ")[0]


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if repeated := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
        raise ValueError(f"duplicate key {some(repeated)}")
    return dict(pairs)
