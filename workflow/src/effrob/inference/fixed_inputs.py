"""A network's outputs for two fixed inputs, which tell whether two networks are the same."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from effrob.spec.preprocessing import Geometry


def seed_generators(seed: int, *, gpu: bool = False) -> None:
    """Seed the global generators of torch, NumPy and Python."""
    (torch if gpu else torch.default_generator).manual_seed(seed)
    np.random.seed(seed % 2**32)
    random.seed(seed)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the generators for a block that runs on the CPU, and restore them after it."""
    numpy_state, python_state = np.random.get_state(), random.getstate()
    with torch.random.fork_rng(devices=[]):
        seed_generators(seed)
        try:
            yield
        finally:
            np.random.set_state(numpy_state)
            random.setstate(python_state)


def fixed_inputs(geometry: Geometry) -> torch.Tensor:
    """Two images of noise, each with a tint. NumPy keeps `RandomState` the same in all versions."""
    draw = np.random.RandomState(0).standard_normal
    images = draw((2, geometry.channels, *geometry.size)) + draw((2, geometry.channels, 1, 1))
    return torch.from_numpy(images).float()


def fixed_outputs(network: torch.nn.Module, geometry: Geometry, seed: int = 0) -> torch.Tensor:
    with seeded(seed), torch.no_grad():
        outputs: torch.Tensor = network(fixed_inputs(geometry))
    return outputs


def are_close(one: torch.Tensor, other: torch.Tensor, tolerance: float = 1e-4) -> bool:
    """Whether two outputs agree. `tolerance` is a share of the largest output."""
    one, other = (each.float().nan_to_num(0, 0, 0) for each in (one, other))
    return bool((one - other).abs().max() <= tolerance * one.abs().max())
