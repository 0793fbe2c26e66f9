"""Which sets are searched for copies of which, and what earlier searches found."""

from collections.abc import Iterable, Mapping
from itertools import combinations

from effrob.data.exported import RESTORE
from effrob.spec.corruptions import suites_among
from effrob.spec.duplicates import (
    EXPORTED,
    MOST_TRAINING_IMAGES,
    SIDE,
    Found,
    Search,
    Searches,
    search_key,
)
from effrob.spec.errors import EffrobError
from effrob.spec.files import read_record
from effrob.spec.plan import PlannedStudy
from effrob.spec.testsets import TestSet

Sets = Mapping[str, TestSet]
TOO_MANY = "the training set is over the limit"


def plan_searches(
    setting: bool | int, trainsets: Sets, testsets: Sets, studies: Iterable[PlannedStudy]
) -> Searches:
    """Each test set against each training set, and against the others of its studies.

    `setting` is the config's `near_duplicates`. With no study, any two test sets may be compared
    later, so identical files are looked for among all of them.
    """
    groups, sources = [study.testsets for study in studies], _sources(testsets)
    closed = [{*group, *(sources.get(n, n) for n in group)} for group in groups or [[*testsets]]]
    later = {name for members in suites_among(testsets).values() for name in members[1:]}
    with_own_files = [
        name
        for name, each in testsets.items()
        if any(name in group for group in closed)
        if name not in sources or not _has_files_of(each, sources[name], testsets)
    ]
    limit = MOST_TRAINING_IMAGES if setting is True else setting
    exported = _exported(testsets.values())

    def search(name: str, other: str, *, in_training: bool) -> Search:
        ours, theirs = testsets[name], (trainsets if in_training else testsets)[other]
        key, size = search_key(ours.images, theirs.images), sum(theirs.counts)
        obstacles = {
            "`near_duplicates` is off": not setting,
            "the photos in `from` are searched instead": name in sources
            or (other in sources and not in_training),
            "no study compares the two": not (groups or in_training),
            f"images under {SIDE} px are too small to compare": any(
                0 < each.square_side < SIDE for each in (ours, theirs)
            ),
            f"{TOO_MANY} of {limit:,} images. To search it, set `near_duplicates: {size}`": (
                in_training and size > limit
            ),
            "a set has no images here": key not in exported
            and not (ours.spec.images and theirs.spec.images),
        }
        skipped = next((why for why, applies in obstacles.items() if applies), "")
        return Search(name, other, in_training, key, skipped, key in exported)

    each = [search(n, other, in_training=True) for other in trainsets for n in with_own_files]
    each += [
        search(name, other, in_training=False)
        for other, name in combinations([n for n in with_own_files if n not in later], 2)
        if sources.get(name, name) != sources.get(other, other)
        if any({name, other} <= group for group in closed)
    ]
    searches = Searches(each=tuple(each), sources=sources)
    is_done = not searches.own or read_record(searches.file) is not None
    return searches.model_copy(update={"is_done": is_done})


def read_found(searches: Searches, testsets: Sets) -> Found:
    """What exports have brought, and what the job found if it has run."""
    return _exported(testsets.values()) | (read_record(searches.file) or {})


def _sources(testsets: Sets) -> dict[str, str]:
    """Sets that `from` joins share their photos. A suite without it has its first member's."""
    first = {name: members[0] for members in suites_among(testsets).values() for name in members}
    roots = {name: each.photos_of or name for name, each in testsets.items()}
    roots = {name: first.get(root, root) for name, root in roots.items()}
    return {name: root for name, root in roots.items() if root != name and root in testsets}


def _has_files_of(testset: TestSet, source: str, testsets: Sets) -> bool:
    """Whether its stored images are all or some of the source's, perhaps under other labels."""
    return (
        testset.images.content == testsets[source].images.content
        or (testset.photos is not None and testset.photos.name == testset.index.name)
        or testset.scored_from == source
    )


def _exported(testsets: Iterable[TestSet]) -> Found:
    found: Found = {}
    for folder in {each.spec.exported for each in testsets}:
        if folder and (file := folder.expanduser() / EXPORTED).exists():
            if (record := read_record(file)) is None:
                raise EffrobError(f"{file} is damaged. {RESTORE}")
            found |= record
    return found
