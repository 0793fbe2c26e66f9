"""Signs that a source's numbers stand for other classes than the declared order gives them.

Nothing else would show it: every label is valid, and every model merely scores low.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from effrob.data.class_files import read_class_file
from effrob.data.formats.listing import Entry, Source
from effrob.data.labelling import Labelling, as_number, is_number
from effrob.spec.errors import EffrobError

_CLASS_FILES = ("classes.txt", "classnames.txt", "class_names.txt", "classes.json")


def class_files_beside(source: Source) -> list[Path]:
    folder = source.root if source.root.is_dir() else source.root.parent
    return [folder / name for name in _CLASS_FILES]


def numbering_doubts(
    source: Source, entries: Sequence[Entry], positions: Mapping[str | int, int | None]
) -> list[str]:
    """`positions` has the class that each label was taken for."""
    labelling = source.labelling
    if not all(map(is_number, positions)):
        return []
    read_as = {(as_number(label), at) for label, at in positions.items()}
    if len(read_as) > 1 and read_as == {(n, n) for n in range(1, len(read_as) + 1)}:
        unused = labelling.stored[0].name
        return [f"No image is of the first class, '{unused}'. Check that the labels count from 0."]
    folders = ((e.label, e.id.rpartition("/")[0].rpartition("/")[2]) for e in entries)
    witnesses = {"the images' folders": list(folders)}
    for file in filter(Path.is_file, class_files_beside(source)):
        with suppress(EffrobError):  # it may be about something else
            listed = read_class_file(file)
            first = min([listed.first_number, *map(as_number, positions)])
            names = dict(enumerate(listed.names, first))
            witnesses[file.name] = [(n, names.get(as_number(n), "")) for n in positions]
    return [
        f"Label {label} is read as '{labelling.stored[position].name}', but by {witness} it is "
        f"'{name}'. If that is right, list `classes` in the order of the numbers."
        for witness, pairs in witnesses.items()
        for label, position, name in list(_conflicts(labelling, pairs, positions))[:1]
    ]


def _conflicts(
    labelling: Labelling,
    pairs: list[tuple[str | int | None, str]],
    positions: Mapping[str | int, int | None],
) -> Iterator[tuple[str | int, int, str]]:
    named = labelling.names_of_numbers(pairs)
    known = [(label, name) for label, name in named.items() if labelling.is_name(name)]
    meant = labelling.positions({name for _, name in known}, None)
    for label, name in sorted(known, key=str):
        if label is not None and (at := positions[label]) is not None and at != meant[name]:
            yield label, at, name
