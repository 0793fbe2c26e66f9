"""A classifier whose classes are prompts, whichever library encodes them."""

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import torch
from torch.nn.functional import normalize
from tqdm import tqdm

from effrob.data.prompts import fill
from effrob.inference.classifier import Head
from effrob.inference.text_cache import TextCache
from effrob.inference.weights import as_planned
from effrob.models.downloads import Download
from effrob.models.wording import prompt_text, wording_in
from effrob.spec.files import digest
from effrob.spec.models import Model, Wording
from effrob.spec.preprocessing import Preprocessing
from effrob.spec.provenance import Weights
from effrob.spec.testsets import TestSet


@dataclass
class ZeroShot:
    network: torch.nn.Module
    preprocessing: Preprocessing
    weights: Weights
    model: Model
    text_tower: torch.nn.Module
    embed: Callable[[list[str], torch.device], torch.Tensor]
    """A row for each prompt, from `text_tower` on that device."""
    cache: TextCache
    wording: Wording

    def head(self, testset: TestSet, device: torch.device) -> Head:
        with as_planned(self.model, filter(None, [self.model.spec.class_names_file])):
            templates, words = prompt_text(self.model, testset, self.wording)
        # Classes that share a word share its column, so that they tie exactly.
        columns = {word: i for i, word in enumerate(dict.fromkeys(w for ws in words for w in ws))}
        features = self.cache.features(
            templates, list(columns), lambda new: self.class_features(templates, new, device)
        )
        outputs = [[columns[word] for word in own] for own in words]
        return Head(outputs, features.T.contiguous().to(device), templates)

    def class_features(
        self, templates: Sequence[str], words: Sequence[str], device: torch.device
    ) -> torch.Tensor:
        """A unit row per word, in fp32 on the CPU: the mean of its prompts' unit embeddings."""
        total = torch.zeros(())
        try:
            self.text_tower.to(device)
            with torch.no_grad(), torch.autocast(device.type, enabled=False):
                for template in tqdm(templates, desc="prompts", leave=False, disable=None):
                    prompts = [fill(template, word) for word in words]
                    total = total + normalize(self.embed(prompts, device), dim=-1).cpu()
        finally:
            self.text_tower.to("cpu")
        return normalize(total, dim=-1)


def text_cache(folder: Path, model: Model, weights: Weights, download: Download) -> TextCache:
    key = digest([model.digest, weights.digest, download.revision, download.text_revisions])
    return TextCache(folder, key)


def wording_of(model: Model, download: Download) -> Wording:
    if model.wording is not None:
        return model.wording
    assert download.folder, "only a hub repository's wording is unknown to the plan"
    return wording_in(model.spec, download.folder)


def without(whole: torch.nn.Module, parts: Iterable[str]) -> torch.nn.Module:
    """The same weights without some of the parts, so that each tower can move alone."""
    own = chain(whole.children(), whole.parameters(recurse=False), whole.buffers(recurse=False))
    tower = copy.deepcopy(whole, memo={id(part): part for part in own})
    for name in parts:
        if isinstance(getattr(tower, name, None), torch.nn.Module | torch.Tensor):
            delattr(tower, name)
    return tower
