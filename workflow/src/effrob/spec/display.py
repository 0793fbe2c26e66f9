"""How reports name and draw things. Nothing here changes a number, or the names in a CSV file."""

import re
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from itertools import chain, repeat
from typing import Annotated, Literal, Self, get_args

from pydantic import BeforeValidator, StringConstraints

from effrob.spec.base import Frozen
from effrob.spec.errors import Problems, nearest, some
from effrob.spec.studies import Names

Shape = Literal["circle", "square", "diamond", "triangle", "cross"]
SHAPES: tuple[Shape, ...] = get_args(Shape)
COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#444444"),
    *("#882255", "#6a3d9a", "#999933", "#8c510a"),
)
"""Okabe and Ito's palette without its faint yellow, and then four more."""
MAX_LABELS = 40


def _hex_colour(value: object) -> str:
    from PIL import ImageColor

    if not isinstance(value, str) or not re.fullmatch(r"[A-Za-z]+|#(\w{3}){1,2}", value.strip()):
        given = "nothing" if value is None else repr(value)
        raise ValueError(f"expected a colour such as teal or '#0072b2', in quotes, not {given}.")
    try:
        return "#{:02x}{:02x}{:02x}".format(*ImageColor.getrgb(value.strip()))
    except ValueError:
        raise ValueError(f"{value!r} is no colour. {nearest(value, ImageColor.colormap)}") from None


def _folded(value: object) -> object:
    return value.strip().casefold() if isinstance(value, str) else value


Colour = Annotated[str, BeforeValidator(_hex_colour)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class DisplaySpec(Frozen):
    """The `display` section. Editing it redraws the reports, and reruns no inference."""

    model_names: dict[str, Text] = {}
    """For each model, the name to show in pages, figures and LaTeX tables."""
    group_names: dict[str, Text] = {}
    """For each group, the name to show."""
    testset_names: dict[str, Text] = {}
    """For each test set, the name to show."""
    colours: dict[str, Colour] = {}
    """By group, a CSS colour name or `'#rrggbb'`."""
    shapes: dict[str, Annotated[Shape, BeforeValidator(_folded)]] = {}
    """By group, its marker."""
    labels: Names = []
    """The models whose points are labelled: names, or patterns with `*` and `?`."""
    diagonal: bool = False
    """Draw y = x, where a model would lose nothing under the shift."""
    curves: bool = True
    """Join the models of a family that has an order, such as a WiSE-FT path."""
    thumbnails: bool = True
    """Show small copies of test and training images in reports. Turn it off for private data."""

    def with_styles(self, groups: Iterable[str]) -> Self:
        """The same settings with a colour and a shape for each group, given out in order.

        Once done for all the groups of a project, every study draws a group alike.
        """
        colours, shapes = dict(self.colours), dict(self.shapes)
        pairs = [
            (COLOURS[index % len(COLOURS)], SHAPES[index % len(SHAPES)])
            for index in range(len(COLOURS) * len(SHAPES))
        ]
        taken = {(colour, shapes.get(group)) for group, colour in colours.items()}
        free = [pair for pair in pairs if pair not in taken]
        # A colour that the user chose is given out last, before any colour repeats.
        free[: len(COLOURS)] = sorted(free[: len(COLOURS)], key=lambda p: p[0] in colours.values())
        offers = chain(free, repeat(pairs[-1]))
        for group, (colour, shape) in zip(dict.fromkeys(groups), offers, strict=False):
            colours.setdefault(group, colour)
            shapes.setdefault(group, shape)
        return self.model_copy(update={"colours": colours, "shapes": shapes})

    def labelled(self, models: Iterable[str]) -> list[str]:
        return [model for model in models if any(_matches(model, p) for p in self.labels)]

    def check(
        self, models: Collection[str], groups: Collection[str], testsets: Collection[str]
    ) -> None:
        """Refuse a setting for something that does not exist, and two things under one name."""
        problems = Problems()
        for key, kind, known in [
            ("model_names", "model", models),
            ("group_names", "group", groups),
            ("testset_names", "test set", testsets),
            ("colours", "group", groups),
            ("shapes", "group", groups),
        ]:
            for name in getattr(self, key):
                if name not in known:
                    problems.add(f"display.{key}: '{name}' is no {kind}. {nearest(name, known)}")
            if key.endswith("_names"):
                first: dict[str, str] = {}
                for name in dict.fromkeys(known):
                    shown = getattr(self, key).get(name, name)
                    if first.setdefault(shown, name) != name:
                        problems.add(
                            f"display.{key}: '{first[shown]}' and '{name}' would both be shown "
                            f"as '{shown}'. Give each its own name."
                        )
        for pattern in self.labels:
            if not any(_matches(model, pattern) for model in models):
                problems.add(
                    f"display.labels: '{pattern}' matches no model. {nearest(pattern, models)}"
                )
        if len(chosen := self.labelled(models)) > MAX_LABELS:
            problems.add(
                f"display.labels: {len(chosen):,} models match ({some(chosen, 3)}), and a figure "
                f"has room for {MAX_LABELS} labels. Narrow the patterns."
            )
        problems.raise_any()


def _matches(model: str, pattern: str) -> bool:
    return model == pattern or fnmatchcase(model.casefold(), pattern.casefold())
