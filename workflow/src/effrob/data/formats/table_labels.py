"""Joining a table's rows to the images in a folder or an archive."""

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from effrob.data.formats.label_tables import Row, image_rows
from effrob.data.formats.listing import Entry, Listing, Place, Source
from effrob.data.formats.split_column import choose_rows, splits_of
from effrob.spec.collecting import unambiguous
from effrob.spec.errors import EffrobError, some
from effrob.spec.groups import composed
from effrob.spec.tables import Table


@dataclass(frozen=True)
class Tree:
    """The images below the folders that only wrap them, by their names from there."""

    source: Source
    prefix: str
    images: Mapping[str, Place]

    def find(self, table: Table, name: str) -> str | None:
        """The image that a table means. Its paths may start at any of several folders."""
        exact, loose = self._spellings
        name = composed(name)
        found = exact.get(name) or exact.get(_beside(table, name))
        return found or exact.get(name.removeprefix("/")) or loose.get(name)

    def is_outside(self, table: Table, name: str) -> bool:
        """Whether a table above the images means another folder, such as another split's."""
        home, folder = f"{self.source.root}/{self.prefix}", f"{table.path.parent}/"
        is_above = home.startswith(folder) and home != folder
        return is_above and "/" in name and not _beside(table, name).startswith(composed(home))

    @cached_property
    def _spellings(self) -> tuple[dict[str, str], dict[str, str]]:
        source, names = self.source, {composed(name): name for name in self.images}
        starts = [self.prefix, f"{source.root}/{self.prefix}"]
        if source.root != source.path:
            starts.append(f"{source.root.relative_to(source.path)}/{self.prefix}")
        exact = {
            start + spelt: name
            for start in (*map(composed, starts), "")
            for spelt, name in names.items()
        }
        # Kaggle's tables leave out the folder and the extension, and others one of the two.
        short = [
            (spelling, name)
            for spelt, name in names.items()
            for file in {spelt, spelt.rpartition("/")[2]}
            for spelling in {file, posixpath.splitext(file)[0]}
        ]
        return exact, unambiguous(short)


@dataclass
class Joined:
    """What one table says of a tree."""

    table: Table
    rows: dict[str, Row] = field(default_factory=dict)
    """By image, for the chosen split."""
    absent: list[str] = field(default_factory=list)
    """The chosen split's names for which there is no image."""
    twice: list[str] = field(default_factory=list)
    elsewhere: set[str] = field(default_factory=set)
    """Images of the other splits."""
    has_splits: bool = False


def join(tree: Tree, table: Table, *, needs_labels: bool = True) -> Joined:
    rows = image_rows(tree.source, table, needs_labels=needs_labels)
    names = [tree.find(table, row.name) for row in rows]
    chosen: Sequence[int] = range(len(rows))
    if (splits := splits_of(table)) is not None and any(names):
        present = {split for split, name in zip(splits, names, strict=True) if name}
        if (
            tree.source.pending_split
            or len(present) > 1
            or (needs_labels and tree.source.spec.split)
        ):
            chosen = choose_rows(tree.source, splits, str(table.path))
        else:  # the folder holds one split, and so has made the choice
            chosen = [row for row in chosen if splits[row] in present]
    is_narrowed = any(names) and bool(tree.source.spec.split or not needs_labels)
    joined = Joined(table, has_splits=splits is not None)
    for row in chosen:
        if (name := names[row]) is None:
            if not (is_narrowed and tree.is_outside(table, rows[row].name)):
                joined.absent.append(rows[row].name)
        elif joined.rows.setdefault(name, rows[row]) is not rows[row]:
            joined.twice.append(rows[row].name)
    joined.elsewhere = {name for name in names if name} - joined.rows.keys()
    return joined


def labelled_by(tree: Tree, tables: Sequence[Joined]) -> Listing:
    """Each image with the label that its table gives it."""
    source, first = tree.source, tables[0].table.path
    rows: dict[str, Row] = {}
    for each in tables:
        if twice := each.twice or [name for name in each.rows if name in rows]:
            raise EffrobError(f"{each.table.path} lists {twice[0]} twice. Keep one row.")
        if each.absent and not (source.spec.subset and each.rows):
            raise EffrobError(
                f"{source.root} lacks {len(each.absent):,} of the "
                f"{len(each.absent) + len(each.rows):,} images in {each.table.path}: "
                f"{some(each.absent, 3)}. Restore them, or say `subset: true` if that is meant."
            )
        rows |= each.rows
    elsewhere = set().union(*(each.elsewhere for each in tables))
    unlisted = [name for name in tree.images if name not in rows and name not in elsewhere]
    listing = Listing([Entry(n, row.label, tree.images[n], row.caption) for n, row in rows.items()])
    if not source.spec.subset:
        listing.entries += [Entry(name, None, tree.images[name]) for name in unlisted]
    elif unlisted:
        listing.notes.append(f"Left out: {len(unlisted):,} images that {first.name} does not list.")
    return listing


def with_folders_as_labels(source: Source, entries: list[Entry]) -> list[Entry]:
    """If the table's numbers match the class folders one to one, use the folders as labels."""
    named = source.labelling.names_of_numbers((e.label, Path(e.id).parent.name) for e in entries)
    return [e._replace(label=named.get(e.label, e.label)) for e in entries] if named else entries


def _beside(table: Table, name: str) -> str:
    return composed(posixpath.normpath(f"{table.path.parent}/{name}"))
