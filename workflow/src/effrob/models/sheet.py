"""A table with a model in each row."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import ValidationError

from effrob.spec.errors import EffrobError, Problems, meant
from effrob.spec.models import KINDS, ModelSpec
from effrob.spec.tables import EMPTY, Header, read_table
from effrob.spec.yamlfile import parse_value

_KEYS = tuple(key for key in ModelSpec.model_fields if key != "sheet")
_COLUMNS = ("name", *_KEYS)
_NUMBERS = ("crop_pct", "mean", "std")
_WORDS = ("ema", "resolution", "crop_mode", "interpolation", "precision")
_OTHER_NAMES = {
    "image_size": ("img_size", "input_size", "size", "res", "crop_size", "val_crop_size"),
    "crop_pct": ("crop", "crop_ratio", "eval_crop_ratio"),
    "checkpoint": ("ckpt", "weights", "checkpoint_path", "ckpt_path"),
    "pretrained": ("tag",),
    "interpolation": ("interp",),
    "mean": ("image_mean",),
    "std": ("image_std",),
    "ema": ("use_ema",),
    "args": ("kwargs", "model_kwargs"),
}
"""What other programs call a setting. To pass over such a column would change the numbers."""
_NO_SLIPS = {"time", "eta", "sgd", "trained", "tags"}
_REMARK = re.compile(r"(grand |sub)?totals?:?|sum|average|mean|[#`*].*|\W+|\w+: .*", re.IGNORECASE)
"""The name of a row such as a total, which the entry's defaults would turn into a model."""
_EMPTY_NAMES = {"", "n/a", "#n/a"}
_EMPTY = EMPTY | {"none", "null", "-", "–"}


def sheet_rows(
    path: Path, defaults: ModelSpec, where: str, problems: Problems
) -> Iterator[tuple[str, str, ModelSpec]]:
    """Each good row's place, name and settings."""
    header = Header(
        lambda titles: "name" in titles and not set(map(_key, titles)).isdisjoint(_KEYS),
        f"`name` and a model's settings, such as {', '.join(KINDS)} or checkpoint",
    )
    sheet = read_table(path, header)
    _check_titles(path, sheet.titles)
    if not sheet.rows:
        raise EffrobError(f"{path} has no rows below its header. Add a model.")
    shared = defaults.model_dump(exclude_defaults=True, exclude={"sheet"})
    for line, cells in sheet.rows.items():
        place = f"{where}: {path}, line {line}"
        row = {_key(title): cell for title, cell in cells.items() if _is_given(_key(title), cell)}
        with problems.collect(place):
            if not (name := row.pop("name", "")):
                raise EffrobError("The name is empty. Fill it in, or delete the row.")
            if _REMARK.fullmatch(name) and row.keys().isdisjoint((*KINDS, "checkpoint")):
                raise EffrobError(
                    f"'{name}' does not look like a model's name. Delete the row, or rename it."
                )
            yield place, name, _spec(shared | {key: _value(key, row[key]) for key in row})


def _key(title: str) -> str:
    return re.sub(r"[\s-]+", "_", title.casefold())


def _check_titles(path: Path, header: Sequence[str]) -> None:
    """Refuse a column that may be a mistyped setting. Other unknown columns are ignored."""
    keys = list(map(_key, header))
    absent = [key for key in _COLUMNS if key not in keys]
    for title, key in zip(header, keys, strict=True):
        if key in _COLUMNS and keys.count(key) > 1:
            raise EffrobError(f"{path} has several columns named '{title}'. Keep one.")
        if key in _COLUMNS or key in _NO_SLIPS:
            continue
        named = (setting for setting in absent if key in _OTHER_NAMES.get(setting, ()))
        if setting := next(named, None) or meant(key, absent):
            raise EffrobError(
                f"{path} has a column '{title}'. Did you mean '{setting}'? If it is not a setting, "
                f"rename it, as in 'note: {title}'."
            )


def _is_given(key: str, cell: str) -> bool:
    empty = _EMPTY_NAMES if key in ("name", "group") else _EMPTY
    return key in _COLUMNS and cell.casefold() not in empty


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
