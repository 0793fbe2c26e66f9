"""The words that a zero-shot model is given: a test set's, in the form that it was trained on."""

import re
from pathlib import Path

from effrob.data.prompts import with_class_names
from effrob.models.library import library_of
from effrob.spec.models import Model, ModelSpec, Wording
from effrob.spec.testsets import TestSet

Words = list[tuple[str, ...]]
"""For each class, the words that fill the templates."""

_FOLDER_NAME = re.compile(r"n?\d+[._-] ?[A-Z].*|([A-Z][a-z]+){2,}|(?i:class|label) ?\d+|.*_.*")


def prompt_templates(model: Model, testset: TestSet) -> tuple[str, ...]:
    return model.prompts or testset.prompts


def prompt_text(model: Model, testset: TestSet, wording: Wording) -> tuple[tuple[str, ...], Words]:
    """The templates and the class words, as the tokenizer gets them."""
    typed = typed_words(model, testset)

    def cased(text: str) -> str:
        return text.lower() if wording.lower_case else text

    def spelled(word: str) -> str:
        return cased(word.replace("_", " ") if wording.spaces and word not in typed else word)

    classes = with_class_names(testset.classes, model.spec.class_names)
    words = [tuple(map(spelled, one.prompt_names or (one.name,))) for one in classes]
    return tuple(map(cased, prompt_templates(model, testset))), words


def typed_words(model: Model, testset: TestSet) -> set[str]:
    """The words that the config itself gives under `class_names`. They keep their underscores."""
    settings = (model.spec.class_names, testset.spec.class_names)
    return {word for one in settings if isinstance(one, dict) for word in one.values()}


def wording_in(spec: ModelSpec, snapshot: Path) -> Wording:
    """The wording of a hub repository, from its fetched files."""
    as_folder = spec.model_copy(update={spec.kind: f"local-dir:{snapshot}"})
    return library_of(spec).wording(as_folder, None) or Wording()


def folder_like_words(model: Model, testset: TestSet) -> list[str]:
    """Class words that no person would write in a caption, such as `001.Albatross` or `SeaLake`."""
    typed = typed_words(model, testset)
    _, words = prompt_text(model, testset, Wording(spaces=not model.spec.train))
    return [w for own in words for w in own if w not in typed and _FOLDER_NAME.fullmatch(w)]
