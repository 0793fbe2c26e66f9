"""YAML (and so JSON) that users write."""

import re
import textwrap
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml

from effrob.spec.errors import EffrobError
from effrob.spec.files import read_text

_TAG = "tag:yaml.org,2002:"
_DECIMAL = re.compile(r"-?([0-9]*\.[0-9]+([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)")
_NO_BREAK_INDENT = re.compile(r"^ *\xa0", re.MULTILINE)


class _Loader(yaml.CSafeLoader):
    """Refuses duplicate keys, and keeps keys and words such as `no`, `007` or `1.10` as typed."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        lines: dict[str, int] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.tag == f"{_TAG}merge":
                continue
            key.tag = f"{_TAG}str"
            line = key.start_mark.line + 1
            if key.value in lines:
                is_section = key.start_mark.column == 0 and isinstance(value, yaml.MappingNode)
                remedy = (
                    "Move its entries under the first one."
                    if is_section
                    else "Rename or remove one."
                )
                raise EffrobError(
                    f"line {line}: duplicate key '{key.value}', first on line {lines[key.value]}. "
                    + remedy
                )
            lines[key.value] = line
            if key.value == "args":
                _tag_decimals(value)
        return super().construct_mapping(node, deep)


def _tag_decimals(node: yaml.Node) -> None:
    """Read decimals under `args` as numbers. Other fields have a type that converts them."""
    if isinstance(node, yaml.ScalarNode):
        if not node.style and _DECIMAL.fullmatch(node.value):
            node.tag = f"{_TAG}float"
    else:
        for item in node.value:
            _tag_decimals(item[1] if isinstance(node, yaml.MappingNode) else item)


_SCALARS = {
    "merge": r"<<",
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"-?(0|[1-9][0-9]*)",
}
_Loader.yaml_implicit_resolvers = {
    None: [(_TAG + kind, re.compile(rf"(?:{form})\Z")) for kind, form in _SCALARS.items()]
}


def parse_value(key: str, text: str) -> Any:
    """What `key: text` gives in a config."""
    try:
        return yaml.load(f"{key}:\n{textwrap.indent(text, ' ')}", _Loader)[key]
    except (EffrobError, yaml.YAMLError):
        raise EffrobError(
            f"{key}: {text!r} is not a YAML list or mapping, with each key once."
        ) from None


def read_yaml(path: Path) -> Any:
    text = read_text(path)
    if pasted := _NO_BREAK_INDENT.search(text):
        number = text.count("\n", 0, pasted.start()) + 1
        raise EffrobError(
            f"{path}, line {number} is indented with no-break spaces, as text from a web page "
            "can be. Replace them with plain spaces."
        )
    try:
        return yaml.load(text, _Loader)
    except EffrobError as error:
        raise EffrobError(f"{path}, {error}") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise EffrobError(
            f"{path}{line}: not valid YAML: {error.problem}. "
            "Indent with spaces, and quote text that has any of : { } [ ] , * #"
        ) from None
    except yaml.YAMLError as error:
        raise EffrobError(f"{path} is not valid YAML in UTF-8: {error}") from None
