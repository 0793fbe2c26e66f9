"""A model, as the config declares it and as planning resolved it."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, JsonValue, PositiveFloat, PositiveInt

from effrob.spec.base import Frozen
from effrob.spec.classes import ClassesSetting, ClassNamesSetting, ClassSpace, PromptsSetting
from effrob.spec.fingerprints import Former
from effrob.spec.groups import Label
from effrob.spec.preprocessing import Geometry
from effrob.spec.resources import Precision, Resources
from effrob.spec.training import Training, TrainSpec

KIND = object()
"""Registers a key of `ModelSpec` as a kind of model.

Its code is then found by name: models/KEY_library.py, and inference/KEY_adapter.py.
"""

Alpha = Annotated[float, Field(ge=0, le=1)]
CropMode = Literal["center", "squash", "border"]
Interpolation = Literal["nearest", "bilinear", "bicubic", "box", "hamming", "lanczos"]


class WiseFtSpec(Frozen):
    """Mixtures of two sets of weights: (1 - alpha) × `base` + alpha × `checkpoint`."""

    alphas: Annotated[list[Alpha], Field(min_length=1)]
    """The mixing weights, each of which gives a model. 0 is the base and 1 is the checkpoint."""
    base: Path | None = None
    """The weights before fine-tuning. By default, those that the model's name or tag gives."""


class PredictionsFile(Frozen):
    """A file of predictions, with settings of its own."""

    path: Path
    """The .npz file or table."""
    classes: ClassesSetting | None = None
    """What this file's outputs stand for, in place of the model's `classes`."""


class ModelSpec(Frozen):
    """One entry under `models`. It has one key that names a kind of model, or `sheet`."""

    timm: Annotated[str | None, KIND] = None
    """A timm name with its tag, a pattern of such names, `hf-hub:REPO` or `local-dir:FOLDER`.

    With `checkpoint`, the architecture; a tag then only brings its preprocessing.
    """
    open_clip: Annotated[str | None, KIND] = None
    """An open_clip architecture, a pattern of them, `hf-hub:REPO` or `local-dir:FOLDER`."""
    transformers: Annotated[str | None, KIND] = None
    """A hub repository, or a folder or a glob of folders: a classifier, a CLIP or a SigLIP."""
    factory: Annotated[str | None, KIND] = None
    """`module:function`, which returns a torch module from normalised images to logits."""
    predictions: Annotated[dict[str, Path | PredictionsFile] | None, KIND] = None
    """For each test set, an .npz file or table with `id`, and `logits` or a top-1 `prediction`."""
    exported: Annotated[Path | None, KIND] = None
    """A model's folder from `effrob export`: its predictions, with no weights."""
    sheet: Path | None = None
    """A table with a model in each row: `name`, and any of these keys. The entry's other keys are
    the defaults."""

    pretrained: str | None = None
    """open_clip's tag, or a pattern of tags. With `checkpoint`, the tag that was fine-tuned."""
    exclude: list[str] = []
    """Patterns of names, or of checkpoint paths, to leave out of what a pattern matched."""
    revision: str | None = None
    """The hub commit, branch or tag to fetch. By default, the newest at the first fetch."""
    checkpoint: Path | None = None
    """A file of weights, or a glob of such files."""
    ema: bool | None = None
    """Whether to load a checkpoint's averaged weights. If unset, a warning says which are taken."""
    weights_under: str | None = None
    """The key or prefix of the network's weights, where a checkpoint holds more than those."""
    wise_ft: WiseFtSpec | None = None
    """Interpolate between base weights and `checkpoint`."""
    args: dict[str, JsonValue] = {}
    """Keyword arguments for timm's or open_clip's `create_model`, or for the factory."""
    inputs: list[str] = []
    """More files, folders or globs that a factory reads. `!` before one leaves it untracked."""
    train: TrainSpec | None = None
    """Train models from this one, on fractions and mixtures of training sets."""

    group: Label | None = None
    """The model's group: its training data, or its method. By default, `ungrouped`."""
    family: Label | None = None
    """A name shared by models that are not independent, such as one run's checkpoints. They count
    as one run. effrob often infers it."""
    classes: ClassesSetting | None = None
    """What the outputs stand for, in order. Needed for checkpoints, factories and predictions."""
    prompts: PromptsSetting | None = None
    """Prompt templates for this zero-shot model. They win over the test set's."""
    class_names: ClassNamesSetting | None = None
    """The words that this model's prompts use for classes. They win over the test set's."""

    image_size: PositiveInt | tuple[PositiveInt, PositiveInt] | None = None
    """The input's side, or its height and width. By default, the model's own."""
    resolution: Literal["train", "test"] = "train"
    """Which of a timm model's two published sizes to use, each with its own crop."""
    crop_pct: Annotated[float, Field(gt=0, le=2)] | None = None
    """The share of the resized image that the centre crop keeps. Not for open_clip."""
    crop_mode: CropMode | None = None
    """Crop, stretch or pad to the input's shape: open_clip's shortest, squash and longest."""
    interpolation: Interpolation | None = None
    """The interpolation for resizing."""
    mean: float | list[float] | None = None
    """Subtracted from pixels in the range 0 to 1: one value, or one per channel."""
    std: PositiveFloat | list[PositiveFloat] | None = None
    """Divides the pixels after `mean`: one value, or one per channel."""

    precision: Precision | None = None
    """Overrides `inference.precision`."""
    batch_size: PositiveInt | None = None
    """Overrides `inference.batch_size`."""
    resources: Resources = Resources()
    """Overrides `resources` for this model's jobs."""

    @property
    def kinds(self) -> list[str]:
        return [kind for kind in KINDS if getattr(self, kind)]

    @property
    def kind(self) -> str:
        return self.kinds[0]

    @property
    def identifier(self) -> str:
        """The name under the kind's key."""
        name = getattr(self, self.kind)
        return name if isinstance(name, str) else ""

    @property
    def full_name(self) -> str:
        return " ".join(filter(None, (self.kind, self.identifier, self.pretrained)))

    @property
    def is_backbone(self) -> bool:
        """Whether effrob trains a head of its own on this network."""
        return self.train is not None and self.train.method is not None

    @property
    def folder(self) -> Path | None:
        """The folder of a `local-dir:` model."""
        scheme, _, rest = self.identifier.partition(":")
        return Path(rest).expanduser() if scheme == "local-dir" else None

    @property
    def repo(self) -> str | None:
        """The repository of an `hf-hub:` model."""
        scheme, _, rest = self.identifier.partition(":")
        return rest if scheme == "hf-hub" else None

    @property
    def class_names_file(self) -> str | None:
        """The file of `class_names`, spelled as in `Model.files`."""
        setting = self.class_names
        return str(Path(setting).expanduser()) if isinstance(setting, str) else None

    @property
    def uses_published_weights(self) -> bool:
        """Whether the weights that the name gives are loaded, alone or as WiSE-FT's base."""
        if self.train and self.train.from_scratch:
            return False
        return self.checkpoint is None or (self.wise_ft is not None and self.wise_ft.base is None)


KINDS = tuple(key for key, field in ModelSpec.model_fields.items() if KIND in field.metadata)


class Origin(Frozen):
    """Where a library keeps one model's files."""

    repo: str | None = None
    filename: str | None = None
    """The weights in `repo`, if they do not have the library's usual name."""
    url: str | None = None
    """The weights, for the few models that are not on the hub."""
    tokenizer: str | None = None
    text_tower: str | None = None


class Wording(Frozen):
    """What effrob does to a zero-shot model's prompts, because its tokenizer does not."""

    spaces: bool = False
    """The underscores in class names become spaces."""
    lower_case: bool = False


class ExportedPair(Frozen):
    """An exported model's results on one test set."""

    fingerprint: str
    data_digest: str
    shard: Path
    leaks: tuple[str, ...] = ()
    """The author's warnings that it was trained on some of these images."""


class Model(Frozen):
    """One model, after patterns, globs, sheets and alphas are expanded."""

    name: str
    group: Label
    family: Label | None = None
    """Shared by models that are not independent. Without it, the model is its own family."""
    order: float | None = None
    """Its place along its family's path: a WiSE-FT alpha, or an epoch."""
    spec: ModelSpec
    """Names one model: it has no pattern, glob or sheet, and at most one alpha."""
    digest: str
    """Covers the weights and each setting that can change a score, but prompts and precision.

    No name, group, path or resource is in it, so that renamed and moved models keep their shards.
    """
    former: Former | None = None
    """For a factory, its digest in release 0.2.0, by which that release's results are found."""
    download: str | None = None
    """A key for what must be fetched, safe as a file name. Models that share it share one fetch."""
    origin: Origin | None = None
    """What the download consists of, where planning knows it."""
    geometry: Geometry | None = None
    """The expected geometry, for planning the pixel cache. Jobs use the loaded model's own."""
    classes: ClassSpace | None = None
    """The outputs' classes, where the config declares them."""
    label_space: str | None = None
    """Otherwise the built-in space of the outputs, where it is known before loading."""
    prompts: tuple[str, ...] | None = None
    """The model's own templates, each with `{}` for the class name."""
    wording: Wording | None = Wording()
    """None for a hub repository, whose tokenizer is unknown before it is fetched."""
    files: dict[str, str] = {}
    """The SHA-256 of each local file that the model is made from, by path, as planned."""
    assumptions: tuple[str, ...] = ()
    """What the entry leaves open that can move the scores, with how to set it."""
    training: Training | None = None
    """How it is trained, if effrob trains it."""
    exported: dict[str, ExportedPair] = {}
    """By test set, for a model of an export."""

    @property
    def needs_images(self) -> bool:
        return not (self.spec.predictions or self.exported)
