"""Rendering the HTML templates, with their styles, scripts and data inlined."""

import base64
import gzip
import json
from dataclasses import fields
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

import effrob
from effrob.spec.files import write_text

COORDINATE_DIGITS = 4


def write_page(template: str, path: Path, **context: object) -> None:
    write_text(path, rendered(template, **context))


def rendered(template: str, **context: object) -> str:
    environment = Environment(
        loader=PackageLoader("effrob.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["embedded"] = _embedded
    environment.globals.update(asset=_asset, version=effrob.__version__)
    return environment.get_template(template).render(context)


def as_json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False, default=_plain)


def packed(content: bytes) -> str:
    """For `unpacked` in assets/dom.js. The page unpacks only what is asked for."""
    return base64.b64encode(gzip.compress(content, compresslevel=6, mtime=0)).decode()


def _asset(name: str) -> Markup:
    return Markup((files("effrob.report") / "assets" / name).read_text(encoding="utf-8"))


def _embedded(value: object) -> Markup:
    """JSON for a script element, which no name can close."""
    return Markup(as_json(value).replace("<", r"\u003c"))


def _plain(value: Any) -> object:
    if isinstance(value, np.ndarray):
        return np.where(np.isfinite(value), value.round(COORDINATE_DIGITS), None).tolist()  # type: ignore[call-overload]
    return {field.name: getattr(value, field.name) for field in fields(value)}
