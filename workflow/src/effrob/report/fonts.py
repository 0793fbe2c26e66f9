"""Fonts for users' names in the paper's figures."""

from collections.abc import Iterator
from functools import cache

from matplotlib import font_manager

from effrob.report.wording import one_line

BUNDLED_FAMILIES = ("STIXGeneral", "DejaVu Sans")
"""These ship with matplotlib, so figures look the same everywhere. The first matches a paper's
Times, and is the quicker to embed in a PDF."""
FALLBACK_FAMILIES = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "Source Han Sans SC",
    "PingFang SC",
    "Hiragino Sans",
    "Microsoft YaHei",
    "WenQuanYi Zen Hei",
    "Droid Sans Fallback",
    "Arial Unicode MS",
)


def family_for(text: str) -> list[str]:
    """The base font, and as many others as the text needs."""
    missing, families = set(map(ord, text)) - {ord("\n")}, []
    for family in _families():
        families.append(family)
        if not (missing := missing - _characters(family)):
            break
    return families


def drawable(text: str) -> str:
    """Characters that no font has become code points, since empty boxes all look alike."""
    text = one_line(text)
    known = [_characters(family) for family in family_for(text)]
    return "".join(
        char if any(ord(char) in font for font in known) else f"[U+{ord(char):04X}]"
        for char in text
    )


def _families() -> Iterator[str]:
    yield from BUNDLED_FAMILIES
    installed = set(font_manager.get_font_names())
    yield from [family for family in FALLBACK_FAMILIES if family in installed][:1]


@cache
def _characters(family: str) -> frozenset[int]:
    path = font_manager.findfont(font_manager.FontProperties(family=[family]))
    return frozenset(font_manager.get_font(path).get_charmap())
