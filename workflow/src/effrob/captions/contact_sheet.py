"""One offline page of thumbnails with their captions, to judge the labels by."""

import base64
import io
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import jinja2

from effrob.captions.recipe import Labelled
from effrob.captions.rows import Location
from effrob.captions.samples import decoded_small, read_bytes
from effrob.data.class_spaces import prompt_name
from effrob.spec.errors import EffrobError

MAX_THUMBNAILS = 4_000
THUMBNAIL_PX = 128


def contact_sheet(result: Labelled) -> str:
    kept = result.per_class(spare=False)
    shown = max(1, MAX_THUMBNAILS // int((kept > 0).sum()))
    classes = []
    # Rows are in the seeded order, so the first of a class are a random sample of it.
    for number, rows in groupby(result.rows.to_pylist(), lambda row: row["label"]):
        label = result.recipe.vocabulary.labels[number]
        images = [{**row, "jpeg": _thumbnail(row)} for row in islice(rows, shown)]
        classes.append(
            {"label": label, "name": prompt_name(label), "kept": kept[number], "images": images}
        )
    source = Path(__file__).with_name("contact_sheet.html.j2").read_text(encoding="utf-8")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    classes.sort(key=lambda each: str(each["name"]).casefold())
    return environment.from_string(source).render(
        classes=classes, total=kept.sum(), notes=result.recipe.notes, px=THUMBNAIL_PX
    )


def _thumbnail(row: dict[str, Any]) -> str:
    at = Location(row["file"], row["offset"], row["size"])
    if (image := decoded_small(read_bytes(at), THUMBNAIL_PX)) is None:
        raise EffrobError(f"{at.file} changed while it was being labelled. Run again.")
    small = image.convert("RGB")
    small.thumbnail((THUMBNAIL_PX, THUMBNAIL_PX))
    small.save(encoded := io.BytesIO(), "JPEG", quality=70)
    return base64.b64encode(encoded.getvalue()).decode()
