"""A CSV sheet with a model per row."""

from collections.abc import Iterator
from pathlib import Path

from pydantic import ValidationError

from effrob.spec.errors import EffrobError, Problems, nearest
from effrob.spec.models import KINDS, ModelSpec
from effrob.spec.sheets import read_sheet
from effrob.spec.yamlfile import parse_value

_KEYS = tuple(key for key in ModelSpec.model_fields if key != "sheet")
_COLUMNS = ("name", *_KEYS, "notes")
_NUMBERS = ("crop_pct", "mean", "std")
_WORDS = ("ema", "resolution", "crop_mode", "interpolation", "precision")


def sheet_rows(
    path: Path, defaults: ModelSpec, where: str, problems: Problems
) -> Iterator[tuple[str, str, ModelSpec]]:
    """Each good row's place, name and settings."""
    sheet = read_sheet(
        path,
        lambda titles: "name" in titles and not titles.isdisjoint(_KEYS),
        f"`name` and a model's settings, such as {', '.join(KINDS)} or checkpoint",
    )
    keys = [title.casefold().replace(" ", "_") for title in sheet.header]
    for position, (title, key) in enumerate(zip(sheet.header, keys, strict=True)):
        if key not in _COLUMNS and (key or any(cells[position] for _, cells in sheet.rows)):
            raise EffrobError(
                f"{path} has an unknown column '{title}'. {nearest(key, _COLUMNS)} "
                "Free text goes in a column named `notes`."
            )
        if key and keys.count(key) > 1:
            raise EffrobError(f"{path} has several columns named '{title}'. Keep one.")
    if not sheet.rows:
        raise EffrobError(f"{path} has no rows below its header. Add a model.")
    shared = defaults.model_dump(exclude_defaults=True, exclude={"sheet"})
    for line, cells in sheet.rows:
        place = f"{where}: {path}, line {line}"
        row = {key: cell for key, cell in zip(keys, cells, strict=True) if cell and key != "notes"}
        with problems.collect(place):
            if not (name := row.pop("name", "")):
                raise EffrobError("The name is empty. Fill it in, or delete the row.")
            yield place, name, _spec(shared | {key: _value(key, row[key]) for key in row})


def _value(key: str, cell: str) -> object:
    if cell[0] in "[{":
        return parse_value(key, cell)
    if key in _NUMBERS:
        return cell.replace(",", ".")
    return cell.casefold() if key in _WORDS else cell


def _spec(settings: dict[str, object]) -> ModelSpec:
    try:
        return ModelSpec.model_validate(settings)
    except ValidationError as error:
        first = error.errors()[0]
        raise EffrobError(f"{first['loc'][0]} is {first['input']!r}. {first['msg']}.") from None
