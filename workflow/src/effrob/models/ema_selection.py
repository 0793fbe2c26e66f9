"""The copies of a network's weights in a checkpoint, and which of them is evaluated.

Planning works on a file's outline and loading on its content, so they choose alike.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from effrob.spec.errors import EffrobError, some

State = dict[str, Any]

_USUAL_PLAIN = ("state_dict", "model", "model_state_dict")
_USUAL_AVERAGED = ("state_dict_ema", "model_ema")
_SWAPPED = {"message_hub": "ema_state_dict", "averaging_state": "current_model_state"}
"""MMEngine and Lightning save the average as `state_dict`, and plain weights under these keys."""
_AVERAGED = re.compile(r"(^|[_.])(ema|swa|averaged?|shadow)([_.]|$)", re.IGNORECASE)
_NO_NETWORK = re.compile(r"optim|sched|scaler|rng|^loops$", re.IGNORECASE)
_DEEPEST = 3


class Copies(NamedTuple):
    """A checkpoint's plain and averaged weights, each by its key in the file."""

    plain: dict[str, State]
    averaged: dict[str, State]
    prefers_averaged: bool

    def choose(self, ema: bool | None) -> tuple[State, bool]:
        """The weights, and whether they are averaged. Callers put the file's name before errors."""
        is_averaged = self.prefers_averaged if ema is None else ema
        found = self.averaged if is_averaged else self.plain
        if len(found) > 1:
            raise EffrobError(
                f"holds several networks, under {some(repr(name) for name in found)}. "
                "Name one with `weights_under`."
            )
        if not found:
            kind = "averaged weights beside its own" if ema else "weights but averaged ones"
            raise EffrobError(f"has no {kind}. Remove `ema`.")
        return next(iter(found.values())), is_averaged


def sections(content: object, tensor: type, path: tuple[str, ...] = ()) -> dict[str, State]:
    """The tensors of each dict that has any, by the dotted keys that lead to it."""
    if not isinstance(content, dict) or len(path) > _DEEPEST:
        return {}
    named = {key: value for key, value in content.items() if isinstance(key, str)}
    own = {key: value for key, value in named.items() if isinstance(value, tensor)}
    found = {".".join(path): own} if own else {}
    for key in named.keys() - own.keys():
        if not _NO_NETWORK.search(key):
            found |= sections(named[key], tensor, (*path, key))
    return dict(sorted(found.items()))


def copies_in(content: object, tensor: type) -> Copies:
    found = sections(content, tensor)
    for mark, key in _SWAPPED.items():
        if isinstance(content, dict) and mark in content and {key, "state_dict"} <= found.keys():
            return Copies({key: found[key]}, {"state_dict": found["state_dict"]}, True)
    parts = dict(part for name, state in found.items() for part in _split(name, state))
    inner = [name for name in parts if _AVERAGED.search(name)]
    # An averager can hold the plain network too, around or beside its average.
    averaged = [name for name in inner if not any(other.startswith(f"{name}.") for other in inner)]
    plain = _likeliest(parts, [name for name in parts if name not in inner], _USUAL_PLAIN)
    chosen = _likeliest(parts, averaged, _USUAL_AVERAGED, than=plain)
    # The first release passed over an average under another key, and its numbers stand.
    beside = {name.partition(".")[0] for name in chosen} - {*plain, *_USUAL_AVERAGED}
    is_passed_over = beside and plain.keys() & _USUAL_PLAIN
    return Copies(plain, chosen, bool(chosen) and not is_passed_over)


def _split(name: str, state: State) -> Iterator[tuple[str, State]]:
    """Set apart an average that lies in the same dict, under a prefix."""
    prefixes = {key: _averaged_prefix(key) for key in state}
    counts = Counter(prefixes.values())
    # A network's own layer can be named `ema`, but holds few of its weights.
    large = {prefix for prefix, count in counts.items() if prefix and 4 * count >= len(state)}
    for prefix in large:
        part = {k.removeprefix(f"{prefix}."): state[k] for k in state if prefixes[k] == prefix}
        yield f"{name}.{prefix}".lstrip("."), part
    rest = {key: state[key] for key in state if prefixes[key] not in large}
    if 4 * len(rest) >= len(state):
        yield name, rest


def _averaged_prefix(key: str) -> str:
    parts = key.split(".")[:-1][:_DEEPEST]
    last = max((i for i, part in enumerate(parts) if _AVERAGED.search(part)), default=-1)
    return ".".join(parts[: last + 1])


def _likeliest(
    parts: dict[str, State], names: list[str], usual: tuple[str, ...], than: State | None = None
) -> dict[str, State]:
    """The first under a usual key, or else all that are large enough to be the network."""
    for name in usual:
        if name in names:
            return {name: parts[name]}
    most = max((len(parts[name]) for name in (*names, *(than or ()))), default=0)
    return {name: parts[name] for name in names if 2 * len(parts[name]) >= most}


def weights_under(content: object, tensor: type, place: str) -> State:
    """The weights below a key or a prefix, or below a dotted path of them."""
    found: dict[str, State] = {}
    every = sections(content, tensor)
    for name, state in every.items():
        for key, value in state.items():
            above, mark, below = f".{name}.{key}".replace("..", ".").partition(f".{place}.")
            if mark:
                found.setdefault(f"{above}.{place}".lstrip("."), {})[below] = value
    if place in found or len(found) == 1:
        return found.get(place) or next(iter(found.values()))
    tops = (f"{name}.{key.partition('.')[0]}".lstrip(".") for name in every for key in every[name])
    raise EffrobError(
        f"has {'several sets of' if found else 'no'} weights under '{place}'. "
        f"Set `weights_under` to one of {some(found or dict.fromkeys(tops), 12)}, or to its start."
    )
