"""Image files in a folder or an archive, labelled by their class folder or by a separate file."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from effrob.data.formats.devkit import devkit_labels, is_devkit
from effrob.data.formats.label_tables import read_label_table
from effrob.data.formats.listing import Entry, Listing, Place, Source
from effrob.data.formats.sidecars import files_above, find_sidecars, with_sidecars
from effrob.data.formats.split_signs import split_notes
from effrob.data.formats.table_labels import Joined, Tree, join, labelled_by, with_folders_as_labels
from effrob.data.formats.walk import TAR_SUFFIXES, is_image, may_be_image
from effrob.spec.errors import EffrobError, nearest, some
from effrob.spec.files import require

_LEVELS_ABOVE = 4  # from ILSVRC/Data/CLS-LOC/val up to Kaggle's CSV


def list_tree(source: Source, members: Mapping[str, Place]) -> Listing:
    if not any(map(is_image, members)):
        is_nested = any(name.lower().endswith((*TAR_SUFFIXES, ".zip")) for name in members)
        raise EffrobError(
            f"{source.root} holds no images, only {some(members, 5) or 'nothing'}."
            + " Unpack it, and give the folder as `path`." * is_nested
        )
    prefix, split_is_a_folder = _prefix(source, [name for name in members if is_image(name)])
    inside = {n.removeprefix(prefix): p for n, p in members.items() if n.startswith(prefix)}
    is_flat = not any("/" in name and is_image(name) for name in inside)
    labels = source.spec.labels or (_labels_nearby(source) if is_flat else None)
    is_kept = is_image if labels or is_flat else may_be_image
    tree = Tree(source, prefix, {name: inside[name] for name in sorted(filter(is_kept, inside))})
    if labels:
        require(labels := labels.expanduser().absolute())
        joined = [] if is_devkit(labels) else [join(tree, read_label_table(source, labels))]
    else:
        joined = find_sidecars(tree, members)
    split = source.pending_split
    if split and not split_is_a_folder and not any(each.has_splits for each in joined):
        tops = {name.partition("/")[0] for name in tree.images if "/" in name}
        raise EffrobError(f"{source.root} has no split '{split}'. {nearest(split, tops)}")
    if labels:
        listing = _by_table(tree, joined[0]) if joined else _by_devkit(tree, labels)
    else:
        by_folder = [Entry(n, _folder_label(source, n), p) for n, p in tree.images.items()]
        listing = with_sidecars(tree, by_folder, joined)
        if is_flat and all(entry.label is None for entry in listing.entries):
            raise EffrobError(_unlabelled(source, inside, prefix))
        listing.notes += [] if joined else split_notes(tree, members)
        listing.watched += files_above(source)
    listing.origin = Path(prefix).name
    return listing


def _prefix(source: Source, names: list[str]) -> tuple[str, bool]:
    """The folders that wrap the class folders, such as `imagenet-r/` or `cinic/test/`.

    Also whether the split that was asked for is one of them.
    """
    split = source.pending_split
    choices = [split] if split else source.preset.inside if source.preset else []
    prefix = ""
    while True:
        tops = {name.partition("/")[0] if "/" in name else "" for name in names}
        step = next((c for c in choices if any(n.startswith(f"{c}/") for n in names)), None)
        if step is not None:
            split = None
        elif len(tops) == 1 and (top := min(tops)) and not _is_label(source, top):
            step = top
        else:
            return prefix, split is None
        prefix += f"{step}/"
        names = [name.removeprefix(f"{step}/") for name in names if name.startswith(f"{step}/")]


def _is_label(source: Source, folder: str) -> bool:
    return folder.isdecimal() or source.labelling.is_name(folder)


def _folder_label(source: Source, name: str) -> str | None:
    *folders, _ = name.split("/")
    if len(folders) > 1 and folders[0].isdecimal() and _is_label(source, folders[1]):
        # As in ImageNet-C, whose severities 1 to 5 would pass for class numbers.
        raise EffrobError(
            f"In {source.root}, both '{folders[0]}' and '{folders[1]}' could be the class of "
            f"{name}. Give the folder that holds the class folders as `path`."
        )
    return folders[0] if folders else None


def _labels_nearby(source: Source) -> Path | None:
    homes = [source.root, *source.root.parents[:_LEVELS_ABOVE]]
    names = source.preset.labels if source.preset else []
    return next((home / name for home in homes for name in names if (home / name).exists()), None)


def _unlabelled(source: Source, members: Mapping[str, Place], prefix: str) -> str:
    where = f"The images in {source.root / prefix} have no labels."
    stems = Counter(name.rpartition(".")[0] for name in members)
    if any(stems[name.rpartition(".")[0]] > 1 for name in members if is_image(name)):
        return f"{where} To label img2dataset's output from its captions, add `captions:`."
    return (
        f"{where} Put them in folders named after their classes, or add `labels:` with ImageNet's "
        "devkit, Kaggle's LOC_val_solution.csv, or a table or list of `path` and `label`."
    )


def _by_devkit(tree: Tree, devkit: Path) -> Listing:
    wnids, files = devkit_labels(devkit, list(tree.images))
    entries = [Entry(n, w, p) for (n, p), w in zip(tree.images.items(), wnids, strict=True)]
    return Listing(entries, watched=files)


def _by_table(tree: Tree, joined: Joined) -> Listing:
    listing = labelled_by(tree, [joined])
    if joined.table.is_list:
        listing.entries = with_folders_as_labels(tree.source, listing.entries)
    listing.watched.append(joined.table.path)
    return listing
