"""Lists with no header: an image on each line, then its label and perhaps further columns."""

from dataclasses import replace
from pathlib import Path

from effrob.data.formats.listing import Source
from effrob.data.formats.walk import is_image
from effrob.data.labelling import is_number
from effrob.spec.errors import EffrobError
from effrob.spec.tables import Table, format_of, open_text, splits, text_table

LIST_SUFFIXES = (".txt", ".lst", ".list")


def read_list(source: Source, path: Path, content: bytes | None) -> Table | None:
    """Read a list. None if the file is empty, or is a table whose header is unknown."""
    with open_text(path, content) as file:
        stripped = ((number, line.strip()) for number, line in enumerate(file, start=1))
        lines = {number: line for number, line in stripped if line and line[0] != "#"}
    first = next(iter(lines.values()), "")
    # Paths and names can hold spaces and commas too, so the separator is the one beside the image.
    marks = "\t" if "\t" in first else ",;| "
    ways = {mark: cells for mark, cells in splits(first, marks) if len(cells) > 1}
    beside_image = [mark for mark in marks if any(map(is_image, ways.get(mark, ())))]
    if not (beside_image or is_image(first) or (first and format_of(path) in LIST_SUFFIXES)):
        return None
    separator = next(iter(beside_image or sorted(ways) or "\t"))  # a space sorts first
    rows = {number: _cells(source, line, separator) for number, line in lines.items()}
    chosen = source.spec.label_column
    if chosen and not (chosen.isdecimal() and int(chosen) > 0):
        raise EffrobError(
            f"{path} has no header row with a column '{chosen}'. In a list with no header, "
            "`label_column` is a number: 2 for the second column."
        )
    column = int(chosen) if chosen else _column_of_names(source, path, rows)
    pairs = ((number, _image_and_label(cells, column)) for number, cells in rows.items())
    return replace(text_table(path, ("path", "label"), dict(pairs)), is_list=True)


def _cells(source: Source, line: str, separator: str) -> list[str]:
    if separator != " ":
        return splits(line, separator)[0][1]
    cells = line.split()
    # Spaces part the columns, but may also lie within the path and within a class's name.
    end = next((i for i, cell in enumerate(cells) if is_image(cell)), 0) + 1
    start = end - 1 if end == len(cells) and all(map(is_number, cells[:-1])) else 0
    before, name, rest = cells[:start], " ".join(cells[start:end]), cells[end:]
    names = (n for n in range(len(rest), 1, -1) if source.labelling.is_name(" ".join(rest[:n])))
    words = next(names, 1)
    return [*before, name, *([" ".join(rest[:words]), *rest[words:]] if rest else [])]


def _image_and_label(cells: list[str], column: int) -> tuple[str, str]:
    """The label follows the image, or else comes just before it, or else is its folder."""
    at = next((i for i, cell in enumerate(cells) if is_image(cell)), 0)
    if column:
        return cells[at], "".join(cells[column - 1 : column])
    if len(cells) == 1:
        return cells[0], Path(cells[0].replace("\\", "/")).parent.name
    return cells[at], cells[at + 1] if at + 1 < len(cells) else cells[at - 1]


def _column_of_names(source: Source, path: Path, rows: dict[int, list[str]]) -> int:
    """The column that names the class of each number, or 0. Refuses a list that leaves doubt."""
    remedy = "An image has one label. Say which column holds it, as in `label_column: 2`."
    (first, cells), *_ = rows.items()
    if uneven := next((n for n, other in rows.items() if len(other) != len(cells)), None):
        raise EffrobError(
            f"{path}, line {uneven} has {len(rows[uneven])} columns, but line {first} has "
            f"{len(cells)}. {remedy}"
        )
    if len(cells) > 2 and sum(set(row[1:]) <= {"0", "1"} for row in rows.values()) > 0.8 * len(
        rows
    ):
        raise EffrobError(f"{path} has several columns of 0 and 1. {remedy}")
    if len(cells) == 1 and all(is_number(cell) for (cell,) in rows.values()):
        raise EffrobError(f"{path} has numbers and no images. Put an image before each label.")
    if len(cells) < 3:
        return 0
    labels = [_image_and_label(row, 0)[1] for row in rows.values()]
    if len(rows) > 2 and len(set(labels)) == 1 and is_number(labels[0]):
        raise EffrobError(f"{path} has {labels[0]} beside every image, and more columns. {remedy}")
    for number, column in enumerate(zip(*rows.values(), strict=True), start=1):
        if source.labelling.names_of_numbers(zip(labels, column, strict=True)):
            return number
    return 0
