"""A model's folder in an export: its shards, and what the tables say of it."""

from collections.abc import Mapping
from pathlib import Path

from effrob.data.indexfile import read_index
from effrob.data.prompts import with_class_names
from effrob.export.private_paths import ids_without_folder, without_folders
from effrob.models.exported_library import RECORD, ExportedModel
from effrob.spec import paths
from effrob.spec.models import ExportedPair, Model
from effrob.spec.plan import Pair, Plan
from effrob.store.pins import write_pin
from effrob.store.shards import ShardInfo, copy_shard, read_info


def write_model(folder: Path, model: Model, pairs: Mapping[Pair, list[str]], plan: Plan) -> None:
    """Write a model's folder. Each of `pairs` comes with its warnings on leaks."""
    folder.mkdir(parents=True)
    exported = {}
    for pair, leaks in pairs.items():
        testset, name = plan.testsets[pair.testset], paths.shard(*pair[:3]).name
        info = read_info(Path(pair.shard)).model_dump(mode="json")
        info["provenance"]["weights"] = without_folders(info["provenance"]["weights"])
        ids = ids_without_folder(read_index(testset.index).ids)
        copy_shard(Path(pair.shard), folder / name, ShardInfo(**info), ids)
        exported[pair.testset] = ExportedPair(
            fingerprint=pair.fingerprint,
            data_digest=testset.digest,
            shard=Path(name),
            leaks=without_folders(leaks),
        )
    training = model.training and model.training.model_dump(
        mode="json", include={"zoo", "recipe", "portions", "seed", "backbone"}, exclude_unset=True
    )
    if training:
        training["recipe"].pop("resources", None)
    words = model.spec.class_names
    if isinstance(words, str):
        spaces = (with_class_names(plan.testsets[pair.testset].classes, words) for pair in pairs)
        words = {
            one.name: one.prompt_names[0] for space in spaces for one in space if one.prompt_names
        }
    facts = {"assumptions": model.assumptions, "training": training}
    record = ExportedModel(
        family=model.family,
        order=model.order,
        class_names=words,
        pairs=exported,
        **without_folders(facts),
    )
    write_pin(folder / RECORD, record)
