"""The names of groups and families, and telling when two spellings mean one of them."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Annotated

from pydantic import AfterValidator

UNGROUPED = "ungrouped"
"""The group of a model that was given none."""
BASELINE = "(baseline)"
"""In a contrast's `against`: all the fitted models."""


def composed(name: str) -> str:
    """Composed and decomposed accents look the same, so no user could be asked to choose."""
    return unicodedata.normalize("NFC", name)


Label = Annotated[str, AfterValidator(composed)]
"""The name of a group or a family, wherever one is read."""


def respellings(kind: str, names: Iterable[str]) -> list[str]:
    """A refusal for each name that differs from another only in case, spaces, `-` or `_`.

    `kind` is `groups` or `families`. A respelt group would quietly take its models out of the
    baseline, and a respelt family would count as independent of itself.
    """
    first: dict[str, str] = {}
    return [
        f"The {kind} {other!r} and {name!r} are spelt almost alike. Use one."
        for name in sorted(set(names))
        if (other := first.setdefault(_folded(name), name)) != name
    ]


def _folded(name: str) -> str:
    text = unicodedata.normalize("NFKC", name).casefold()
    visible = "".join(char for char in text if unicodedata.category(char) != "Cf")
    return re.sub(r"[\s_\u2010-\u2015\u2212-]+", " ", visible).rstrip(".").strip()
