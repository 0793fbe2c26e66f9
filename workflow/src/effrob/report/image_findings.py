"""Near-duplicates and the images behind a gap, in words and as HTML for a page or a notebook."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd
from markupsafe import Markup

from effrob.analysis.frames import COUNTED
from effrob.analysis.image_gaps import NEIGHBOURS
from effrob.analysis.near_duplicates import CONTRAST
from effrob.analysis.results import AVERAGE, StudyResult
from effrob.analysis.verdicts import GAPS
from effrob.report.gap_sentences import Row, interval_phrase, size_phrase
from effrob.report.wording import interval, listed, number

MOST_CLASSES = 8
MOST_CONTRASTS = 200


@dataclass(frozen=True)
class GapImages:
    ood: str
    group: str
    sentence: str
    classes: list[Row]
    examples: list[Row]


def copies_sentence(result: StudyResult, row: Row) -> str:
    """The copies that bear on a contrast, and that contrast without them. Empty if none do."""
    oods = result.spec.ood if row["ood"] == AVERAGE else [row["ood"]]
    counts = [each for each in _rows(result, "near_duplicates") if each["in_training"]]
    counts.sort(key=lambda each: (each["testset"] not in oods, -each["n_copied"] / each["n"]))
    again = _again(result).get(tuple(row[key] for key in CONTRAST))
    if not counts or (again is None and "without_near_duplicates" in result.tables):
        return ""
    found = (
        "{n_copied:,} of the {n:,} images of {testset} in {other_set}".format_map(each)
        for each in counts
    )
    text = f"The training data has near-duplicates of test images: {listed(found, 2)}."
    if again is None or math.isnan(again["difference"]):
        return text
    facts = ", ".join(filter(None, [interval_phrase(again), _verdict(again)]))
    return f"{text} Without them, {row['group']} is {size_phrase(again)} ({facts})."


def images_html(result: StudyResult) -> Markup:
    """`result` has its display names. Empty if there is nothing to show."""
    from effrob.report.markup import rendered

    examples, gaps = _rows(result, "examples"), list(_gaps(result))
    if not (examples or gaps):
        return Markup()
    first = {
        tuple(row[key] for key in CONTRAST): row for row in result.contrasts.to_dict("records")
    }
    contrasts = [
        (key, _gap(first[key]), _gap(row), _verdict(row), _verdict(first[key]))
        for key, row in _again(result).items()
    ]
    return Markup(
        rendered(
            "images.html",
            counts=_rows(result, "near_duplicates"),
            pairs=[row for row in examples if row["kind"] == "near-duplicate"],
            contrasts=contrasts,
            most_contrasts=MOST_CONTRASTS,
            gaps=gaps,
            neighbours=NEIGHBOURS,
            thumbnails=result.thumbnails,
            number=number,
        )
    )


def _gaps(result: StudyResult) -> Iterator[GapImages]:
    if "gap_by_class" not in result.tables:
        return
    examples = _rows(result, "examples")
    for (ood, group), classes in result.tables["gap_by_class"].groupby(
        ["ood", "group"], sort=False
    ):
        total = classes["points"].sum()
        classes = classes[::-1] if total < 0 else classes
        half = int(
            (classes["points"].cumsum() * math.copysign(1, total) >= abs(total) / 2).argmax()
        )
        sentence = f"{group} is {size_phrase({'difference': total})} than those baseline models"
        sentence += "." if result.metric in COUNTED else ", by top-1 accuracy on all images."
        if round(total, 1):
            sentence += (
                f" Half of that or more comes from {half + 1:,} of the {len(classes):,} classes: "
                f"{listed(classes['label'][: half + 1], MOST_CLASSES)}."
            )
        own = [row for row in examples if (row["ood"], row["group"]) == (ood, group)]
        shown: list[Row] = [*classes[:MOST_CLASSES].to_dict("records")]
        yield GapImages(str(ood), str(group), sentence, shown, own)


def _rows(result: StudyResult, table: str) -> list[Row]:
    return [*result.tables.get(table, pd.DataFrame()).to_dict("records")]


def _again(result: StudyResult) -> dict[tuple[str, ...], Row]:
    rows = _rows(result, "without_near_duplicates")
    return {tuple(row[key] for key in CONTRAST): row for row in rows}


def _gap(row: Row) -> str:
    return f"{number(row['difference'], signed=True)} {interval(row['low'], row['high'])}"


def _verdict(row: Row) -> str:
    if row["verdict"] in GAPS:
        return f"a significant {row['verdict']}"
    if math.isnan(row["p_value"]):
        return "not tested"
    if row["verdict"] == "same":
        return "the same"
    return "no verdict" if row["reason"] else "not significant"
