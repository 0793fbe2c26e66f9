"""Choosing one split's numbered shards, and making sure that none is missing."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from effrob.data.formats.listing import Listing, Source
from effrob.spec.collecting import grouped
from effrob.spec.errors import EffrobError, some
from effrob.spec.files import read_text
from effrob.spec.yamlfile import read_yaml

_NUMBERED = re.compile(
    r"(?P<head>.*?)(?P<number>[0-9]+)(-of-(?P<total>[0-9]+)(-[0-9a-f]{8,})?)?"
    r"(?P<tail>\.(tar(\.\w+)?|tgz|parquet|arrow))",
    re.IGNORECASE,
)
_MAX_SHARDS = 10**6
_COUNTED, _DESCRIBED = "nshards.txt", "_info.json"


class Shards(NamedTuple):
    paths: list[Path]
    series: str
    notes: list[str]

    def require_split(self, source: Source) -> None:
        if (split := source.pending_split) and not has_word(self.series, split):
            raise EffrobError(f"{source.root} has no split '{split}', only {self.series}.")

    def described(self, listing: Listing) -> Listing:
        listing.origin = listing.origin or f"{self.paths[0].parent.name}/{Path(self.series).name}"
        listing.notes += self.notes
        listing.watched += [self.paths[0].with_name(name) for name in (_COUNTED, _DESCRIBED)]
        return listing


def has_word(text: str, word: str) -> bool:
    return re.search(rf"(?<![a-z]){re.escape(word.lower())}(?![a-z])", text.lower()) is not None


def choose_shards(source: Source, names: Iterable[str]) -> Shards:
    """All the shards of one series, in order."""
    if not source.root.is_dir():
        return _single(source)
    by_series = grouped((_series(name), name) for name in names)
    series = _choose_series(source, sorted(by_series))
    paths = sorted((source.root / name for name in by_series[series]), key=_order)
    if missing := _missing(paths):
        raise EffrobError(
            f"{paths[0].parent} lacks {some(missing)}. Download or copy the missing shards. "
            "Their numbers must run from 0 without a gap."
        )
    return Shards(paths, series, [])


def lone_file(source: Source) -> Path:
    """The file that `path` is, or the one archive or array that its folder holds."""
    if not source.root.is_dir():
        return source.root
    found = [name for name in source.ending(".zip", ".npz", ".npy") if "labels" not in name]
    if len(found) > 1:
        raise EffrobError(f"{source.root} holds {some(found)}. Give one of them as `path`.")
    return source.root / found[0] if found else source.root


def _single(source: Source) -> Shards:
    path = source.root
    siblings = [
        other for other in path.parent.iterdir() if _series(other.name) == _series(path.name)
    ]
    is_series = any(_order(other)[0] == 0 for other in siblings)
    total = max(_declared_total(path) or 0, len(siblings) if is_series else 1)
    if total > 1 and not source.spec.subset:
        raise EffrobError(
            f"{path} is one shard of {total}. Give their folder as `path`, "
            "or say `subset: true` to score this shard alone."
        )
    return Shards([path], path.name, [f"A subset: one shard of {total}."] * (total > 1))


def _choose_series(source: Source, known: list[str]) -> str:
    if len(known) == 1:
        return known[0]
    if split := source.pending_split:
        wanted = [split]
    elif source.preset:
        wanted = source.preset.splits
    else:
        usual = "train" if source.is_training else "test"
        wanted = [usual] if f"{usual}/{_COUNTED}" in source.files else []
    for word in wanted:
        if len(found := [series for series in known if has_word(series, word)]) == 1:
            return found[0]
    raise EffrobError(
        f"{source.root} holds {some(known)}. "
        "Choose one with `split:`, or give its own file or folder as `path`."
    )


def _missing(paths: list[Path]) -> list[str]:
    first = _NUMBERED.fullmatch(paths[0].name)
    total = _declared_total(paths[0])
    # A lone `photos-2024.tar` is no shard, but a lone `3.tar` or `val-0003.tar` is.
    if not first or (
        len(paths) == 1 and total is None and first["head"] and first["number"][0] != "0"
    ):
        return []
    numbers = {_order(path)[0] for path in paths}
    if len(numbers) < len(paths) or (total is not None and len(paths) > total):
        raise EffrobError(
            f"{paths[0].parent} mixes shards of several copies: {some(p.name for p in paths)}. "
            "Keep the shards of one copy only."
        )
    start = int(first["total"] is not None and total in numbers)
    stop = min(start + (total or max(numbers) + 1), _MAX_SHARDS)
    before, after = paths[0].name[: first.start("number")], paths[0].name[first.end("number") :]
    width = len(first["number"])
    return [f"{before}{n:0{width}}{after}" for n in range(start, stop) if n not in numbers]


def _declared_total(path: Path) -> int | None:
    """The number of shards, from the name, CLIP_benchmark's nshards.txt or timm's _info.json."""
    if not (match := _NUMBERED.fullmatch(path.name)):
        return None
    if match["total"]:
        return int(match["total"])
    if (counted := path.with_name(_COUNTED)).is_file():
        if not (text := read_text(counted).strip()).isdecimal():
            raise EffrobError(f"{counted} must hold the number of shards, not {text!r:.40}.")
        return int(text)
    if (described := path.with_name(_DESCRIBED)).is_file():
        try:
            for split in read_yaml(described)["splits"].values():
                if path.name in split["filenames"]:
                    return len(split["filenames"])
        except (AttributeError, KeyError, TypeError):
            raise EffrobError(f"{described} lists no splits with filenames. Restore it.") from None
    return None


def _series(name: str) -> str:
    match = _NUMBERED.fullmatch(name)
    return f"{match['head']}*{match['tail']}" if match else name


def _order(path: Path) -> tuple[int, str]:
    match = _NUMBERED.fullmatch(path.name)
    return (int(match["number"]) if match else -1, path.name)
