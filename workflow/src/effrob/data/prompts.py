"""Prompt templates, and the words that they are filled with."""

from effrob.data.class_files import as_names, read_class_file, read_entries
from effrob.data.class_spaces import setting_file
from effrob.data.imagenet import clip_templates, is_wnid, wnids
from effrob.spec.classes import ClassNamesSetting, ClassSpace, ImageClass, PromptsSetting
from effrob.spec.errors import EffrobError, nearest, prefixing

DEFAULT = "openai-imagenet"
_IN_OPEN_CLIP = {
    DEFAULT: "OPENAI_IMAGENET_TEMPLATES",
    "simple-imagenet": "SIMPLE_IMAGENET_TEMPLATES",
}
_QUALITIES = ("", "blurry ", "black and white ", "low contrast ", "high contrast ", "bad ", "good ")
# The 18 prompts with which Radford et al. 2021 score CIFAR-10.
_OPENAI_CIFAR_10 = tuple(
    f"a {quality}photo of {article} {size}{{}}."
    for article in ("a", "the")
    for quality, size in (*((quality, "") for quality in _QUALITIES), ("", "small "), ("", "big "))
)
BUILT_IN = (*_IN_OPEN_CLIP, "openai-cifar-10")


def resolve_prompts(setting: PromptsSetting | None) -> tuple[str, ...]:
    """Templates, each with `{}` for the class name."""
    if setting is None:
        setting = DEFAULT
    if not isinstance(setting, str):
        return _templates(setting)
    if setting in _IN_OPEN_CLIP:
        return clip_templates(_IN_OPEN_CLIP[setting])
    if setting == "openai-cifar-10":
        return _OPENAI_CIFAR_10
    if "{}" in setting or "{c}" in setting:
        return _templates([setting])
    path = setting_file(setting, BUILT_IN)
    entries = read_entries(path)
    with prefixing(f"{path}:"):
        return _templates(as_names(entries))


def fill(template: str, name: str) -> str:
    return template.replace("{}", name)


def with_class_names(
    classes: ClassSpace, setting: ClassNamesSetting | None, *, strict: bool = False
) -> ClassSpace:
    """The same classes, asked for in other words.

    A model's setting serves all its test sets, so only `strict` refuses keys that match no class.
    """
    if setting is None:
        return classes
    if strict:
        refuse_unknown_words(setting, [classes])
    words = _words(setting, classes)
    return tuple(_reworded(image_class, words) for image_class in classes)


def refuse_unknown_words(setting: ClassNamesSetting, spaces: list[ClassSpace]) -> None:
    """Refuse a key that matches no class, since a typo would otherwise have no effect."""
    known = {key for classes in spaces for image_class in classes for key in image_class.keys}
    for key in _words(setting, spaces[0]):
        if key not in known and not (is_wnid(key) and key in wnids()):
            raise EffrobError(f"class_names: no class is '{key}'. {nearest(key, sorted(known))}")


def _words(setting: ClassNamesSetting, classes: ClassSpace) -> dict[str, str]:
    return _words_in_file(setting, classes) if isinstance(setting, str) else setting


def _templates(entries: list[str]) -> tuple[str, ...]:
    if not entries:
        raise EffrobError("There are no prompts. List at least one, such as 'a photo of a {}.'")
    templates = tuple(entry.replace("{c}", "{}") for entry in entries)
    for template in templates:
        if "{}" not in template:
            raise EffrobError(f"The prompt {template!r:.80} needs {{}} where the class name goes.")
    return templates


def _words_in_file(setting: str, classes: ClassSpace) -> dict[str, str]:
    path = setting_file(setting, ())
    listed = read_class_file(path, for_prompts=True)
    if listed.members:
        raise EffrobError(f"{path} maps classes to lists. Give each class one name.")
    # Where classes are named by numbers, a file's numbers are those names and not positions.
    keys = {key for image_class in classes for key in image_class.keys}
    if listed.words and (not listed.is_numbered or listed.words.keys() <= keys):
        return listed.words
    names = listed.names
    for order in ([image_class.name for image_class in classes], wnids()):
        if len(order) == len(names):
            return dict(zip(order, names, strict=True))
    raise EffrobError(
        f"{path} lists {len(names):,} names for {len(classes):,} classes. "
        "List one per class in order, or map classes to names in JSON or YAML."
    )


def _reworded(image_class: ImageClass, words: dict[str, str]) -> ImageClass:
    name, members, asked = image_class.name, image_class.members, image_class.prompt_names
    if name in words:
        asked = (words[name],)
    elif members and len(asked) == len(members) and asked != (name,):
        asked = tuple(words.get(member, old) for member, old in zip(members, asked, strict=True))
    return image_class.model_copy(update={"prompt_names": asked})
