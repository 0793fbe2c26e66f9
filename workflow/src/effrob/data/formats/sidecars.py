"""Tables that lie beside the images, though the config does not name them.

Hugging Face's `metadata` files give the labels. Any other table may as well be a model's output,
so it is only checked against the folders. A column of splits counts in both.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from effrob.data.formats.archives import read_member
from effrob.data.formats.label_tables import PATH_COLUMNS, label_columns, read_label_table
from effrob.data.formats.listing import Entry, Listing, Place, Source
from effrob.data.formats.split_signs import refuse_several_splits
from effrob.data.formats.table_labels import Joined, Tree, join, labelled_by
from effrob.data.formats.walk import matcher
from effrob.data.labelling import as_number, is_number
from effrob.spec.errors import EffrobError, some
from effrob.spec.tables import BadRowError, NoHeaderError, Table

_SUFFIXES = (".jsonl", ".csv", ".tsv", ".parquet")
_METADATA = tuple(f"metadata{suffix}" for suffix in _SUFFIXES)


def files_above(source: Source) -> list[Path]:
    """Where a repository keeps the metadata of a split's folder."""
    above = [home for home in source.root.parents if home.is_relative_to(source.path)]
    return [home / name for home in above or [source.root.parent] for name in _METADATA]


def find_sidecars(tree: Tree, members: Mapping[str, Place]) -> list[Joined]:
    """The tables that name these images: beside or above them, or as metadata among them."""
    source, prefix = tree.source, tree.prefix
    places = {
        source.root / name: place
        for name, place in members.items()
        if name.lower().endswith(_SUFFIXES)
        and (
            prefix.startswith(name[: name.rfind("/") + 1])
            or (name.startswith(prefix) and _is_metadata(Path(name)))
        )
    }
    places |= {file: Place("file", str(file)) for file in files_above(source) if file.is_file()}
    is_excluded = matcher(source.spec.exclude or [])
    found = (
        _table(source, *item) for item in sorted(places.items()) if not is_excluded(item[0].name)
    )
    joined = (_join(tree, table) for table in found if table and table.find(*PATH_COLUMNS))
    return [each for each in joined if each.rows or each.elsewhere]


def with_sidecars(tree: Tree, by_folder: list[Entry], joined: Sequence[Joined]) -> Listing:
    source = tree.source
    if telling := [each for each in joined if each.has_splits]:
        _require_every_split(tree, telling)
    else:
        refuse_several_splits(tree)
    elsewhere = set().union(*(each.elsewhere for each in joined))
    entries = [entry for entry in by_folder if entry.id not in elsewhere]
    labelled = [each for each in joined if each.table.find(*label_columns(source))]
    if not labelled:
        source.refuse("label_column")
    folders = {entry.id: entry.label for entry in entries}
    rivals = [each for each in labelled if not _folders_hold(source, folders, each)]
    if deciding := [
        each
        for each in labelled
        if rivals and (_is_metadata(each.table.path) or source.spec.label_column)
    ]:
        listing = labelled_by(tree, deciding)
        listing.notes.append(f"The labels are those of {deciding[0].table.path.name}.")
        return listing
    if rivals:
        table = rivals[0].table
        labels = "other labels than their folders do" if any(folders.values()) else "labels"
        raise EffrobError(
            f"{table.path} gives the images in {source.root} {labels}. Name it as `labels:` to "
            f"use them. {_pass_over(table.path)}"
        )
    captions = {name: row.caption for each in joined for name, row in each.rows.items()}
    if any(captions.values()):
        entries = [entry._replace(caption=captions.get(entry.id, "")) for entry in entries]
    return Listing(entries)


def _table(source: Source, path: Path, place: Place) -> Table | None:
    try:
        content = None if place.kind == "file" else read_member(place)
        return read_label_table(source, path, content, names=PATH_COLUMNS, needs_labels=False)
    except NoHeaderError:
        return None
    except EffrobError as error:
        # A damaged file may be about something else, unless its name or header says otherwise.
        if _is_metadata(path) or isinstance(error, BadRowError):
            raise EffrobError(f"{error} {_pass_over(path)}") from None
        return None


def _join(tree: Tree, table: Table) -> Joined:
    try:
        return join(tree, table, needs_labels=False)
    except EffrobError as error:
        raise EffrobError(f"{error} {_pass_over(table.path)}") from None


def _pass_over(table: Path) -> str:
    return f"To ignore that table, set `exclude: [{table.name}]`."


def _require_every_split(tree: Tree, telling: Sequence[Joined]) -> None:
    source = tree.source
    if source.pending_split or any(each.elsewhere for each in telling):
        placed = set().union(*(each.elsewhere.union(each.rows) for each in telling))
        is_excluded, table = matcher(source.spec.exclude or []), telling[0].table
        if unplaced := [name for name in tree.images if not (name in placed or is_excluded(name))]:
            raise EffrobError(
                f"{table.path} gives no split for {some(unplaced, 3)}. List them, or leave them "
                f"out with `exclude:`. {_pass_over(table.path)}"
            )


def _folders_hold(source: Source, folders: Mapping[str, str | int | None], rival: Joined) -> bool:
    """Whether the table agrees with the folders, or has nothing to say of these classes."""
    rows = [
        (folders.get(name), row.label) for name, row in rival.rows.items() if row.label is not None
    ]
    labelling = source.labelling
    usable = {
        label
        for label in {label for _, label in rows}
        if labelling.is_name(str(label))
        or (is_number(label) and 0 <= as_number(label) <= len(labelling.stored))
    }
    # A few labels such as -1 or "unsure" must not hide what the others say.
    kept = [row for row in rows if row[1] in usable]
    pairs = set(kept if len(kept) > len(rows) / 2 else rows)
    ours, theirs = (
        _meanings(source, {f for f, _ in pairs}),
        _meanings(source, {n for _, n in pairs}),
    )
    if ours is None:
        return not pairs
    if source.labelling.are_names(map(str, ours)):
        is_numbered = all(is_number(label) for _, label in pairs)
        if theirs is None or (is_numbered and len(pairs) == len(ours) == len(theirs)):
            return True
    if theirs is None:
        return not _is_metadata(rival.table.path)
    return all(ours[folder] == theirs[label] for folder, label in pairs)


def _meanings(source: Source, labels: set[Any]) -> dict[Any, int | None] | None:
    """The class that each label means, or None unless all belong to the declared classes."""
    with suppress(EffrobError):
        return None if None in labels else source.labelling.positions(labels, None)
    return None


def _is_metadata(path: Path) -> bool:
    return path.name.lower() in _METADATA
