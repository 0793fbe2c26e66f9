"""Patterns of names in a library's registry, and what each matched when it was first used."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Literal

from effrob.models.cards import Card
from effrob.models.catalogue import Catalogues
from effrob.models.library import library_of
from effrob.models.registered import Registered
from effrob.spec.base import Frozen
from effrob.spec.errors import EffrobError, nearest
from effrob.spec.files import digest
from effrob.spec.models import ModelSpec
from effrob.store.pins import read_pin, write_pin

Named = tuple[str, ModelSpec]


class Matches(Frozen):
    format: Literal[1] = 1
    pattern: str
    models: list[tuple[str, str]]
    """Architectures and their tags."""


def is_pattern(text: str) -> bool:
    return any(mark in text for mark in "*?[")


def is_excluded(spec: ModelSpec, spellings: Iterable[str]) -> bool:
    return any(fnmatchcase(text, pattern) for text in spellings for pattern in spec.exclude)


def has_name_pattern(spec: ModelSpec) -> bool:
    return (
        is_pattern(spec.identifier + (spec.pretrained or ""))
        and isinstance(library_of(spec), Registered)
        and not (spec.folder or spec.repo)
    )


def by_pattern(spec: ModelSpec, catalogues: Catalogues) -> list[Named]:
    if spec.checkpoint or spec.revision:
        key = "checkpoint" if spec.checkpoint else "revision"
        raise EffrobError(f"A `{key}` belongs to one model. Name it without a pattern.")
    if not spec.uses_published_weights:
        raise EffrobError(
            "A pattern matches published weights, but this `train` starts without any. "
            "Give each architecture an entry."
        )
    library = library_of(spec)
    assert isinstance(library, Registered)
    parts = []
    for architecture, tag in _recorded_matches(library, spec, catalogues).models:
        name = f"{architecture}{library.separator}{tag}"
        if not is_excluded(spec, (name, architecture, tag)):
            keys = library.naming(architecture, tag)
            parts.append((name, spec.model_copy(update={**keys, "exclude": []})))
    return parts


def _recorded_matches(library: Registered, spec: ModelSpec, catalogues: Catalogues) -> Matches:
    pattern, use = library.pattern(spec), "-backbones" if spec.is_backbone else ""
    path = catalogues.folder / "patterns" / f"{spec.kind}{use}-{digest(pattern)[:16]}.json"
    if path.exists():
        return read_pin(path, Matches, f"Delete it to match '{pattern}' again.")
    matches = Matches(pattern=pattern, models=_match(library, spec, catalogues))
    write_pin(path, matches)
    return matches


def _match(library: Registered, spec: ModelSpec, catalogues: Catalogues) -> list[tuple[str, str]]:
    pattern, catalogue = library.pattern(spec), catalogues.require(spec.kind)
    pairs = {library.separator.join(pair): pair for pair in catalogue.pairs()}
    matched = [pair for name, pair in pairs.items() if fnmatchcase(name, pattern)]
    if not matched:
        raise EffrobError(f"No {spec.kind} model matches '{pattern}'. {nearest(pattern, pairs)}")
    usable = [pair for pair in matched if _is_usable(catalogue.card(*pair), spec)]
    if not usable:
        raise EffrobError(
            f"'{pattern}' matches {len(matched):,} models, but none is an image classifier with "
            "known classes. Choose tags that were fine-tuned on ImageNet, or image-text models."
        )
    # Weights that have two names would count twice in a fit.
    distinct: dict[Card, tuple[str, str]] = {}
    for pair in usable:
        distinct.setdefault(catalogue.card(*pair), pair)
    return list(distinct.values())


def _is_usable(card: Card, spec: ModelSpec) -> bool:
    classifies = card.outputs is None or card.label_space is not None
    return not card.refusal and (classifies or spec.is_backbone)
