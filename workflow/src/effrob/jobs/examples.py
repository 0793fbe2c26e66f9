"""The images that a report shows: pairs of near-duplicates, and those behind a group's gap."""

import base64
import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from effrob.analysis.image_gaps import matched_weights, shares_right
from effrob.analysis.results import StudyResult
from effrob.data.class_spaces import prompt_name
from effrob.data.images import open_images
from effrob.data.indexfile import read_index
from effrob.jobs.study_images import StudyImages
from effrob.planning.leaks import Leak
from effrob.spec.collecting import grouped
from effrob.spec.errors import EffrobError
from effrob.spec.files import digest
from effrob.spec.plan import Plan
from effrob.spec.testsets import TestSet

MOST_PAIRS, PAIRS_PER_LEAK = 48, 8
MOST_GAPS, IMAGES_PER_SIDE = 12, 6
THUMBNAIL_SIDE = 112
MOST_THUMBNAIL_BYTES = 950_000
COLUMNS = ["kind", "ood", "group", "testset", "id", "label", "right", "baseline_right"]
COLUMNS += ["other_set", "in_training", "other_id", "score", "thumbnail", "other_thumbnail"]

Row = dict[str, Any]


class Shown(NamedTuple):
    testset: TestSet
    id: str

    @property
    def key(self) -> str:
        return digest([self.testset.digest, self.id])[:16]


def with_examples(
    result: StudyResult, leaks: Sequence[Leak], plan: Plan, images: StudyImages
) -> StudyResult:
    """Add the tables `examples` and `gap_by_class`, and the thumbnails, if there are any."""
    rows, classes = list(islice(_pairs(leaks, plan), MOST_PAIRS)), []
    for group, ood in islice(product(_held_out(result), images.comparisons), MOST_GAPS):
        if (outcomes := _outcomes(result, images, ood, group)) is not None:
            classes.append(_by_class(outcomes, images, ood, group))
            rows += _most_different(outcomes, images, ood, group)
    shown = [row[key] for row in rows for key in COLUMNS[-2:] if key in row]
    rows = [{k: v.key if isinstance(v, Shown) else v for k, v in row.items()} for row in rows]
    tables = {"examples": pd.DataFrame(rows, columns=COLUMNS)} if rows else {}
    tables |= {"gap_by_class": pd.concat(classes, ignore_index=True)} if classes else {}
    thumbnails = _thumbnails(shown) if plan.display.thumbnails else {}
    return replace(result, tables=result.tables | tables, thumbnails=thumbnails)


def _pairs(leaks: Sequence[Leak], plan: Plan) -> Iterator[Row]:
    """From the highest score to the lowest, which is the likeliest mistake."""
    for leak in sorted(leaks, key=lambda leak: (not leak.search.in_training, -len(leak.copies))):
        name, other, in_training = leak.search[:3]
        theirs = (plan.trainsets if in_training else plan.testsets)[other]
        copies = sorted(leak.copies, key=lambda copy: -copy.score)
        for place in np.linspace(0, len(copies) - 1, min(len(copies), PAIRS_PER_LEAK)):
            own, other_id, score, _ = copies[round(place)]
            yield {
                "kind": "near-duplicate",
                "testset": name,
                "id": own,
                "score": score,
                "other_set": other,
                "in_training": in_training,
                "other_id": other_id,
                "thumbnail": Shown(plan.testsets[name], own),
                "other_thumbnail": Shown(theirs, other_id),
            }


def _held_out(result: StudyResult) -> list[str]:
    """The groups, with those of the primary contrast first and then the largest."""
    groups = result.robustness.loc[~result.robustness["in_baseline"], "group"].value_counts()
    primary = result.spec.primary or ()
    return sorted(groups.index, key=lambda name: (name not in primary, -groups[name], name))


def _outcomes(
    result: StudyResult, images: StudyImages, ood: str, group: str
) -> pd.DataFrame | None:
    """A row for each image of the OOD set, with the percentage of each side that gets it right."""
    if (weights := matched_weights(result, ood, group, images.study.models)) is None:
        return None
    parts = {}
    for name, scored in images.parts(ood, ood).items():
        (rows, labels), shares = images.rows(ood, name), shares_right(scored, weights)
        sides = {"right": 100 * shares.group, "baseline_right": 100 * shares.baseline}
        parts[name] = pd.DataFrame({"label": labels, **sides}, index=rows)
    outcomes = pd.concat(parts)
    return outcomes.assign(difference=outcomes["right"] - outcomes["baseline_right"])


def _by_class(outcomes: pd.DataFrame, images: StudyImages, ood: str, group: str) -> pd.DataFrame:
    """`points` is what a class adds to the difference in accuracy over all images."""
    table = outcomes.groupby("label").agg(
        n=("right", "size"),
        accuracy=("right", "mean"),
        baseline_accuracy=("baseline_right", "mean"),
        points=("difference", "sum"),
    )
    table["points"] /= len(outcomes)
    names = [_class_name(images, ood, label) for label in table.index]
    table = table.assign(ood=ood, group=group, label=names)[["ood", "group", "label", *table]]
    return table.sort_values("points", ascending=False, kind="stable")


def _most_different(
    outcomes: pd.DataFrame, images: StudyImages, ood: str, group: str
) -> Iterator[Row]:
    """Those that most models of one side get right and most of the other wrong."""
    for kind, better, worse in (
        ("gained", "right", "baseline_right"),
        ("lost", "baseline_right", "right"),
    ):
        found = outcomes[(outcomes[better] > 50) & (outcomes[worse] < 50)]
        # Ties are common, and would otherwise all go to the first class.
        found = found.sample(frac=1, random_state=0)
        found = found.loc[found["difference"].abs().nlargest(IMAGES_PER_SIDE).index]
        for (name, row), facts in zip(found.index, found.to_dict("records"), strict=True):
            testset = images.testsets[name]
            own = read_index(testset.index).ids[row]
            yield {
                "kind": kind,
                "ood": ood,
                "group": group,
                "testset": name,
                "id": own,
                "right": facts["right"],
                "baseline_right": facts["baseline_right"],
                "label": _class_name(images, ood, facts["label"]),
                "thumbnail": Shown(testset, own),
            }


def _class_name(images: StudyImages, ood: str, label: int) -> str:
    return prompt_name(images.common[ood].names[label])


def _thumbnails(shown: Sequence[Shown]) -> dict[str, str]:
    """As many as fit a page, in base 64. A set whose images are not at hand has none."""
    made: dict[str, str] = {}
    for own in grouped((one.testset.digest, one) for one in shown).values():
        keys, testset = {one.id: one.key for one in own}, own[0].testset
        rows = {row: keys[i] for row, i in enumerate(read_index(testset.index).ids) if i in keys}
        with suppress(EffrobError, OSError):
            made |= {rows[row]: _thumbnail(load()) for row, load in open_images(testset, rows)}
    # The page holds a copy of a thumbnail for each place that shows it.
    sizes = np.cumsum([len(made.get(one.key, "")) for one in shown])
    late = {one.key for one, size in zip(shown, sizes, strict=True) if size > MOST_THUMBNAIL_BYTES}
    return {key: text for key, text in made.items() if key not in late}


def _thumbnail(image: Image.Image) -> str:
    small = image.convert("RGB")
    small.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    small.info.clear()  # a comment in a file is not for the page
    small.save(content := io.BytesIO(), "JPEG", quality=80, optimize=True)
    return base64.b64encode(content.getvalue()).decode()
