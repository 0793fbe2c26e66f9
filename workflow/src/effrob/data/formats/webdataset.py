"""WebDataset shards: each sample is an image and a `.cls` that share a key."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from effrob.data.class_files import read_class_file
from effrob.data.formats.archives import Archive
from effrob.data.formats.listing import Entry, Listing
from effrob.data.formats.walk import is_image
from effrob.spec.errors import EffrobError


def list_webdataset(shards: Sequence[Archive]) -> Listing:
    entries = [entry for shard in shards for entry in _samples(shard)]
    if len({entry.id for entry in entries}) < len(entries):  # keys that restart in each shard
        entries = [e._replace(id=f"{Path(e.place.file).name}/{e.id}") for e in entries]
    listing = Listing(entries)
    folder = shards[0].path.parent
    # CLIP_benchmark keeps the names one level above a split's folder, which nshards.txt marks.
    above = (folder / "nshards.txt").exists() or folder.name == "test"
    listing.watched = [home / "classnames.txt" for home in (folder, folder.parent)[: 1 + above]]
    if names := next((file for file in listing.watched if file.is_file()), None):
        listing.class_names = read_class_file(names).names
    return listing


def _samples(shard: Archive) -> list[Entry]:
    members: dict[str, list[str]] = defaultdict(list)
    for name in shard.members:
        folder, slash, base = name.rpartition("/")
        members[folder + slash + base.partition(".")[0]].append(name)
    entries = []
    for key, names in members.items():
        images = [name for name in names if is_image(name)]
        labels = [shard.labels[name] for name in names if name in shard.labels]
        if len(images) == len(labels) == 1:
            label = int(labels[0]) if labels[0].isdecimal() else labels[0]
            entries.append(Entry(key, label, shard.members[images[0]]))
        elif images or labels:
            raise EffrobError(
                f"Sample {key} in {shard.path} needs one image and one .cls, "
                f"but has {', '.join(names)}. Write or download the shard again."
            )
    if not entries:
        raise EffrobError(f"{shard.path} holds no samples. Write or download the shard again.")
    return entries
