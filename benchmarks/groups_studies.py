"""Seeded studies for groups.py. In none is a group more robust, until it is given a gain."""

import os
import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

DIFFICULTY_SHARES = {"all": 0.5, "group": 0.1, "run": 0.2, "model": 0.2}
"""Of the variance in how hard a model finds an image, the part that it shares with whom."""
LEANS = {"a": [0.5], "b": [-0.5], "mix": [0.25, -0.25, 0], "method": [0.5]}
"""In logits, how far a group's runs lean towards the ID set A and away from B."""
SHIFTS = ("shift", "second", "third", "fourth")


@dataclass(frozen=True)
class Measured:
    """One test set's accuracies in percent, with each model's hits if those are known."""

    percent: np.ndarray
    n: int
    hits: np.ndarray | None = None

    @classmethod
    def of(cls, hits):
        return cls(100 * hits.mean(axis=1), hits.shape[1], hits)


@dataclass(frozen=True)
class Study:
    groups: np.ndarray
    families: np.ndarray
    tested: str
    """The group whose verdict counts."""
    sets: dict[str, Measured]
    """The ID sets A and perhaps B, then the OOD sets."""
    settings: dict = field(default_factory=dict)
    apparent_gap: bool = False
    """Whether to see if a line shows a gap between `a` and `b`."""


def simulated(rng, groups, families, tested, truth, gain, **settings):
    """`truth` has each test set's true logits and its size. The OOD sets get the gain."""
    sharers = [np.zeros(len(groups)), groups, families, np.arange(len(groups))]
    sharers = [np.unique(names, return_inverse=True)[1] for names in sharers]
    sets = {}
    for name, (logits, n) in truth.items():
        difficulty = sum(
            (share**0.5 * rng.standard_normal((who.max() + 1, n), np.float32))[who]
            for who, share in zip(sharers, DIFFICULTY_SHARES.values(), strict=True)
        )
        logits = logits + gain * (groups == tested) * (name in SHIFTS)
        sets[name] = Measured.of(difficulty < special.ndtri(special.expit(logits))[:, None])
    return Study(groups, families, tested, sets, settings)


def papers_design(rng, gain, names=tuple(LEANS), tested="method", shifts=1, runs=8, **settings):
    """Shi et al.'s: `a` and `b` are trained on one set each, `mix` on both, `method` like `a`.

    A run has 5 checkpoints. Runs scatter by 0.06 logits around one plane, half of which is the
    same on all shifts, and checkpoints by 0.03 more. Each set has 2,000 images.
    """
    shape = (len(names), runs, 5)
    lean = np.array([np.resize(LEANS[name], runs) for name in names])
    trained = rng.uniform(-0.5, 1.5, (*shape[:2], 1)) + lean[..., None] * [1, -1]
    trained += rng.normal(0, 0.15, trained.shape)
    x = trained[:, :, None] + np.linspace(0, -0.4, 5)[:, None]
    truth = {"A": (x[..., 0].ravel(), 2000), "B": (x[..., 1].ravel(), 2000)}
    common, *own = rng.normal(0, 0.06 / 2**0.5, (1 + shifts, *shape[:2], 1))
    for name, luck in zip(SHIFTS, own, strict=False):
        y = -0.8 + x @ [0.5, 0.4] + common + luck + rng.normal(0, 0.03, shape)
        truth[name] = (y.ravel(), 2000)
    families = np.arange(len(names) * runs).repeat(5)
    return simulated(rng, np.repeat(names, runs * 5), families, tested, truth, gain, **settings)


def no_mixtures(rng, gain):
    """Two zoos of 40 subsamples on one plane, each close to its own line."""
    lean = np.repeat([0.5, -0.5], 40) + rng.normal(0, 0.02, 80)
    x = rng.uniform(-0.5, 1.5, (80, 1)) + lean[:, None] * [1, -1]
    y = -0.8 + x @ [0.1, 0.8] + rng.normal(0, 0.06, 80)
    truth = {"A": (x[:, 0], 2000), "B": (x[:, 1], 2000), "shift": (y, 2000)}
    return simulated(rng, np.repeat(["a", "b"], 40), np.arange(80), "b", truth, gain)


def zoo_and_method(rng, gain, zoo, method, curve, scatter, images=(2000, 2000)):
    x = np.r_[zoo, method]
    truth = {
        "A": (x, images[0]),
        "shift": (curve(x) + rng.normal(0, scatter, len(x)), images[1]),
    }
    groups = np.repeat(["zoo", "method"], [len(zoo), len(method)])
    return simulated(rng, groups, np.arange(len(x)), "method", truth, gain)


def small_id_set(rng, gain, spread=0.16):
    """12 models are more accurate than 60 fitted ones, on an ID set of 300 images."""
    zoo, method = rng.normal(1.1, spread, 60), rng.normal(1.5, 0.07, 12)
    return zoo_and_method(rng, gain, zoo, method, lambda x: 0.93 * x - 0.5, 0.02, (300, 5000))


def curved(rng, gain):
    """12 models near the top of 60 that lie on a slight curve."""
    zoo, method = np.linspace(-0.5, 2, 60), rng.uniform(1.7, 1.95, 12)

    def curve(x):
        return -1.5 + 0.8 * x + 0.12 * (x - 0.75) ** 2

    return zoo_and_method(rng, gain, zoo, method, curve, 0.06, (5000, 5000))


def three_seeds(rng, gain):
    """Three runs on all the data, at the top of a zoo of 12 subsamples."""
    zoo, method = np.linspace(-0.5, 1.5, 12), rng.normal(1.5, 0.03, 3)
    return zoo_and_method(rng, gain, zoo, method, lambda x: 0.9 * x - 0.8, 0.03)


def data_folder():
    return Path(os.environ["EFFROB_TEST_DATA"])


@cache
def timm_table():
    """timm's models on ImageNet and ImageNet-Sketch. A family is an architecture, as `resnet`."""
    tables = (
        pd.read_csv(data_folder() / "published" / f"results-{name}.csv")
        for name in ("imagenet", "sketch")
    )
    table = pd.merge(*tables, on=["model", "img_size"], suffixes=("", "_ood"))
    return table.assign(family=table["model"].str.extract(r"^(?:tf_)?([a-z]+)")[0])


def timm_study(table, chosen, families, gain):
    ood = special.expit(special.logit(table["top1_ood"].to_numpy() / 100) + gain * chosen)
    sets = {"A": Measured(table["top1"].to_numpy(), 50_000), "shift": Measured(100 * ood, 50_889)}
    return Study(np.where(chosen, "method", "zoo"), families, "method", sets)


def timm_models(rng, gain, top=1.0):
    """Ten random models from the most accurate share `top` of timm's table, against the rest."""
    table = timm_table()
    candidates = table["top1"].nlargest(round(top * len(table))).index
    chosen = table.index.isin(rng.choice(candidates, 10, replace=False))
    return timm_study(table, chosen, np.arange(len(table)), gain)


def timm_families(rng, gain):
    """Five random architectures of timm's table, against the rest."""
    table = timm_table()
    chosen = table["family"].isin(rng.choice(table["family"].unique(), 5, replace=False))
    return timm_study(table, chosen.to_numpy(), table["family"].to_numpy(), gain)


@cache
def recht_hits():
    """The networks of Recht et al., with their hits on ImageNet and ImageNet-V2."""
    found = []
    for name in ("imagenet-val", "imagenet-v2"):
        with np.load(data_folder() / "predictions" / f"{name}.npz") as data:
            models = data["models"]
            networks = ~np.char.startswith(models, "fv_")
            found.append((data["top1"] == data["labels"])[networks])
    architectures = [re.match(r"(se_)?[a-z]+", name)[0] for name in models[networks]]
    return *found, np.array(architectures)


def recht_study(rng, gain, chosen, families, id_images):
    """On 5,000 random images of ImageNet-V2. A gain turns random misses into hits."""
    val, v2, _ = recht_hits()
    val = val[:, rng.choice(val.shape[1], id_images, replace=False)]
    v2 = v2[:, rng.choice(v2.shape[1], 5000, replace=False)]
    now = v2.mean(axis=1, keepdims=True)
    turned = (special.expit(special.logit(now) + gain) - now) / (1 - now)
    v2 |= rng.random(v2.shape, np.float32) < turned * chosen[:, None]
    sets = {"A": Measured.of(val), "shift": Measured.of(v2)}
    return Study(np.where(chosen, "method", "zoo"), families, "method", sets)


def recht_accurate(rng, gain):
    """Ten random networks of the 20 most accurate, on an ID set of 300 random images."""
    order = np.argsort(recht_hits()[0].sum(axis=1))
    everyone = np.arange(len(order))
    chosen = np.isin(everyone, rng.choice(order[-20:], 10, replace=False))
    return recht_study(rng, gain, chosen, everyone, 300)


def recht_families(rng, gain):
    """Five random architectures, on an ID set of 5,000 random images."""
    families = recht_hits()[2]
    chosen = np.isin(families, rng.choice(np.unique(families), 5, replace=False))
    return recht_study(rng, gain, chosen, families, 5000)
