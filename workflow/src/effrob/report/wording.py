"""Numbers and names as the page, the figures and the tables print them."""

import math
import re
import unicodedata
from collections.abc import Iterable

from effrob.analysis.contrasts import FAILS_NOISE
from effrob.analysis.gaps import FEWEST_FAMILIES, NO_SLOPES, ON_EVERY_SET, ONE_FAMILY
from effrob.analysis.near_duplicates import FAILS_NEAR_DUPLICATES, NOT_REPEATED
from effrob.analysis.verdicts import FAILS_BEND
from effrob.spec.studies import Metric, StudySpec

MISSING = "–"
MINUS = "−"
REASONS = {
    FAILS_BEND: "a curve in the baseline may explain it",
    FAILS_NOISE: "sampling noise in the ID accuracies may explain it",
    FAILS_NEAR_DUPLICATES: "the result changes without the test images that have near-duplicates "
    "in the training data",
    NOT_REPEATED: "the study cannot be repeated without the test images that have near-duplicates "
    "in the training data",
    NO_SLOPES: "the ID accuracies within each group vary too little to give slopes",
    ONE_FAMILY: "the slopes depend on a single run",
}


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


def failure(reason: str) -> str:
    """A `reason` from the tables as a clause that can follow "because"."""
    if reason.startswith("fails without ") and reason not in REASONS:
        return f"it is not significant {reason.removeprefix('fails ')}"
    if found := re.fullmatch(r"no test: (.*) has (\d|no) (?:famil|model).*", reason, re.DOTALL):
        whole = " with an accuracy on every OOD set" * (ON_EVERY_SET in reason)
        if found[2] == "no":
            return f"{found[1]} has no model{whole or ' that can be scored there'}"
        runs = counted(int(found[2]), "independent run")
        return f"{found[1]} has {runs}{whole}, and a test needs {FEWEST_FAMILIES}"
    return REASONS.get(reason, reason.removeprefix("no test: "))


def metric_name(metric: Metric) -> str:
    kinds: dict[Metric, str] = {
        "top1": "top-1",
        "top5": "top-5",
        "mean_per_class": "mean per-class",
        "worst_slice": "worst-slice",
    }
    return f"{kinds[metric]} accuracy"


def id_sets_phrases(spec: StudySpec) -> dict[str, str]:
    """By a fit's `id`, the ID sets that it predicts from."""
    together = "both ID sets" if len(spec.id) == 2 else f"all {len(spec.id)} ID sets"
    return {"+".join(ids): together if len(ids) > 1 else ids[0] for ids in spec.id_choices()}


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
