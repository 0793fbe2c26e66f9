"""The files that a trainer's command reads, as far as its arguments and their imports show."""

import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from effrob.models.python_sources import all_sources, is_installed, joined, module_files
from effrob.spec import paths
from effrob.spec.files import digest, write_text
from effrob.spec.inputs import distinct_files, is_left_out, listed_files
from effrob.spec.training import PLACEHOLDER, Training, filled

WRITTEN = paths.STATE / "written-by-commands"
"""A note for each file that a command names and was seen to create, such as its log."""

_BEFORE_AN_OUTPUT = {">", ">>", "&>", "&>>", ">|", "tee"}
_LARGEST_SHELL_SCRIPT = 1_000_000

Command = tuple[str, ...]


class Mention(NamedTuple):
    file: Path
    after: str
    """The word before it, since one command's output can be another's input."""

    @property
    def is_output(self) -> bool:
        return self.after in _BEFORE_AN_OUTPUT or self._note.exists()

    def mark_as_output(self) -> None:
        with suppress(OSError):  # on a full disk, the command's own failure matters more
            write_text(self._note, f"{self.after} {self.file}\n")

    @property
    def _note(self) -> Path:
        return WRITTEN / digest([self.after, str(self.file)])[:20]


class CommandFiles(NamedTuple):
    plain: list[Path]
    """Those that are a whole argument, or the value in `--option=FILE`, in the command's order."""
    listed: list[Path]
    """The other files that `inputs` lists."""
    further: list[Path]
    """Those that are named in any other way, and the modules that the scripts import."""
    untracked: list[Path]
    """Folders that it names, files that it writes, and what `inputs` leaves out."""


def command_of(training: Training) -> Command:
    """The command, with {seed} filled in where it is part of a longer word that may name a file."""
    values = {"seed": training.seed}
    words = training.recipe.command or ()
    return tuple(word if PLACEHOLDER.fullmatch(word) else filled(word, values) for word in words)


def command_files(
    command: Command, as_written: Sequence[str], inputs: Sequence[str]
) -> CommandFiles:
    named = mentions(command)
    outputs = {one.file for one in named if one.is_output}

    def is_read(file: Path) -> bool:
        return file not in outputs and not is_left_out(file, inputs)

    words = list(_words(command))
    folders = _folders(words)
    scripts = [one.file for one in named if _is_script(one.file, ".py", b"python")]
    for before, word in words:
        if before in ("-m", "import", "from"):  # the last two in `python -c`
            scripts += module_files(f"{word}.__main__", {Path(), *folders})
    sources = (source for file in scripts for source in all_sources(file, folders=folders))
    found = {*(one.file for one in named), *sources}
    plain = list(filter(is_read, _plain_arguments(as_written)))
    listed = distinct_files(listed_files(inputs), besides=plain)
    further = distinct_files(filter(is_read, found), besides=[*plain, *listed])
    untracked = distinct_files({*found, *folders}, besides=[*plain, *listed, *further, Path()])
    return CommandFiles(plain, listed, further, untracked)


def mentions(command: Command) -> set[Mention]:
    """The existing files that it names, also below a folder that it names, as after `cd`."""
    words = list(_words(command))
    roots = {Path(), *_folders(words)}
    return {
        Mention(file, before)
        for before, word in words
        for file in joined(roots, _possible_paths(word))
        if os.path.isfile(file) and not _is_installed(file)  # noqa: PTH113 (any text may come)
    }


def watch_for_new_files(command: Command) -> Callable[[], None]:
    """Call it before the command starts. The result marks the files that have appeared since."""
    known = mentions(command)

    def mark() -> None:
        for mention in mentions(command) - known:
            mention.mark_as_output()
            known.add(mention)

    return mark


def _plain_arguments(command: Sequence[str]) -> list[Path]:
    program, *arguments = command or [""]
    words = [word.rpartition("=")[2] if word.startswith("-") else word for word in arguments]
    words += [] if Path(program).is_absolute() else [program]
    return [Path(word) for word in dict.fromkeys(words) if os.path.isfile(word)]  # noqa: PTH113


def _words(
    command: Sequence[str], opened: frozenset[str] = frozenset()
) -> Iterator[tuple[str, str]]:
    """Each word with the one before it, also inside `sh -c` and in shell scripts."""
    for before, word in zip(("", *command), command, strict=False):
        yield before, word
        if word not in opened and _is_script(Path(word), ".sh", b"sh"):
            text = Path(word).read_text(errors="replace")
            yield from _words(_split(text.replace("\\\n", " ")), opened | {word})
        elif len(parts := _split(word)) > 1:
            yield from _words(parts, opened)


def _split(text: str) -> list[str]:
    lexer = shlex.shlex(text, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        return list(lexer)
    except ValueError:  # an open quote
        return text.split()


def _possible_paths(word: str) -> set[str]:
    """The paths that a word may hold, as in `FILE`, `key=FILE`, `@FILE` and `FILE,FILE`."""
    values = {word, word.partition("=")[2], word.rpartition("=")[2]}
    values |= {part for value in values for part in value.split(",")}
    return {path for value in values for path in (value, value.removeprefix("@")) if path}


def _folders(words: Sequence[tuple[str, str]]) -> set[Path]:
    texts = {
        part for _, word in words for path in _possible_paths(word) for part in path.split(":")
    }
    return set(filter(os.path.isdir, joined([Path()], texts - {"", "/"})))


def _is_script(file: Path, suffix: str, interpreter: bytes) -> bool:
    if not os.path.isfile(file) or _is_installed(file):  # noqa: PTH113
        return False
    if file.suffix or file.stat().st_size > _LARGEST_SHELL_SCRIPT:
        return file.suffix == suffix
    first_line = file.read_bytes().partition(b"\n")[0]
    return first_line.startswith(b"#!") and interpreter in first_line


def _is_installed(file: Path) -> bool:
    """A library's file, or a program of the system or of an environment, such as its Python."""
    prefix = file.absolute().parent.parent
    is_program = file.parent.name == "bin" and (prefix / "lib").is_dir() and prefix != Path.cwd()
    return is_program or is_installed(file)
