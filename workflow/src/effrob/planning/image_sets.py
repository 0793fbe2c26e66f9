"""The config's training and test sets, each indexed when first asked for."""

from effrob.data.exported import exported_images, exported_set, read_exported
from effrob.data.holdout import side
from effrob.data.index import ensure_index
from effrob.data.other_labels import with_other_labels
from effrob.data.photos import Original, changed_elsewhere, corrupted
from effrob.data.without import Others, without
from effrob.duplicates.without import near_duplicates_in
from effrob.spec import paths
from effrob.spec.config import Config
from effrob.spec.errors import EffrobError, nearest, prefixing
from effrob.spec.files import FileMemo
from effrob.spec.testsets import TestSet, TestSetSpec
from effrob.spec.trainsets import TrainSetSpec


class ImageSets:
    """Sets depend on each other through `from`, `holdout`, `without` and captions."""

    def __init__(self, config: Config, memo: FileMemo) -> None:
        self._config = config
        self._memo = memo
        self._wholes: dict[int, TestSet] = {}
        self._originals: dict[str, Original] = {}

    def testset(self, name: str) -> TestSet:
        spec = self._config.testsets[name]
        if spec.exported:
            return exported_set(spec, "testsets", self._memo)
        if spec.from_ and spec.borrows_images:
            original = self._original(spec.from_)
            if spec.labels:
                return with_other_labels(original, spec, self._memo)
            return corrupted(original, spec)
        if (spec.without or spec.without_near_duplicates) and _is_labelled_by_a_job(spec):
            key = "without" if spec.without else "without_near_duplicates"
            raise EffrobError(
                f"`{key}` cannot go with a test set's `captions`. "
                f"Give the other sets `{key}: [{name}]` instead."
            )
        own = self._side(name, spec, held_out=True)
        own = without(own, self._unwanted(spec) + self._copies(name, spec, own, is_training=False))
        return changed_elsewhere(own, self._original(spec.from_), spec) if spec.from_ else own

    def stored_as(self, spec: TestSetSpec) -> TestSetSpec:
        """The entry that says where this one's images are stored."""
        while spec.from_ and spec.borrows_images:
            spec = self._config.testsets[spec.from_]
        return spec

    def _original(self, name: str) -> Original:
        if name not in self._originals:
            with prefixing(f"Cannot take the photos of {name}."):
                self._originals[name] = Original(name, self.testset(name))
        return self._originals[name]

    def trainset(self, name: str) -> TestSet:
        """A training set without any set's held-out images, so that no mixture trains on them."""
        spec = self._config.trainsets[name]
        if spec.exported:
            return exported_set(spec, "trainsets", self._memo)
        own = self._side(name, spec, held_out=False)
        held_out = [
            self._others(f"the test set {other}", "trainsets", other, held_out=True)
            for other, each in self._config.trainsets.items()
            if each.holdout and each is not spec
        ]
        copies = self._copies(name, spec, own, is_training=True)
        return without(own, held_out + self._unwanted(spec) + copies)

    def _side(self, name: str, spec: TestSetSpec, *, held_out: bool) -> TestSet:
        whole, names = self.whole(spec), self._config.written("trainsets")
        if isinstance(spec, TrainSetSpec) and spec.holdout:
            return side(whole, name, spec.holdout, names, held_out=held_out)
        return whole

    def whole(self, spec: TestSetSpec) -> TestSet:
        """The set before its `holdout` and `without` are applied."""
        if id(spec) not in self._wholes:
            self._wholes[id(spec)] = self._index(spec)
        return self._wholes[id(spec)]

    def _index(self, spec: TestSetSpec) -> TestSet:
        if spec.from_:
            return ensure_index(self._original(spec.from_).settings_for(spec), paths.INDEXES)
        if spec.captions is None:
            return ensure_index(spec, paths.INDEXES)
        if isinstance(spec, TrainSetSpec):
            from effrob.captions.training_set import caption_trainset

            others = self._config.testsets.values()
            tested = [t for t in others if not (isinstance(t, TrainSetSpec) or t.borrows_images)]
            return caption_trainset(spec, tested, paths.INDEXES, self._memo)

        from effrob.captions.label_step import planned

        return planned(spec, paths.LABELS, self._memo)

    def _unwanted(self, spec: TestSetSpec) -> list[Others]:
        """The images that `without` names. A name means every other entry that has it, whole."""
        entries = [entry[:2] for entry in self._config.image_sets() if entry[2] is not spec]
        _require_names("without", spec, {name for _, name in entries})
        return [
            self._others(f"{section}.{name}", section, name)
            for section, name in entries
            if name in spec.without
        ]

    def _copies(
        self, name: str, spec: TestSetSpec, own: TestSet, *, is_training: bool
    ) -> list[Others]:
        """For `without_near_duplicates`, where a set's own name stands for its held-out images."""
        entries = [
            entry
            for entry in self._config.image_sets()
            if entry[2] is not spec or getattr(spec, "holdout", None)
        ]
        _require_names("without_near_duplicates", spec, {entry[1] for entry in entries})
        found = []
        for section, other, entry in entries:
            if other not in spec.without_near_duplicates or (entry is spec and not is_training):
                continue
            title, has_training = f"{section}.{other}", section == "trainsets" and entry is not spec
            if entry is spec:
                title, parts = f"the test set {name}", [self._side(name, spec, held_out=True)]
            elif (entry := self.stored_as(entry)).exported:
                sections = read_exported(entry.exported.expanduser()).parts
                parts = [exported_set(entry, part, self._memo) for part in sections]
            else:
                parts = [self.whole(entry)]
            found += [
                near_duplicates_in(
                    title, own, part, is_training=is_training, other_is_training=has_training
                )
                for part in parts
            ]
        return found

    def _others(self, title: str, section: str, name: str, *, held_out: bool = False) -> Others:
        spec = self.stored_as(getattr(self._config, section)[name])
        with prefixing(f"Cannot leave out the images of {section}.{name}."):
            if spec.exported:
                return exported_images(title, spec.exported, only_tested=held_out)
            if not spec.images:
                raise EffrobError("It has labels alone.")
            if _is_labelled_by_a_job(spec):
                from effrob.captions.training_set import taken_by

                key = self.whole(spec).digest
                return Others(title, key, lambda: taken_by(spec, paths.INDEXES).digests)
            taken = self._side(name, spec, held_out=True) if held_out else self.whole(spec)
            return Others.of(title, taken)


def _require_names(key: str, spec: TestSetSpec, names: set[str]) -> None:
    for name in getattr(spec, key):
        if name not in names:
            raise EffrobError(f"{key}: no other valid set is '{name}'. {nearest(name, names)}")


def _is_labelled_by_a_job(spec: TestSetSpec) -> bool:
    return spec.captions is not None and not isinstance(spec, TrainSetSpec)
