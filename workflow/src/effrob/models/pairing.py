"""What follows from a model and a test set together, before either is loaded."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from effrob.data.class_spaces import match_outputs, resolve_classes
from effrob.models.library import library_of
from effrob.models.wording import prompt_templates, prompt_text, typed_words
from effrob.spec.classes import ClassSpace
from effrob.spec.errors import EffrobError, some
from effrob.spec.files import digest
from effrob.spec.models import Model, Wording
from effrob.spec.testsets import TestSet

MOST_MISSING_PERCENT = 5
_MOST_REMEMBERED = 20_000

T = TypeVar("T")
_remembered: dict[Hashable, tuple[Any, tuple[object, ...]]] = {}


def prompt_digest(model: Model, testset: TestSet) -> str:
    """Covers the templates and class words that a zero-shot model is given. Otherwise empty."""
    if not library_of(model.spec).is_zero_shot(model):
        return ""
    templates, setting = prompt_templates(model, testset), model.spec.class_names
    return _once(
        ("prompts", model.files.get(model.spec.class_names_file or ""), model.wording),
        (templates, testset.classes, setting, testset.spec.class_names),
        lambda: _text_digest(model, testset),
    )


def _text_digest(model: Model, testset: TestSet) -> str:
    text = prompt_text(model, testset, model.wording or Wording())
    if model.wording is not None:
        return digest(text)
    # The wording is unknown, so `class_names: {a_b: a_b}` would look like no setting at all.
    names = {key for one in testset.classes for key in one.keys if "_" in key}
    kept = sorted(names & typed_words(model, testset))
    return digest([*text, *kept])


def pair_problems(model: Model, testset: TestSet) -> list[str]:
    """What can be refused before any job. The caller names the model and the test set."""
    if not model.needs_images:
        return []  # only its files tell which outputs there are
    if library_of(model.spec).is_zero_shot(model):
        try:
            prompt_digest(model, testset)
        except EffrobError as error:
            return [str(error)]
        return []
    outputs = model.classes or (resolve_classes(model.label_space) if model.label_space else ())
    if not outputs:
        return []
    classes = testset.classes
    return list(_once("problems", (outputs, classes), lambda: _head_problems(outputs, classes)))


def outputs_of_classes(outputs: ClassSpace, classes: ClassSpace) -> list[list[int]]:
    """For each class, the outputs that stand for it. Refuses a head that lacks too many."""
    matched = match_outputs(outputs, classes)
    missing = [one.name for one, found in zip(classes, matched, strict=True) if not found]
    if 100 * len(missing) > MOST_MISSING_PERCENT * len(classes):
        raise EffrobError(
            f"The model has no output for {len(missing):,} of the test set's {len(classes):,} "
            f"classes ({some(missing, 5)}), and at most {MOST_MISSING_PERCENT}% may lack one. Its "
            f"outputs are {some((one.name for one in outputs), 5)}. Spell the model's and the test "
            "set's `classes` alike, or let the test set `relabel` into classes that both have "
            "(`relabel: imagenet-to-cifar-10` joins those two)."
        )
    return matched


def _head_problems(outputs: ClassSpace, classes: ClassSpace) -> tuple[str, ...]:
    try:
        outputs_of_classes(outputs, classes)
    except EffrobError as error:
        return (str(error),)
    return ()


def _once(key: Hashable, objects: tuple[object, ...], compute: Callable[[], T]) -> T:
    """Memoise by identity, since hashing a class space for each pair would cost too much."""
    full_key = (key, *map(id, objects))
    if full_key not in _remembered:
        if len(_remembered) >= _MOST_REMEMBERED:
            _remembered.clear()
        # Holding the objects keeps their ids from being reused.
        _remembered[full_key] = compute(), objects
    value: T = _remembered[full_key][0]
    return value
