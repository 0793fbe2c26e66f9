"""Models that `effrob export` wrote: their predictions, with no weights. They have no adapter."""

from pathlib import Path
from typing import Literal

from effrob.data.exported import RESTORE
from effrob.models.library import Library
from effrob.spec.base import Frozen
from effrob.spec.files import require
from effrob.spec.models import ExportedPair, Model
from effrob.spec.training import Training
from effrob.store.pins import read_pin

RECORD = "model.json"


class ExportedModel(Frozen):
    """What tables and reports need of a model, besides its shards."""

    format: Literal[1] = 1
    family: str | None
    order: float | None
    assumptions: tuple[str, ...]
    training: Training | None
    class_names: dict[str, str] | None
    pairs: dict[str, ExportedPair]
    """By test set. The shards lie beside this record."""


def restored(model: Model, folder: Path) -> Model:
    """The model as its author planned it. Its entry gives the group, and may give a family."""
    require(folder / RECORD)
    record = read_pin(folder / RECORD, ExportedModel, RESTORE)
    pairs = {
        name: pair.model_copy(update={"shard": folder / pair.shard})
        for name, pair in record.pairs.items()
    }
    return model.model_copy(
        update={
            "spec": model.spec.model_copy(update={"class_names": record.class_names}),
            "family": model.spec.family or record.family,
            "order": record.order,
            "assumptions": record.assumptions,
            "training": record.training,
            "exported": pairs,
        }
    )


LIBRARY = Library()
