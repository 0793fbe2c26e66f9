"""What planning knows of a checkpoint. Each file is looked into once."""

import ast
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from effrob import __version__
from effrob.models.ema_selection import copies_in
from effrob.models.outline import Tensor, plain, read_outline
from effrob.models.trainers import TRAINERS, Options, trainer_of
from effrob.spec.errors import EffrobError
from effrob.spec.files import digest, read_record, signature, write_record
from effrob.spec.models import ModelSpec
from effrob.spec.yamlfile import parse_value

FORMAT = 1
_OPTIONS_KEYS = (  # a later one wins
    *("datamodule_hyper_parameters", "hyper_parameters", "hparams"),
    *("cfg", "config", "opt", "args"),
)
_LONGEST_VALUE = 500


class Facts(NamedTuple):
    options: Options = {}
    """What its trainer recorded."""
    epoch: float | None = None
    takes_averaged: bool | None = None
    """Where it has both averaged and plain weights, which of them are the default."""


class CheckpointFacts:
    """Remembers the facts by each file's digest. The options that a run shares are stored once."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / f"checkpoints-v{FORMAT}-{__version__}.json"
        self._stored: dict[str, Any] | None = None
        self._changed = False

    def of(self, path: Path, content_digest: str) -> Facts:
        if self._stored is None:
            self._stored = read_record(self._path) or {"files": {}, "options": {}}
        files, options = self._stored["files"], self._stored["options"]
        if content_digest not in files:
            if (facts := read_facts(path)) is None:
                return Facts()
            options[key := digest(facts.options)[:16]] = facts.options
            files[content_digest], self._changed = [key, *facts[1:]], True
        key, *rest = files[content_digest]
        return Facts(options[key], *rest)

    def save(self) -> None:
        if self._changed:
            write_record(self._path, self._stored)


def read_facts(path: Path) -> Facts | None:
    content = read_outline(path).content
    if not isinstance(content, dict):
        return None
    copies, epoch = copies_in(content, Tensor), content.get("epoch")
    return Facts(
        options=dict(item for key in _OPTIONS_KEYS for item in _flat(plain(content.get(key)))),
        epoch=epoch if isinstance(epoch, int) else None,
        takes_averaged=copies.prefers_averaged if copies.plain and copies.averaged else None,
    )


def _flat(options: object, above: str = "") -> Iterator[tuple[str, Any]]:
    if not isinstance(options, dict):
        return
    for key, value in options.items():
        if len(repr(value)) <= _LONGEST_VALUE:
            yield above + key.lower(), value
        # Lightning stores a Namespace that it was given as one option.
        yield from _flat(value, above if key in _OPTIONS_KEYS else f"{above}{key.lower()}.")


def options_beside(spec: ModelSpec) -> Options:
    """The options in the file that the library's own trainer writes into a run's folder."""
    name = next((one.file for one in TRAINERS if one.library == spec.kind), None)
    if name is None or spec.checkpoint is None:
        return {}
    checkpoint = spec.checkpoint.expanduser()
    # A link's target comes first: a link can lie in another run's folder.
    for folder in dict.fromkeys((checkpoint.resolve().parent, checkpoint.absolute().parent)):
        path = (folder.parent if folder.name == "checkpoints" else folder) / name
        if path.is_file():
            options = _options_in(path, signature(path))
            return options if trainer_of(options).library == spec.kind else {}
    return {}


@lru_cache(maxsize=256)
def _options_in(path: Path, _signature: str) -> Options:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if path.suffix == ".yaml":
        try:
            return dict(_flat(parse_value("args", text)))
        except EffrobError:
            return {}
    lines = (line.partition(": ") for line in text.splitlines())
    return {key: _literal(value) for key, _, value in lines}


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (SyntaxError, TypeError, ValueError):
        return text
