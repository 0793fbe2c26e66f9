"""Giving a network the weights that were planned: published, a checkpoint, or their mixture."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from effrob.inference.checkpoints import Checkpoint, read_checkpoint
from effrob.inference.write_catalogue import installed_catalogue
from effrob.models.cards import Card
from effrob.models.checkpoint_facts import Facts, read_facts
from effrob.models.downloads import Download
from effrob.models.folders import weights_digest, weights_parts
from effrob.models.library import library_of
from effrob.models.recorded import require_as_trained
from effrob.spec.errors import EffrobError, some
from effrob.spec.files import digest, file_digest, require, signature
from effrob.spec.models import Model
from effrob.spec.provenance import Weights

Loader = Callable[[Checkpoint], torch.nn.Module]


@contextmanager
def as_planned(model: Model, names: Iterable[str]) -> Iterator[None]:
    """Refuse if these files differ from the plan's, before the block or during it."""
    before = {}
    for name in names:
        require(Path(name))
        before[name] = signature(Path(name))
        if file_digest(Path(name)) != model.files.get(name):
            raise _changed(name)
    yield
    for name, earlier in before.items():
        if signature(Path(name)) != earlier:
            raise _changed(name)


def _changed(name: object) -> EffrobError:
    return EffrobError(f"{name} changed after this run was planned. Run again.")


def load_weights(
    model: Model, download: Download, card: Card, *, published: Loader, trained: Loader
) -> tuple[torch.nn.Module, Weights]:
    """`published` and `trained` each build the network from one file of weights."""
    spec = model.spec
    if spec.checkpoint and (model.geometry is None or (spec.train and spec.train.command)):
        facts = read_facts(spec.checkpoint.expanduser()) or Facts()
        require_as_trained(spec, card, facts, installed_catalogue)

    def load_own(path: Path) -> tuple[torch.nn.Module, Weights]:
        # `ema: true` asks it of the checkpoint alone: a base seldom has averaged weights.
        is_base = path != spec.checkpoint
        ema, under = (
            None if spec.ema and is_base else spec.ema,
            None if is_base else spec.weights_under,
        )
        checkpoint = read_checkpoint(path.expanduser(), ema, under)
        source = f"{spec.full_name}, {path}{' (EMA)' if checkpoint.is_averaged else ''}"
        return trained(checkpoint), Weights(source=source, digest=model.files[str(checkpoint.path)])

    def load_published() -> tuple[torch.nn.Module, Weights]:
        path, weights = _published(model, download)
        first, *rest = (read_checkpoint(part) for part in weights_parts(path))
        for part in rest:
            first.state.update(part.state)
        return published(first), weights

    if spec.checkpoint is None:
        return load_published()
    if spec.wise_ft is None:
        return load_own(spec.checkpoint)
    alpha, base_file = spec.wise_ft.alphas[0], spec.wise_ft.base
    network, base = load_own(base_file) if base_file else load_published()
    mixed = {key: value.clone() for key, value in network.state_dict().items()}
    del network
    network, tuned = load_own(spec.checkpoint)
    for key, end in network.state_dict().items():
        mixed[key] = mixed[key].lerp_(end, alpha) if end.is_floating_point() else end
    network.load_state_dict(mixed)
    return network, Weights(
        source=f"WiSE-FT at alpha {alpha:g} from {base.source} to {tuned.source}",
        digest=digest([base.digest, tuned.digest, alpha]),
        revision=base.revision,
    )


def _published(model: Model, download: Download) -> tuple[Path, Weights]:
    spec = model.spec
    if spec.folder:
        path = library_of(spec).parts(spec)["weights"]
        digests = [model.files.get(str(part), "") for part in weights_parts(path)]
        if not all(digests):
            raise _changed(spec.folder)
        return path, Weights(source=spec.full_name, digest=weights_digest(digests))
    if download.weights is None or download.digest is None:
        raise EffrobError(f"The weights of {spec.full_name} have not been fetched. Run again.")
    parts = weights_parts(download.weights)
    if weights_digest(map(file_digest, parts)) != download.digest:
        raise EffrobError(
            f"{some(part.resolve() for part in parts)} changed after it was fetched. "
            "Delete it, and run again."
        )
    weights = Weights(source=spec.full_name, digest=download.digest, revision=download.revision)
    return download.weights, weights
