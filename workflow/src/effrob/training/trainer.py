"""`probe`, `finetune` and `scratch`: from a planned model and its images to a file of weights."""

from collections.abc import Sequence

import numpy as np
import torch
from safetensors.torch import save

from effrob.inference.device import choose_device, configure, describe
from effrob.inference.fixed_inputs import seed_generators
from effrob.inference.load import load_backbone
from effrob.inference.memory import is_out_of_memory, release
from effrob.spec.errors import NeedsNewProcessError
from effrob.spec.files import atomic, file_digest
from effrob.spec.models import Model
from effrob.spec.resources import InferenceSpec
from effrob.spec.training import Training
from effrob.store.trained import WEIGHTS, Trained
from effrob.training.backbones import FeatureSource, download_of
from effrob.training.command import require_program
from effrob.training.lists import Drawn
from effrob.training.loop import train_network
from effrob.training.probe import fit_probe
from effrob.training.reloading import reference_scores

State = dict[str, torch.Tensor]
_ROWS_AT_ONCE = 16_384
_PRODUCTS_WORTH_THREADS = 2e8


def rehearse(model: Model) -> None:
    """Refuse now what a job would refuse before its first step."""
    assert model.training
    recipe = model.training.recipe
    if recipe.command:
        require_program(recipe.command[0])
    else:
        backbone = load_backbone(model, download_of(model), pretrained=not recipe.from_scratch)
        if model.classes:
            backbone.with_head(len(model.classes))


class Trainer:
    """Trains one model after another in this process."""

    def __init__(self, inference: InferenceSpec, threads: int, gpu: bool) -> None:
        self._device = choose_device(gpu, inference.allow_cpu)
        self._threads = threads
        self._source = FeatureSource(inference, self._device, threads)
        self.device_name = describe(self._device)

    def train(self, model: Model, draws: Sequence[Drawn]) -> Trained:
        assert model.training
        recipe, training = model.training.recipe, model.training
        configure(self._device, self._threads)
        method = self._probe if recipe.method == "probe" else self._network
        try:
            state, trained = method(model, training, draws)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            smaller = "`fractions`" if recipe.method == "probe" else "`batch_size`"
            raise NeedsNewProcessError(
                f"Training ran out of memory. Lower {smaller} in `train`, or ask in its "
                "`resources` for a larger `gpu_model`, or on a CPU for more `mem_mb`."
            ) from None
        tensors = {
            key: value.cpu().clone(memory_format=torch.contiguous_format)
            for key, value in state.items()
        }
        with atomic(training.folder / WEIGHTS) as scratch:
            scratch.write_bytes(save(tensors))
            checkpoints = {WEIGHTS: file_digest(scratch)}
        return trained.model_copy(update={"checkpoints": checkpoints})

    def _probe(
        self, model: Model, training: Training, draws: Sequence[Drawn]
    ) -> tuple[State, Trained]:
        sets = [self._source.features(model, drawn.trainset, lambda _: None) for drawn in draws]
        extractor = sets[0].extractor
        targets = torch.from_numpy(np.concatenate([drawn.targets for drawn in draws]))
        inputs = torch.empty(len(targets), sets[0].records.shape[1], device=self._device)
        start = 0
        for features, drawn in zip(sets, draws, strict=True):
            features.require(extractor.weights)
            for rows in torch.from_numpy(drawn.rows).split(_ROWS_AT_ONCE):
                inputs[start : start + len(rows)] = torch.from_numpy(features.of_rows(rows.numpy()))
                start += len(rows)
        n_classes = len(model.classes or ())
        if inputs.numel() * n_classes < _PRODUCTS_WORTH_THREADS:
            torch.set_num_threads(1)  # on a busy machine, they would wait for each other for long
        state = fit_probe(inputs, targets.to(self._device), n_classes, training.recipe.l2)
        return state, Trained(preprocessing=extractor.preprocessing, backbone=extractor.weights)

    def _network(
        self, model: Model, training: Training, draws: Sequence[Drawn]
    ) -> tuple[State, Trained]:
        if self._device.type == "cuda":
            release(self._device)
            torch.backends.cudnn.benchmark = True
        seed_generators(int(training.random_key[:15], 16), gpu=True)
        backbone = load_backbone(
            model, download_of(model), pretrained=not training.recipe.from_scratch
        )
        n_classes = len(model.classes or ())
        network = train_network(backbone, n_classes, training, draws, self._device, self._threads)
        scores = reference_scores(network.cpu().eval(), backbone.preprocessing)
        trained = Trained(
            preprocessing=backbone.preprocessing,
            backbone=backbone.weights,
            reference_scores=scores.tolist(),
        )
        return network.state_dict(), trained
