"""Signs that a tree of images holds several splits, though nothing has chosen one."""

from collections.abc import Iterable
from pathlib import Path

from effrob.data.formats.list_files import LIST_SUFFIXES
from effrob.data.formats.split_column import names_a_split
from effrob.data.formats.table_labels import Tree
from effrob.data.formats.walk import matcher
from effrob.spec.errors import EffrobError, some


def refuse_several_splits(tree: Tree) -> None:
    if len(splits := _split_folders(tree, depth=0)) > 1:
        raise EffrobError(
            f"{tree.source.root} holds the splits {some(splits)}. Choose one with `split:`."
        )


def split_notes(tree: Tree, files: Iterable[str]) -> list[str]:
    """Notes on splits that lie mixed in one tree, as those of DomainNet and Food-101 do."""
    notes = []
    if len(splits := _split_folders(tree, depth=1)) > 1:
        notes.append(f"The folders {some(splits)} within the classes are all used, as one set.")
    lists = [
        Path(name).name
        for name in files
        if name.lower().endswith(LIST_SUFFIXES)
        and not (name.startswith(tree.prefix) and "/" in name.removeprefix(tree.prefix))
        and names_a_split(Path(name).stem)
    ]
    if lists and not names_a_split(tree.prefix):
        names = some(sorted(lists), 3)
        notes.append(f"Every image in the folders is used, whatever {names} may list.")
    return notes


def _split_folders(tree: Tree, depth: int) -> list[str]:
    is_excluded, is_class = matcher(tree.source.spec.exclude or []), tree.source.labelling.is_name
    homes = {name.rpartition("/")[0] for name in tree.images if not is_excluded(name)}
    folders = {folder for home in homes for folder in home.split("/")[depth : depth + 1]}
    return sorted(folder for folder in folders if names_a_split(folder) and not is_class(folder))
