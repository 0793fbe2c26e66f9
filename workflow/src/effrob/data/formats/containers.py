"""Folders, tars and zips, any of which may hold class folders, flat images or CIFAR's batches."""

from effrob.data.formats.archives import FETCHERS, Archive, list_tar, list_zip
from effrob.data.formats.cifar import list_batches
from effrob.data.formats.listing import Format, Listing, Place, Source
from effrob.data.formats.splits import choose_shards, lone_file
from effrob.data.formats.trees import list_tree
from effrob.data.formats.walk import TAR_SUFFIXES, is_image
from effrob.data.formats.webdataset import list_webdataset


def _read_folder(source: Source) -> Listing | None:
    if not source.root.is_dir():
        return None
    root = f"{source.root}/"
    files = {name: Place("file", root + name) for name in source.files}
    # An unpacked folder often keeps its archive, and a folder of shards a picture or two.
    if sum(map(is_image, files)) > len(source.ending(*TAR_SUFFIXES, ".parquet", ".arrow")):
        return _members(source, files)
    return list_batches(source, files)


def _read_tars(source: Source) -> Listing | None:
    if not (tars := source.ending(*TAR_SUFFIXES)):
        return None
    classes = {name: name.partition(".")[0] for name in tars}
    if len(tars) > 1 and source.labelling.are_names(classes.values()):  # as ImageNet's training set
        listed = ((classes[name], list_tar(source.root / name).members) for name in tars)
        return list_tree(source, {f"{c}/{n}": at for c, own in listed for n, at in own.items()})
    shards = choose_shards(source, tars)
    first = list_tar(shards.paths[0])
    if first.labels:
        source.refuse("labels", "label_column")
        shards.require_split(source)
        return shards.described(list_webdataset([first, *map(list_tar, shards.paths[1:])]))
    together = Archive(source.root, dict(first.members))
    if source.spec.labels or any("/" in name for name in first.members):
        for path in shards.paths[1:]:
            for place in list_tar(path).members.values():
                together.add(place)
    return shards.described(_members(source, together.members))


def _read_zip(source: Source) -> Listing | None:
    path = lone_file(source)
    if path.suffix.lower() != ".zip" or path.is_dir():
        return None
    return _members(source, list_zip(path).members)


def _members(source: Source, members: dict[str, Place]) -> Listing:
    return list_batches(source, members) or list_tree(source, members)


FOLDERS = Format("class folders", _read_folder, {"file": FETCHERS["file"]})
TARS = Format("a tar or WebDataset shards", _read_tars, {"tar": FETCHERS["tar"]})
ZIP = Format("a zip", _read_zip, {"zip": FETCHERS["zip"]})
