"""Lists with no header: an image on each line, then its label and perhaps further columns."""

import csv
from pathlib import Path

from effrob.data.formats.listing import Source
from effrob.data.formats.walk import is_image
from effrob.data.labelling import is_number
from effrob.spec.errors import EffrobError
from effrob.spec.sheets import Row, open_lines

LIST_SUFFIXES = (".txt", ".lst", ".list")


def read_list(source: Source, path: Path, content: bytes | None) -> list[Row]:
    """Each line's number, image and label. Nothing if it is a table whose header is unknown."""
    with open_lines(path, content) as file:
        stripped = ((number, line.strip()) for number, line in enumerate(file, start=1))
        lines = {number: line for number, line in stripped if line and line[0] != "#"}
    if not lines:
        return []
    first = next(iter(lines.values()))
    separator = _separator(first)
    if path.suffix.lower() not in LIST_SUFFIXES and not any(
        map(is_image, _split(first, separator))
    ):
        return []
    try:
        rows = {number: _cells(source, line, separator) for number, line in lines.items()}
    except csv.Error as error:
        raise EffrobError(f"{path} is not a list of images: {error}.") from None
    chosen = source.spec.label_column
    if chosen and not (chosen.isdecimal() and int(chosen) > 0):
        raise EffrobError(
            f"{path} has no header row with a column '{chosen}'. In a list with no header, "
            "`label_column` is a number: 2 for the second column."
        )
    column = int(chosen) if chosen else _column_of_names(source, path, rows)
    return [(n, _image_and_label(cells, column)) for n, cells in rows.items()]


def _separator(line: str) -> str:
    """What parts the image from its neighbour. Names and paths can hold the other marks."""
    if "\t" in line:
        return "\t"
    marks = [mark for mark in " ,;|" if len(_split(line, mark)) > 1]
    parting = (mark for mark in reversed(marks) if any(map(is_image, _split(line, mark))))
    return next(parting, "\t" if is_image(line) else marks[0] if marks else " ")


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        return line.split()
    return [cell.strip() for cell in next(csv.reader([line[: 2**16]], delimiter=separator))]


def _cells(source: Source, line: str, separator: str) -> list[str]:
    cells = _split(line, separator)
    if separator != " ":
        return cells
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
    if len(cells) > 2 and all(set(row[1:]) <= {"0", "1"} for row in rows.values()):
        raise EffrobError(f"{path} has several columns of 0 and 1. {remedy}")
    if len(cells) == 1 and all(is_number(cell) for (cell,) in rows.values()):
        raise EffrobError(f"{path} has numbers and no images. Put an image before each label.")
    if len(cells) < 3:
        return 0
    labels = [_image_and_label(row, 0)[1] for row in rows.values()]
    if len(rows) > 2 and len(set(labels)) == 1 and is_number(labels[0]):
        raise EffrobError(f"{path} has {labels[0]} beside every image, and more columns. {remedy}")
    for number, column in enumerate(zip(*rows.values(), strict=True), start=1):
        if source.labelling.names_the_numbers(set(zip(labels, column, strict=True))):
            return number
    return 0
