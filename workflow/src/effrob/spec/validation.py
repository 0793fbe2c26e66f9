"""pydantic's complaints, reworded for someone who is editing a config."""

import re
from collections.abc import Iterator
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from effrob.spec.errors import nearest

Location = tuple[int | str, ...]


def complaints(error: ValidationError, model: type[BaseModel], where: str) -> Iterator[str]:
    seen: set[str] = set()
    for item in error.errors():
        keys, owner = _follow(model, item["loc"])
        place = ".".join(filter(None, (where, *keys)))
        if place in seen:  # a union complains once for each of its members
            continue
        seen.add(place)
        given = item["input"]
        match item["type"]:
            case "extra_forbidden":
                known = (field.alias or name for name, field in owner.model_fields.items())
                yield f"{place}: unknown key. {nearest(keys[-1], known)}"
            case "missing":
                yield f"{place}: this key is required."
            case "literal_error":
                choices = re.findall(r"'([^']*)'", item["msg"])
                yield f"{place}: {given!r} is not a valid choice. {nearest(str(given), choices)}"
            case "value_error":
                yield f"{place}: {item['msg'].removeprefix('Value error, ')}"
            case "model_type":
                yield f"{place}: expected keys and values, as in {{key: value}}, not {given!r:.60}."
            case "list_type" | "tuple_type":
                yield f"{place}: expected a list, as in [a, b], not {given!r:.60}."
            case _:
                yield f"{place}: {item['msg']}, not {given!r:.60}."


def _follow(model: type[BaseModel], location: Location) -> tuple[list[str], type[BaseModel]]:
    """The keys that the user wrote, without pydantic's union tags, and the last key's model."""
    keys: list[str] = []
    owner = model
    inner: type[BaseModel] | None = model
    for position, part in enumerate(location):
        if inner is None:
            break
        field = inner.model_fields.get(str(part))
        if field is None and position < len(location) - 1 and not isinstance(part, int):
            continue
        owner = inner
        if isinstance(part, int):
            keys.append(str(part + 1))
        elif not re.search(r"\[.*\]", part):
            keys.append(part)
        if field is not None:
            inner = _model_in(field.annotation)
    return keys, owner


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
