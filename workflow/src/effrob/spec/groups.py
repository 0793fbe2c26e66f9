"""The names of groups and families, and telling when two spellings mean one of them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Annotated

from pydantic import AfterValidator

UNGROUPED = "ungrouped"
"""The group of a model that was given none."""
UNMATCHED = "other"
"""Where a table's model goes that no column or rule places, unless the study asks for UNGROUPED.

Released outputs and saved fits have this name, and it keeps published models out of a baseline of
evaluated, ungrouped ones.
"""
BASELINE = "(baseline)"
"""In a contrast's `against`: all the fitted models."""


def composed(name: str) -> str:
    """Composed and decomposed accents look the same, so no user could be asked to choose."""
    return unicodedata.normalize("NFC", name)


Label = Annotated[str, AfterValidator(composed)]
"""The name of a group or a family, wherever one is read."""


def respellings(names: Iterable[str], others: Iterable[str]) -> list[tuple[str, str]]:
    """Each of `names` with an earlier one of `others` that differs only in case, spaces, - or _.

    These are refused. A respelt group would quietly take its models out of the baseline, and a
    respelt family would count as independent of itself.
    """
    first: dict[str, str] = {}
    for other in others:
        first.setdefault(_folded(other), other)
    pairs = ((name, first.get(_folded(name), name)) for name in dict.fromkeys(names))
    return [(name, other) for name, other in pairs if name != other]


def lookalikes(groups: Iterable[str], baseline: Sequence[str]) -> list[str]:
    """Warnings on held-out groups that differ from a fitted one only in accents or punctuation."""
    fitted = {_letters(group): group for group in baseline}
    return [
        f"The group '{group}' is held out of the fit. Did you mean '{fitted[_letters(group)]}'?"
        for group in dict.fromkeys(groups)
        if group not in baseline and _letters(group) in fitted
    ]


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold())) or name


def _folded(name: str) -> str:
    text = unicodedata.normalize("NFKC", name).casefold()
    visible = "".join(char for char in text if unicodedata.category(char) != "Cf")
    return re.sub(r"[\s_\u2010-\u2015\u2212-]+", " ", visible).rstrip(".").strip()
