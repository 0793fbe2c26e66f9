"""Sets that have another set's photos: which image is which photo, and corrupted copies."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from importlib import metadata

from effrob.data.index import source_ids
from effrob.data.index_memo import Built, derived
from effrob.data.indexfile import Index, read_index
from effrob.data.presets import find_preset
from effrob.spec import paths
from effrob.spec.collecting import unambiguous
from effrob.spec.errors import EffrobError, some
from effrob.spec.groups import composed
from effrob.spec.images import Transform
from effrob.spec.testsets import TestSet, TestSetSpec

VAL_NAME = re.compile("ILSVRC2012_val_([0-9]{8})")
CORRUPTING_PACKAGE = "imagecorruptions-imaug"
_CORRUPTING_MS = 20


class Original:
    """The set that a `from` names. It reads nothing until an index has to be built."""

    def __init__(self, name: str, testset: TestSet) -> None:
        if not testset.counts:
            raise EffrobError(
                f"{name} has yet to be labelled from its captions. Run once without this set."
            )
        self.name, self.testset = name, testset

    @cached_property
    def index(self) -> Index:
        return read_index(self.testset.index)

    @cached_property
    def row_of(self) -> dict[str, int]:
        return {own: row for row, own in enumerate(self.index.ids)}

    @cached_property
    def listed(self) -> Sequence[str]:
        """Its source's ids in storage order, with those that `limit` or a holdout leaves out."""
        spec = self.testset.spec
        return self.index.ids if spec.exported or spec.captions else source_ids(spec)

    @property
    def is_part(self) -> bool:
        """Whether the photos may be more than `listed` knows."""
        spec = self.testset.spec
        return bool(spec.subset or spec.exported or spec.captions)

    def find(self, names: Sequence[str]) -> list[str | None]:
        """The listed id that each name means: by its path, or else by its file name alone."""
        found: list[str | None] = [None] * len(names)
        for spell, known in self._spellings:
            found = [id_ or known.get(spell(n)) for id_, n in zip(found, names, strict=True)]
        return found

    @cached_property
    def _spellings(self) -> list[tuple[Callable[[str], str], dict[str, str]]]:
        ways = (_path, _no_suffix, _file_name)
        return [(spell, unambiguous((spell(id_), id_) for id_ in self.listed)) for spell in ways]

    def settings_for(self, entry: TestSetSpec) -> TestSetSpec:
        """How to index an entry with images of its own. Its `limit` waits until they are matched.

        One that names no classes has this set's, and its prompts.
        """
        spec, settings = self.testset.spec, dict[str, object](limit=None)
        if not entry.preset and entry.classes is None:
            preset = find_preset(spec.preset) if spec.preset else None
            settings |= {
                "classes": preset.classes if preset else spec.classes,
                "relabel": entry.relabel or spec.relabel,
                "class_names": entry.class_names or spec.class_names,
                "prompts": entry.prompts or spec.prompts or (preset and preset.prompts),
            }
        return entry.model_copy(update=settings)

    def changed(self, key: object, build: Callable[[Index], Built]) -> TestSet:
        """`derived`, but never written beside an exported or labelled set's own index."""
        return derived(self.testset, key, build, paths.INDEXES)

    def lend_photos(self, own: TestSet, ids: Callable[[], Sequence[str]] | None = None) -> TestSet:
        """`own`, knowing its photos. `ids` gives their ids here, if they differ from its own."""
        testset = self.testset
        photos = testset.photos or testset.index
        if own.index != testset.index:

            def build(_: Index) -> Built:
                theirs = ids() if ids else read_index(own.index).ids
                return Built(read_index(photos).take([self.row_of[id_] for id_ in theirs]))

            photos = self.changed(["photos", own.index.name, photos.name], build).index
        root = testset.photos_of or self.name
        return own.model_copy(update={"photos_of": root, "photos": photos})


def changed_elsewhere(own: TestSet, original: Original, entry: TestSetSpec) -> TestSet:
    """A set with images of its own, cut down to the photos that `original` keeps.

    Unless it has slices of its own, it takes theirs.
    """
    matched = cache(lambda: _match(own, original))

    def build(index: Index) -> Built:
        rows = [row for row, id_ in enumerate(index.ids) if id_ in matched()]
        gone = len(index.ids) - len(rows)
        notes = [f"Left out: {gone:,} photos that {original.name} leaves out."] if gone else []
        return Built(index.take(rows), notes)

    source = original.testset
    key = ["from", original.name, source.index.name, source.digest, source.spec, own.spec]
    kept = sampled(derived(own, key, build), entry)

    def photos() -> list[str]:
        return [matched()[id_] for id_ in read_index(kept.index).ids]

    def their_slices(index: Index) -> Built:
        from effrob.data.slices import slices_by_id, slices_index

        slice_of = slices_by_id(source)
        return Built(slices_index(index, [slice_of[photo] for photo in photos()]))

    if source.slices and not kept.slices:
        slices = derived(kept, [key, source.slices.name], their_slices).index
        kept = kept.model_copy(update={"slices": slices})
    return original.lend_photos(kept, photos)


def corrupted(original: Original, entry: TestSetSpec) -> TestSet:
    """One member of a suite that effrob corrupts as it reads the original's images."""
    if not original.testset.spec.images:
        raise EffrobError(f"{original.name} has no images to corrupt. Give them as its `path`.")
    _require_corrupting_package()
    (corruption,), (severity,) = entry.corrupt, entry.severities
    change = Transform(name="corrupt", settings={"corruption": corruption, "severity": severity})
    own = original.lend_photos(sampled(original.testset, entry)).transformed(change)
    note = (
        f"The photos of {original.name}, corrupted with {CORRUPTING_PACKAGE}. These are not "
        "ImageNet-C's files, so the accuracies cannot be compared with published ones."
    )
    cost = own.decode_ms + _CORRUPTING_MS
    return own.model_copy(update={"notes": (*own.notes, note), "decode_ms": cost})


def sampled(whole: TestSet, entry: TestSetSpec) -> TestSet:
    """The entry's `limit`, taken after the photos are matched."""
    if not (limit := entry.limit) or limit >= sum(whole.counts):
        return whole

    def build(index: Index) -> Built:
        from effrob.data.selection import Chosen, balanced_sample, sample_note

        images = list(map(Chosen, index.ids, index.labels, index.places))
        taken = {image.id for image in balanced_sample(images, limit, entry.seed)}
        rows = [row for row, id_ in enumerate(index.ids) if id_ in taken]
        return Built(index.take(rows), [sample_note(limit, len(images), entry.seed)])

    return derived(whole, ["limit", limit, entry.seed], build, paths.INDEXES)


@cache
def _require_corrupting_package() -> None:
    try:
        metadata.version(CORRUPTING_PACKAGE)
    except metadata.PackageNotFoundError:
        raise EffrobError(
            f"`corrupt` needs the package {CORRUPTING_PACKAGE}. Install effrob with the extra "
            "`corruptions`, as in pip install '.[corruptions]'."
        ) from None


def _match(own: TestSet, original: Original) -> dict[str, str]:
    """The original's id for each image whose photo it keeps. Refuses sets that do not match."""
    index, spec = read_index(own.index), own.spec
    found, how = original.find(index.ids), "file name"
    if not any(found) and "file" not in (index.places[0].kind, original.index.places[0].kind):
        by_row = dict(zip(source_ids(spec), original.listed, strict=False))
        found, how = [by_row.get(id_) for id_ in index.ids], "row"
    pairs = list(zip(index.ids, found, strict=True))
    matched = {id_: theirs for id_, theirs in pairs if theirs in original.row_of}
    uses = Counter(matched.values())
    ours, theirs = ([set(c.keys) for c in t.classes] for t in (own, original.testset))
    their_keys = {id_: theirs[original.index.labels[row]] for id_, row in original.row_of.items()}
    our_keys = set().union(*ours)
    faults = {
        "are not in it": [id_ for id_, one in pairs if one is None and not original.is_part],
        "repeat a photo": [id_ for id_, one in matched.items() if uses[one] > 1],
        "have another label there": [
            id_
            for id_, label in zip(index.ids, index.labels, strict=True)
            if id_ in matched and ours[label].isdisjoint(their_keys[matched[id_]])
        ],
        "of its own are missing here": [
            id_
            for id_, keys in their_keys.items()
            if id_ not in uses and keys & our_keys
            if not (spec.subset or spec.exclude or spec.without or spec.without_near_duplicates)
        ],
    }
    listed = [
        f"{len(ids):,} images {fault} ({some(ids, 3)})" for fault, ids in faults.items() if ids
    ]
    if listed or not matched:
        raise EffrobError(
            f"Matched by {how}, these are not the photos of {original.name}: "
            f"{'; '.join(listed) or 'no image is in it'}. Correct `from`, `path` or the labels, "
            "or say `subset: true` for a set that has only some of the photos."
        )
    return matched


def _path(name: str) -> str:
    return composed(name.replace("\\", "/"))


def _no_suffix(name: str) -> str:
    return posixpath.splitext(_path(name))[0]


def _file_name(name: str) -> str:
    """Some copies of ImageNet add the wnid to a name, and spreadsheets drop leading zeros."""
    stem = _no_suffix(name).rpartition("/")[2]
    if found := VAL_NAME.search(stem):
        return found[0]
    return (stem.lstrip("0") or "0") if stem.isdecimal() else stem
