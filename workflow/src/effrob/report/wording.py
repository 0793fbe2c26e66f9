"""Numbers and names as the page, the figures and the tables print them."""

import math
import unicodedata
from collections.abc import Iterable

from effrob.analysis.trials import FAILS_BEND
from effrob.spec.studies import Metric, StudySpec

MISSING = "–"
MINUS = "−"


def number(value: float, digits: int = 2, *, signed: bool = False) -> str:
    if not math.isfinite(value):
        return MISSING
    text = f"{value:{'+' if signed else ''}z.{digits}f}"
    return (text.lstrip("+") if float(text) == 0 else text).replace("-", MINUS)


def interval(low: float, high: float) -> str:
    return f"[{number(low)}, {number(high)}]" if math.isfinite(low + high) else ""


def p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else number(value, 3)


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or f'{noun}s'}"


def so_many(count: int, singular: str, plural: str) -> str:
    """A count with its verb."""
    return f"{count:,} {singular if count == 1 else plural}"


def of_which_extrapolated(count: int) -> str:
    return f" ({count:,} extrapolated)" if count else ""


def failure(reason: str) -> str:
    """Why a verdict was withdrawn, for a reader who has not met the method's terms."""
    return "fails if the extrapolated fit may bend" if reason == FAILS_BEND else reason


def metric_name(metric: Metric) -> str:
    return "top-1 accuracy" if metric == "top1" else "mean per-class accuracy"


def fit_phrases(spec: StudySpec) -> dict[str, str]:
    """By a fit's `id`, its name in a sentence: each line, then the plane if there is one."""
    return {
        "+".join(ids): "the plane" if len(ids) > 1 else f"the {ids[0]} line"
        for ids in spec.id_choices()
    }


def listed(names: Iterable[str], most: int = 6) -> str:
    """`a, b and c`, with a count in place of the names past `most`, if those are several."""
    items = list(names)
    if len(items) > most + 1:
        items = [*items[:most], f"{len(items) - most:,} more"]
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def one_line(text: str) -> str:
    """Without line breaks or control characters, which no label, cell or terminal can hold."""
    spaced = (" " if unicodedata.category(char) in ("Cc", "Zl", "Zp") else char for char in text)
    return "".join(spaced)


def shortened(text: str, most: int) -> str:
    """Cut in the middle, since names in a sweep tend to differ at either end."""
    text = one_line(text)
    head = most // 2
    return text if len(text) <= most else f"{text[:head]}…{text[head + 1 - most :]}"
