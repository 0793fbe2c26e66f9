"""From Snakemake's `config` to effrob's."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from effrob.spec import paths
from effrob.spec.config import Config, load_config, merged, read_config
from effrob.spec.errors import Problems
from effrob.spec.files import read_text


def from_snakemake(
    config: Mapping[str, Any], files: Sequence[Path], is_module: bool, problems: Problems
) -> Config:
    """`files` are those that Snakemake has read. Without any, `config` overrides the usual one."""
    if not files:
        return load_config([] if is_module and config else paths.CONFIG, config, problems)
    typed = merged(*map(read_config, files))
    plain = merged(*(yaml.load(read_text(file), yaml.CSafeLoader) for file in files))
    return load_config([], _as_typed(merged(config), plain, typed), problems)


def _as_typed(value: Any, plain: Any, typed: Any) -> Any:
    """Snakemake reads `no` as false and `1.10` as 1.1. Take the file's words where it has them."""
    if value == plain:
        return typed
    if not all(isinstance(each, Mapping) for each in (value, plain, typed)):
        return value
    return {
        key: _as_typed(each, plain[key], typed[key]) if key in plain and key in typed else each
        for key, each in value.items()
    }
