"""A table of text, and its Markdown form."""

import re
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from effrob.report.wording import one_line


@dataclass(frozen=True)
class Column:
    title: str
    kind: Literal["name", "text", "number"] = "number"
    band: str = ""
    """A heading above the title, which neighbours with the same one share."""


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    columns: list[Column]
    blocks: list[list[list[str]]]
    """Runs of rows, with a rule between one run and the next."""

    @property
    def rows(self) -> list[list[str]]:
        return [row for block in self.blocks for row in block]

    @property
    def bands(self) -> list[tuple[str, int]]:
        """Each heading above the titles, and its width. Empty if there are none."""
        runs = groupby(column.band for column in self.columns)
        bands = [(band, len(list(run))) for band, run in runs]
        return bands if any(band for band, _ in bands) else []


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&$~]", r"\\\g<0>", one_line(text))


def as_markdown(table: Table) -> str:
    titles = [f"{col.band}: {col.title}" if col.band else col.title for col in table.columns]
    rule = ["--:" if column.kind == "number" else ":--" for column in table.columns]
    head, *body = ([markdown_text(cell) for cell in row] for row in (titles, *table.rows))
    lines = [f"| {' | '.join(row)} |" for row in (head, rule, *body)]
    return "\n".join([markdown_text(table.caption), "", *lines]) + "\n"
