"""From an entry with `train` to its models: one for each fraction, share and seed."""

from collections.abc import Iterable, Iterator
from itertools import combinations, product

from effrob.spec.config import Config
from effrob.spec.errors import EffrobError, Problems, nearest
from effrob.spec.groups import composed
from effrob.spec.models import Model
from effrob.spec.training import MOST_MODELS, Training, TrainSpec

Shares = dict[str, float]
"""The share of each set that takes part, in the order of `sets`."""


def expand_zoos(models: Iterable[Model], config: Config, problems: Problems) -> dict[str, Model]:
    """All the models, by name. A trained one has no digest or classes of its own yet."""
    expanded: dict[str, Model] = {}
    orders: dict[frozenset[str], list[str]] = {}
    room = MOST_MODELS
    for model in models:
        with problems.collect(f"models.{model.name}"):
            members = [model]
            if recipe := model.spec.train:
                _require_sets(recipe, config)
                shares = _all_shares(recipe)
                room -= _count(recipe, len(shares), room)
                if model.spec.group is None:
                    _refuse_two_orders(shares, orders)
                members = list(_members(model, recipe, shares))
            for member in members:
                if expanded.setdefault(member.name, member) is not member:
                    raise EffrobError(f"Two models are named '{member.name}'. Remove one.")
    return expanded


def entry_of(model: Model) -> str:
    """What a problem is reported under, so that a zoo has it once."""
    return model.training.zoo if model.training else model.name


def _members(model: Model, recipe: TrainSpec, all_shares: list[Shares]) -> Iterator[Model]:
    seeds = recipe.seeds if isinstance(recipe.seeds, list) else range(recipe.seeds)
    for shares, fraction, seed in product(all_shares, recipe.fractions, seeds):
        sets = "+".join(shares)
        values = list(shares.values())
        mix = "+".join(f"{share:g}" for share in (values[:1] if len(values) == 2 else values))
        parts = [model.name, sets, f"frac={fraction:g}", *[f"mix={mix}"][: len(values) - 1]]
        portions = {name: round(fraction * share, 12) for name, share in shares.items()}
        yield model.model_copy(
            update={
                "name": ":".join([*parts, f"seed={seed}"]),
                "group": model.spec.group or composed(sets),
                "training": Training(
                    zoo=model.name,
                    recipe=recipe,
                    portions=portions,
                    seed=seed,
                    backbone=model.digest,
                ),
            }
        )


def _all_shares(recipe: TrainSpec) -> list[Shares]:
    """Each set alone, then the mixtures. A single number mixes every pair of sets."""
    found = [{name: 1.0} for name in recipe.sets if recipe.alone]
    for mixture in recipe.mixtures:
        if isinstance(mixture, list):
            given = zip(recipe.sets, mixture, strict=True)
            found.append({name: share / sum(mixture) for name, share in given if share})
        else:
            found += [{a: mixture, b: 1 - mixture} for a, b in combinations(recipe.sets, 2)]
    return found


def _require_sets(recipe: TrainSpec, config: Config) -> None:
    known = config.written("trainsets")
    for name in recipe.sets:
        if name not in known:
            hint = "It is a test set." if name in config.testsets else nearest(name, known)
            raise EffrobError(f"train.sets: '{name}' is not under `trainsets`. {hint}")


def _count(recipe: TrainSpec, n_shares: int, room: int) -> int:
    n_seeds = len(recipe.seeds) if isinstance(recipe.seeds, list) else recipe.seeds
    count = len(recipe.fractions) * n_shares * n_seeds
    if count > room:
        earlier = f", after {MOST_MODELS - room:,} in earlier entries" if room < MOST_MODELS else ""
        raise EffrobError(
            f"{len(recipe.fractions):,} fractions × {n_shares:,} shares × {n_seeds:,} seeds make "
            f"{count:,} models{earlier}, and a config may train {MOST_MODELS:,}. Ask for fewer."
        )
    return count


def _refuse_two_orders(all_shares: list[Shares], orders: dict[frozenset[str], list[str]]) -> None:
    """Refuse `b+a` beside `a+b`, which would be a group of its own, and silently held out."""
    for names in map(list, all_shares):
        if (first := orders.setdefault(frozenset(names), names)) != names:
            raise EffrobError(
                f"Its mixtures would be the group '{'+'.join(names)}', and an earlier entry's are "
                f"'{'+'.join(first)}'. List `sets` in one order."
            )
