"""Streaming a text file, plain or compressed, in blocks of whole lines."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, TextIO

from effrob.spec.errors import EffrobError
from effrob.spec.tables import open_text

MAX_LINE_CHARS = 1_000_000
MAX_LINES_IN_A_ROW = 100
BLOCK_CHARS = 4_000_000


class Block(NamedTuple):
    path: Path
    first_line: int
    text: str
    """Bytes that are not UTF-8 are surrogates here, so that they spoil only their own row."""

    def lines(self) -> list[str]:
        lines = self.text.removesuffix("\n").split("\n")
        if len(longest := max(lines, key=len)) > MAX_LINE_CHARS:
            raise EffrobError(
                f"{self.path}, line {self.first_line + lines.index(longest)}: longer than the "
                f"limit of {MAX_LINE_CHARS:,} characters. Give a table with one row a line."
            )
        return lines


def read_top(path: Path, count: int) -> list[str]:
    with open_text(path, errors="surrogateescape") as file:
        return Block(path, 1, "".join(_next_lines(file, count))).lines()


def read_blocks(path: Path, skip: int, ends_a_row: Callable[[str], bool]) -> Iterator[Block]:
    with open_text(path, errors="surrogateescape") as file:
        number = 1 + len(list(_next_lines(file, skip)))
        while text := file.read(BLOCK_CHARS):
            rest = list(_next_lines(file, 1))
            for line in _next_lines(file, MAX_LINES_IN_A_ROW):
                rest.append(line)
                if ends_a_row(line):
                    break
            text += "".join(rest)
            yield Block(path, number, text)
            number += text.count("\n")


def is_utf8(text: str) -> bool:
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


def _next_lines(file: TextIO, count: int) -> Iterator[str]:
    for _ in range(count):
        yield (line := file.readline(MAX_LINE_CHARS + 1))
        if not line.endswith("\n"):
            return
