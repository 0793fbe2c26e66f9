"""A table as LaTeX floats that fit a two-column paper in 8 pt type.

It takes one column if it can, and otherwise both. Long names then wrap. What is still too wide or
too long continues in further floats, since a longtable does not compile in two columns.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, zip_longest

from effrob.report.latex import latex_prose, latex_text, stand_ins
from effrob.report.table import Table
from effrob.report.wording import one_line

COLUMN_POINTS, PAGE_POINTS = 229, 468
"""The widths in LaTeX's two-column article, which are among the narrowest."""
PADDING = 3
CELL_LIMITS = (220, 160, 130, 105, 85, 70)
"""The widths at which cells wrap, each tried in turn. A heading wraps at half of it."""
MAX_LINES = 36
"""With a caption, as many as fit on a page."""
_PIECE = re.compile(r"\[[^\]]{,20}\]\s*|.{1,14}?(?:[\s:,/_@+-]|\.(?!\d)|$)|.{14}")
"""What stays on one line: an interval, or a word up to its separator."""
_WIDTHS = {
    **dict.fromkeys(" .,:;'!|[]ijl", 2.4),
    **dict.fromkeys("()-frstI_", 3.4),
    **dict.fromkeys("0123456789*†/acegovxyz", 4.4),
    **dict.fromkeys("bdhknpquρ", 4.8),
    **dict.fromkeys("m%MW", 8.8),
}
"""In points, of Computer Modern, which is wider than Times. Most other characters take 6.7."""

Lines = list[list[str]]
"""A row whose cells have wrapped, as rows of one line each."""


@dataclass(frozen=True)
class Layout:
    table: Table
    width: float
    bands: Lines
    titles: Lines
    blocks: list[list[Lines]]


def as_latex(table: Table) -> str:
    floats = [(layout, body) for layout in _layouts(table) for body in _bodies(layout)]
    lines = [r"% Needs \usepackage{booktabs}. With graphicx, it shrinks to fit a narrower page."]
    if len(floats) > 1:
        # LaTeX limits both the floats that wait for a page, and its tries to place them.
        count = len(floats)
        lines.append(rf"\extrafloats{{{count}}}\global\advance\maxdeadcycles by {5 * count}\relax")
    # LaTeX keeps the order only among floats of one kind.
    kind = "table" if max(layout.width for layout, _ in floats) <= COLUMN_POINTS else "table*"
    caption = rf"\caption{{{latex_prose(table.caption)}}}\label{{tab:{table.name}}}"
    for layout, body in floats:
        align = "".join("r" if column.kind == "number" else "l" for column in layout.table.columns)
        content = [
            rf"\centering{caption}\smallskip",
            rf"\fontsize{{8}}{{9.5}}\selectfont\setlength{{\tabcolsep}}{{{PADDING}pt}}",
            r"\providecommand{\resizebox}[3]{#3}%",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{align}}}",
            *(r"\toprule", *_head(layout), *body, r"\bottomrule", r"\end{tabular}}"),
        ]
        lines += [rf"\begin{{{kind}}}", *stand_ins("".join(content)), *content, rf"\end{{{kind}}}"]
        caption = r"\addtocounter{table}{-1}\caption[]{Continued.}"
    return "\n".join(lines) + "\n"


def _layouts(table: Table) -> list[Layout]:
    """One, or several that share out the columns and each repeat those that name a row."""
    for limit in CELL_LIMITS:
        if (layout := _layout(table, limit)).width <= PAGE_POINTS:
            return [layout]
    columns = table.columns
    names = next((i for i, column in enumerate(columns) if column.kind == "number"), len(columns))
    if not (cuts := range(names + 1, len(columns))):
        return [layout]
    middle = (names + len(columns)) / 2
    # A cut between two bands is worth a slightly uneven share.
    cut = min(cuts, key=lambda i: abs(i - middle) + 1.5 * (columns[i - 1].band == columns[i].band))
    halves = (_part(table, names, slice(names, cut)), _part(table, names, slice(cut, None)))
    return [layout for half in halves for layout in _layouts(half)]


def _part(table: Table, names: int, values: slice) -> Table:
    blocks = [[row[:names] + row[values] for row in block] for block in table.blocks]
    return replace(table, columns=table.columns[:names] + table.columns[values], blocks=blocks)


def _layout(table: Table, limit: float) -> Layout:
    def lines(row: list[str]) -> Lines:
        wrapped = (_wrapped(cell, limit) for cell in row)
        return [list(line) for line in zip_longest(*wrapped, fillvalue="")]

    blocks = [list(map(lines, block)) for block in table.blocks]
    body = [line for block in blocks for row in block for line in row]
    widths = [max(map(_points, set(cells))) for cells in zip(*body, strict=True)]
    titles = [
        _wrapped(column.title, max(width, limit / 2))
        for column, width in zip(table.columns, widths, strict=True)
    ]
    widths = [
        2 * PADDING + max(width, *map(_points, title))
        for width, title in zip(widths, titles, strict=True)
    ]
    bands, total = [], 0.0 if table.bands else sum(widths)
    for band, start, end in _spans(table):
        room = sum(widths[start:end]) - 2 * PADDING
        bands.append(_wrapped(band, max(room, limit / 2)))
        total += 2 * PADDING + max(room, *map(_points, bands[-1]))
    return Layout(table, total, _bottom_aligned(bands), _bottom_aligned(titles), blocks)


def _spans(table: Table) -> list[tuple[str, int, int]]:
    ends = accumulate(width for _, width in table.bands)
    return [(band, end - width, end) for (band, width), end in zip(table.bands, ends, strict=True)]


def _bottom_aligned(cells: list[list[str]]) -> Lines:
    return [list(line) for line in zip_longest(*map(reversed, cells), fillvalue="")][::-1]


def _wrapped(text: str, limit: float) -> list[str]:
    if _points(text) <= limit:
        return [text]
    lines = [""]
    for piece in _PIECE.findall(one_line(text)):
        if lines[-1] and _points(lines[-1] + piece.rstrip()) > limit:
            lines.append("")
        lines[-1] += piece
    return [line.strip() for line in lines]


def _points(text: str) -> float:
    """Past Latin letters and common signs, a character may print as its code point."""
    return sum(_WIDTHS.get(char, 6.7 if ord(char) < 0x2300 else 40) for char in text)


def _head(layout: Layout) -> list[str]:
    spans = _spans(layout.table)
    bands = [
        " & ".join(
            rf"\multicolumn{{{end - start}}}{{c}}{{{latex_text(text)}}}"
            for text, (_, start, end) in zip(line, spans, strict=True)
        )
        + r" \\"
        for line in layout.bands
    ]
    rules = [rf"\cmidrule(lr){{{start + 1}-{end}}}" for band, start, end in spans if band]
    return [*bands, *rules, *map(_row, layout.titles)]


def _bodies(layout: Layout) -> Iterator[list[str]]:
    """The lines under the head of each float. A block that would fit one whole starts a new one."""
    room = MAX_LINES - len(layout.bands) - len(layout.titles)
    body: list[str] = []
    for block in layout.blocks:
        size = 1 + sum(map(len, block))
        for index, row in enumerate(block):
            needed = size if index == 0 and size <= room else len(row)
            if body and len(body) + needed > room:
                yield body
                body = []
            body += [r"\midrule"] * (index == 0 or not body) + list(map(_row, row))
    yield body


def _row(cells: list[str]) -> str:
    # \cmidrule and \midrule would take a ( after them for an argument.
    return re.sub(r"^\(", "{(}", " & ".join(map(latex_text, cells))) + r" \\"
