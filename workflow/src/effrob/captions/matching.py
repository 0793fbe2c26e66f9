"""Which class a caption, or a list of tags, names.

Text is cut into words and punctuation marks. Spaces, hyphens, underscores and apostrophes only
separate words, so "Tiger-Shark" is the phrase "tiger shark" and "tiger, shark" is not.
"""

import unicodedata
from functools import cache
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from ahocorasick_rs import BytesAhoCorasick, Implementation
from numpy.typing import NDArray

from effrob.spec.collecting import grouped

Names = tuple[tuple[str, ...], ...]
"""For each class, the names that stand for it."""

NO_CLASS = -1
SEVERAL_CLASSES = -2

_JOINERS = "-_'\u2010\u2019\u02bc"
_MARK = "|"
_ROW_END = b"\xff"  # never occurs in UTF-8


class _Simplified(dict[int, str]):
    """A `str.translate` table: keeps what words are made of, and commas."""

    def __missing__(self, code: int) -> str:
        char = chr(code)
        if char in _JOINERS or char.isspace():
            simple = " "
        elif char == "," or unicodedata.category(char)[0] in "LN" or _is_accent(char):
            simple = char.lower() if char.isascii() else char
        else:
            simple = _MARK
        self[code] = simple
        return simple


def _is_accent(char: str) -> bool:
    # Variation selectors are marks to Unicode, but belong to the emoji before them.
    return unicodedata.category(char) in ("Mn", "Mc") and not "\ufe00" <= char <= "\ufe0f"


_SIMPLIFIED = _Simplified()
_ASCII = "".join(map(chr, range(128))).translate(_SIMPLIFIED)
_CAPTION_BYTES = _ASCII.replace(",", _MARK).encode() + bytes(range(128, 256))
_TAG_BYTES = _ASCII.replace(_MARK, " ").replace(",", _MARK).encode() + bytes(range(128, 256))


def _simplify(text: str) -> str:
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    return folded.translate(_SIMPLIFIED)


def _tokens(name: str) -> list[str]:
    return _simplify(name).replace(",", _MARK).strip(" |").replace(_MARK, " | ").split()


def plain(name: str) -> str:
    """A name's words alone. Two names are the same if these are."""
    return " ".join(token for token in _tokens(name) if token != _MARK)


def owners(names: Names) -> dict[str, list[int]]:
    """The classes that have each plain name."""
    distinct = (dict.fromkeys(map(plain, class_names)) for class_names in names)
    return grouped((name, label) for label, own in enumerate(distinct) for name in own)


def match(texts: pa.Array, names: Names, are_tags: bool) -> NDArray[np.int64]:
    """For each text, the one class that it names, or NO_CLASS, or SEVERAL_CLASSES."""
    automaton, pattern_labels = _compiled(names, are_tags)
    haystack = _haystack(texts, are_tags)
    hits = automaton.find_matches_as_indexes(haystack.tobytes(), overlapping=True)
    pattern, start, end = np.fromiter(chain.from_iterable(hits), np.int64).reshape(-1, 3).T

    # A hit inside a longer one does not count: "tiger shark" is not also "tiger".
    order = np.lexsort((-end, start))
    outermost = order[np.diff(np.maximum.accumulate(end[order]), prepend=0) > 0]
    rows = np.searchsorted(np.flatnonzero(haystack == _ROW_END[0]), start[outermost])
    labels = pattern_labels[pattern[outermost]]

    result = np.full(len(texts), NO_CLASS)
    result[rows] = labels
    result[rows[result[rows] != labels]] = SEVERAL_CLASSES
    return result


def _haystack(texts: pa.Array, are_tags: bool) -> NDArray[np.uint8]:
    """All the texts as one string of tokens, with one space around each."""
    is_wide = pc.invert(pc.string_is_ascii(texts))
    simplified = [_simplify(text) for text in texts.filter(is_wide).to_pylist()]
    encoded = pc.replace_with_mask(texts, is_wide, pa.array(simplified, pa.string())).cast("binary")
    as_one_list = pa.ListArray.from_arrays([0, len(texts)], encoded)
    joined = b"," + pc.binary_join(as_one_list, b"," + _ROW_END + b",")[0].as_py() + b","
    spaced = joined.translate(_TAG_BYTES if are_tags else _CAPTION_BYTES).replace(b"|", b" | ")
    codes = np.frombuffer(spaced, np.uint8)
    is_space = codes == ord(" ")
    return codes[np.concatenate(([True], ~(is_space[1:] & is_space[:-1])))]


@cache
def _compiled(names: Names, are_tags: bool) -> tuple[BytesAhoCorasick, NDArray[np.int64]]:
    classes_of = owners(names)
    labels = {}
    for name in chain.from_iterable(names):
        words = plain(name)
        label, *others = classes_of[words]
        # "St. Bernard" is found with its full stop and without.
        for spelling in [f"| {words} |"] if are_tags else [words, " ".join(_tokens(name))]:
            labels[f" {spelling} ".encode()] = SEVERAL_CLASSES if others else label
    automaton = BytesAhoCorasick(labels, implementation=Implementation.DFA)
    return automaton, np.array(list(labels.values()))
