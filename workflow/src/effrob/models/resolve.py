"""From the config's entries to checked models with digests. Imports no torch."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from effrob.data.class_spaces import resolve_classes
from effrob.data.prompts import resolve_prompts
from effrob.models.cards import Card, preprocessing
from effrob.models.catalogue import Catalogues
from effrob.models.checkpoint_facts import CheckpointFacts, Facts
from effrob.models.expand import expand
from effrob.models.families import with_families
from effrob.models.library import installed_version, library_of
from effrob.models.patterns import has_name_pattern
from effrob.models.recorded import as_trained
from effrob.models.settings import check_settings
from effrob.models.sheet import sheet_rows
from effrob.spec.classes import ClassesSetting, ClassSpace, PromptsSetting
from effrob.spec.errors import EffrobError, Problems
from effrob.spec.files import FileMemo, digest
from effrob.spec.fingerprints import OVERLOOKED, Former
from effrob.spec.groups import UNGROUPED
from effrob.spec.models import Model, ModelSpec, Origin

_NOT_IN_DIGEST = {"group", "family", "batch_size", "resources"}
_NOT_IN_DIGEST |= {"precision", "prompts", "class_names", "train"}  # other digests cover these
_BY_CONTENT = {"checkpoint", "wise_ft", "classes", "inputs"}


def resolve_models(
    specs: Mapping[str, ModelSpec], folder: Path, memo: FileMemo, problems: Problems
) -> list[Model]:
    """The models that have no problem, in config order. `folder` keeps catalogues and patterns."""
    resolver = _Resolver(Catalogues(folder, installed_version), memo)
    models: dict[str, Model] = {}
    from_patterns = set()
    for where, entry, typed in _entries(specs, problems):
        with problems.collect(where):
            settings = library_of(typed).spelled_out(typed) if typed.kinds else typed
            check_settings(settings)
            for name, spec in expand(entry, settings, resolver.catalogues):
                with problems.collect(where):
                    if name in models:
                        raise EffrobError(f"Two models are named '{name}'. Rename or remove one.")
                    models[name] = resolver.model(name, spec)
                    if has_name_pattern(settings):
                        from_patterns.add(name)
    _refuse_overlaps(models.values(), from_patterns, problems)
    resolver.facts.save()
    return with_families(list(models.values()), resolver.epochs)


def _refuse_overlaps(models: Iterable[Model], from_patterns: set[str], problems: Problems) -> None:
    """Refuse a model that a pattern repeats: it would count twice, or not really be held out."""
    if not from_patterns:
        return
    first_names: dict[object, str] = {}
    for model in models:
        spec = model.spec
        same = (model.digest, model.prompts, spec.precision, repr((spec.class_names, spec.train)))
        first = first_names.setdefault(same, model.name)
        if first != model.name and {first, model.name} & from_patterns:
            problems.add(
                f"models.{model.name}: it is the same model as '{first}'. "
                "Leave it out of one pattern with `exclude`."
            )


def _entries(
    specs: Mapping[str, ModelSpec], problems: Problems
) -> Iterator[tuple[str, str, ModelSpec]]:
    for name, spec in specs.items():
        where = f"models.{name}"
        if spec.sheet is None:
            yield where, name, spec
        else:
            with problems.collect(where):
                yield from sheet_rows(spec.sheet.expanduser(), spec, where, problems)


class _Resolver:
    """Remembers what many models share, for one planning."""

    def __init__(self, catalogues: Catalogues, memo: FileMemo) -> None:
        self.catalogues = catalogues
        self.facts = CheckpointFacts(catalogues.folder)
        self.epochs: dict[str, float | None] = {}
        self._memo = memo
        self._own_parts: dict[str, dict[str, Path]] = {}
        self._spaces: dict[str, tuple[ClassSpace, str]] = {}
        self._templates: dict[str, tuple[str, ...]] = {}

    def model(self, name: str, spec: ModelSpec) -> Model:
        library = library_of(spec)
        card = library.card(spec, self.catalogues)
        classes, classes_digest = self._classes(spec.classes) if spec.classes else (None, None)
        if card is not None:
            library.check_card(card, spec, classes)
        inherits = card if classes is None and spec.train is None else None
        if inherits and inherits.label_names:
            classes, _ = self._classes(list(inherits.label_names))
        facts = Facts()
        if path := _checkpoints(spec).get("checkpoint"):
            facts = self.facts.of(path, self._file_digest(path))
        self.epochs[name] = facts.epoch
        spec, assumptions = as_trained(spec, card, facts, self.catalogues.get)
        parts = self._parts(spec) | _checkpoints(spec)
        files = {str(path): self._file_digest(path) for path in parts.values()}
        content = {part: files[str(path)] for part, path in parts.items()}
        files |= {str(path): self._file_digest(path) for path in library.side_files(spec)}
        origin, former = library.origin(spec, card), None
        if spec.factory:
            known = {part: own for part, own in content.items() if not part.startswith(OVERLOOKED)}
            former = Former(
                digest=_digest(spec, card, known, classes_digest),
                overlooked=tuple(str(parts[part]) for part in parts if part not in known),
            )
        # Validating would walk the shared class space again for each model.
        return Model.model_construct(
            name=name,
            group=spec.group or UNGROUPED,
            family=spec.family,
            spec=spec,
            digest=_digest(spec, card, content, classes_digest),
            former=former,
            download=_download_key(spec, origin),
            origin=origin,
            geometry=preprocessing(card, spec).geometry if card else None,
            classes=classes,
            label_space=inherits.label_space if inherits else None,
            prompts=None if spec.prompts is None else self._prompts(spec.prompts),
            wording=library.wording(spec, card),
            files=files,
            assumptions=assumptions,
        )

    def _parts(self, spec: ModelSpec) -> dict[str, Path]:
        key = repr((spec.full_name, spec.args, spec.uses_published_weights))
        key += repr((spec.inputs, spec.is_backbone))
        if key not in self._own_parts:
            self._own_parts[key] = library_of(spec).parts(spec)
        return self._own_parts[key]

    def _file_digest(self, path: Path) -> str:
        if path.is_dir():
            raise EffrobError(
                f"{path} is a folder. Name a file in it, or a saved model with `local-dir:{path}`."
            )
        return self._memo.file_digest(path)

    def _classes(self, setting: ClassesSetting) -> tuple[ClassSpace, str]:
        if (key := repr(setting)) not in self._spaces:
            space = resolve_classes(setting)
            self._spaces[key] = space, digest([(one.name, one.members) for one in space])
        return self._spaces[key]

    def _prompts(self, setting: PromptsSetting) -> tuple[str, ...]:
        if (key := repr(setting)) not in self._templates:
            self._templates[key] = resolve_prompts(setting)
        return self._templates[key]


def _checkpoints(spec: ModelSpec) -> dict[str, Path]:
    parts = {}
    if spec.checkpoint:
        parts["checkpoint"] = spec.checkpoint.expanduser()
    if spec.wise_ft and spec.wise_ft.base:
        parts["base"] = spec.wise_ft.base.expanduser()
    return parts


def _digest(
    spec: ModelSpec, card: Card | None, content: dict[str, str], classes: str | None
) -> str:
    """The model's digest. It leaves out defaults, so that a new key changes no old digest."""
    settings = spec.model_dump(
        exclude_defaults=True, exclude={*_NOT_IN_DIGEST, *_BY_CONTENT, spec.kind}
    )
    settings |= library_of(spec).digest_settings(spec, card)
    if spec.wise_ft:
        settings["alpha"] = spec.wise_ft.alphas[0]
    return digest({"settings": settings, "files": content, "classes": classes})


def _download_key(spec: ModelSpec, origin: Origin | None) -> str | None:
    if origin == Origin():
        return None
    if spec.folder and origin:
        parts = ["text-tower", origin.text_tower]
    elif spec.uses_published_weights:
        parts = [spec.kind, spec.identifier, spec.pretrained, spec.revision]
    else:
        parts = [spec.kind, spec.identifier, "without-weights", spec.revision]
    readable = re.sub(r"[^A-Za-z0-9_.]+", "-", "-".join(filter(None, parts)))
    return f"{readable[:120]}-{digest(parts)[:8]}"
