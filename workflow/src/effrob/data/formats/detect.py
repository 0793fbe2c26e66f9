"""Telling a source's format, and handing it to the reader for that format."""

from pathlib import Path

from effrob.data.formats.archives import Archive, list_tar, list_zip
from effrob.data.formats.arrays import list_arrays
from effrob.data.formats.cifar import BATCH_NAME, list_cifar
from effrob.data.formats.listing import Listing, Place, Source
from effrob.data.formats.manifests import SUFFIXES, list_manifest
from effrob.data.formats.parquet import image_column, list_parquet
from effrob.data.formats.splits import Shards, choose_shards, has_word
from effrob.data.formats.trees import list_tree
from effrob.data.formats.walk import TAR_SUFFIXES, is_image
from effrob.data.formats.webdataset import list_webdataset
from effrob.spec.errors import EffrobError, some

_FORMATS = (
    "class folders, .tar, .zip, WebDataset or Parquet shards, .npz, .npy, CIFAR's test_batch, "
    "or a CSV or Parquet manifest"
)


def list_images(source: Source) -> Listing:
    root = source.root
    names = sorted(source.files)
    tars, tables = _ending(names, TAR_SUFFIXES), _ending(names, (".parquet",))
    if root.is_dir():
        files = {name: Place("file", f"{root}/{name}") for name in names}
        # An unpacked folder often keeps its archive, and a folder of shards a picture or two.
        if sum(map(is_image, names)) > len(tars) + len(tables) or _test_batch(files):
            return _members(source, files)
    if tars:
        return _tars(source, choose_shards(source, tars))
    if tables and (source.root.is_dir() or image_column(root)):
        return _tables(source, choose_shards(source, tables))
    path = _only_file(source, names) if root.is_dir() else root
    return _file(source, path)


def _file(source: Source, path: Path) -> Listing:
    suffix = path.suffix.lower()
    if suffix == ".zip":
        return _members(source, list_zip(path).members)
    if suffix in (".npz", ".npy"):
        _refuse_settings(source, "split", "label_column")
        listing = list_arrays(source, path)
    elif suffix in SUFFIXES:
        _refuse_settings(source, "split", "labels")
        listing = list_manifest(path, source.spec.label_column)
    elif BATCH_NAME.fullmatch(path.name):
        _refuse_settings(source, "split", "labels", "label_column")
        listing = list_cifar(Place("file", str(path)))
    else:
        raise EffrobError(f"{path} is in no known format. Give {_FORMATS}.")
    listing.origin = path.name
    return listing


def _members(source: Source, members: dict[str, Place]) -> Listing:
    if batch := _test_batch(members):
        _refuse_settings(source, "split", "labels", "label_column")
        return list_cifar(batch)
    if not source.spec.labels:
        _refuse_settings(source, "label_column")
    return list_tree(source, members)


def _tars(source: Source, shards: Shards) -> Listing:
    first = list_tar(shards.paths[0])
    if first.labels:
        _refuse_settings(source, "labels", "label_column")
        _require_split(source, shards)
        return _of_shards(list_webdataset([first, *map(list_tar, shards.paths[1:])]), shards)
    together = Archive(source.root, dict(first.members))
    if source.spec.labels or any("/" in name for name in first.members):
        for path in shards.paths[1:]:
            for place in list_tar(path).members.values():
                together.add(place)
    return _of_shards(_members(source, together.members), shards)


def _tables(source: Source, shards: Shards) -> Listing:
    if len(shards.paths) == 1 and not image_column(shards.paths[0]):
        return _file(source, shards.paths[0])
    _refuse_settings(source, "labels")
    _require_split(source, shards)
    return _of_shards(list_parquet(shards.paths, source.spec.label_column), shards)


def _require_split(source: Source, shards: Shards) -> None:
    if (split := source.pending_split) and not has_word(shards.series, split):
        raise EffrobError(f"{source.root} has no split '{split}', only {shards.series}.")


def _of_shards(listing: Listing, shards: Shards) -> Listing:
    listing.origin = listing.origin or f"{shards.paths[0].parent.name}/{Path(shards.series).name}"
    listing.notes += shards.notes
    return listing


def _only_file(source: Source, names: list[str]) -> Path:
    found = [name for name in _ending(names, (".zip", ".npz", ".npy")) if "labels" not in name]
    if len(found) == 1:
        return source.root / found[0]
    if found:
        raise EffrobError(f"{source.root} holds {some(found)}. Give one of them as `path`.")
    raise EffrobError(f"{source.root} holds no images. Give {_FORMATS}.")


def _test_batch(members: dict[str, Place]) -> Place | None:
    batches = (name for name in members if name.endswith(("test_batch", "test_batch.bin")))
    return next((members[name] for name in batches if BATCH_NAME.fullmatch(name)), None)


def _ending(names: list[str], suffixes: tuple[str, ...]) -> list[str]:
    return [name for name in names if name.lower().endswith(suffixes) and "devkit" not in name]


def _refuse_settings(source: Source, *keys: str) -> None:
    for key in keys:
        if source.pending_split if key == "split" else getattr(source.spec, key):
            raise EffrobError(f"`{key}` has no meaning for the format of {source.root}. Remove it.")
