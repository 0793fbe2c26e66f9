"""False verdicts and power of the contrasts, in seeded studies of Shi et al.'s design.

    python benchmarks/groups.py [--studies 1000] [--resamples 200] [--only NAME ...]

Groups `a` and `b` are trained on one set each and `mix` on both. `method` is trained like `a`, and
held out. All lie on one plane, but for the gain that a scenario gives to one of them.
"""

import argparse
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from effrob.analysis.baseline import least_squares
from effrob.analysis.comparison import build_comparison
from effrob.analysis.contrasts import contrasts_of
from effrob.analysis.intervals import Bootstrap
from effrob.analysis.pairs import pairs_of
from effrob.analysis.readings import Lineage, Remarks
from effrob.analysis.scored import Scored
from effrob.analysis.sources import load_sources
from effrob.analysis.verdicts import GAPS
from effrob.spec.studies import StudySpec

TESTSETS = ("A", "B", "shift")
INTERCEPT, WEIGHTS = -0.8, np.array([0.5, 0.4])
LEANS = {"a": [0.5], "b": [-0.5], "mix": [0.25, -0.25, 0], "method": [0.5]}
"""In logits, how far a group's runs lean towards A and away from B."""
RUN_SCATTER, CHECKPOINT_SCATTER = 0.06, 0.03
"""Of true OOD accuracy around the plane, in logits."""
DIFFICULTY_SHARES = {"all": 0.5, "group": 0.1, "run": 0.2, "model": 0.2}
"""Of the variance in how hard a model finds an image, the part that it shares with whom."""


@dataclass(frozen=True)
class Scenario:
    groups: tuple[str, ...] = ("a", "b", "mix", "method")
    runs: int = 8
    checkpoints: int = 5
    images: int = 2000
    gainer: str | None = None
    gain: float = 0.2
    families: bool = True
    """Whether effrob is told which checkpoints share a run."""


SCENARIOS = {
    "no-gain": Scenario(),
    "method-gains": Scenario(gainer="method"),
    "few-images": Scenario(("a", "b", "mix"), runs=30, checkpoints=1, images=500),
    "no-families": Scenario(families=False),
    "b-gains": Scenario(("a", "b", "mix"), gainer="b"),
    "b-gains-no-mixtures": Scenario(("a", "b"), gainer="b"),
}


def simulate(scenario, studies, resamples):
    """Percentages of studies."""
    found = []
    for seed in range(studies):
        rows = contrasts(scenario, seed, resamples)
        plane, gap = rows["id"] == "A+B", rows["verdict"].isin(GAPS)
        apparent = ~plane & (rows["group"] == "b") & (rows["against"] == "a")
        real = (rows["group"] == scenario.gainer) | (rows["against"] == scenario.gainer)
        gained = plane & (rows["group"] == scenario.gainer) & (rows["verdict"] == "gain")
        found.append(
            {
                "false verdict": (plane & gap & ~real).any(),
                "apparent gap found": (apparent & gap).any(),
                "and vanishes": (apparent & (rows["fate"] == "vanishes")).any(),
                "gain found": gained.any(),
            }
        )
    return (100 * pd.DataFrame(found).mean()).to_dict()


def contrasts(scenario, seed, resamples):
    rng = np.random.default_rng(seed)
    shape = (len(scenario.groups), scenario.runs, scenario.checkpoints)
    lean = np.array([np.resize(LEANS[group], scenario.runs) for group in scenario.groups])
    trained = rng.uniform(-0.5, 1.5, (*shape[:2], 1)) + lean[..., None] * [1, -1]
    trained += rng.normal(0, 0.15, trained.shape)
    x = trained[:, :, None] + np.linspace(0, -0.4, scenario.checkpoints)[:, None]
    y = INTERCEPT + x @ WEIGHTS + rng.normal(0, RUN_SCATTER, (*shape[:2], 1))
    y += rng.normal(0, CHECKPOINT_SCATTER, shape)
    y[[group == scenario.gainer for group in scenario.groups]] += scenario.gain

    names = {f"{scenario.groups[g]}/{run}/{i}": (g, run) for g, run, i in np.ndindex(shape)}
    scored = {
        testset: Scored(tuple(names), scenario.images, 10, answers(truth, scenario.images, rng))
        for testset, truth in zip(TESTSETS, (x[..., 0], x[..., 1], y), strict=True)
    }
    groups = {name: scenario.groups[g] for name, (g, _) in names.items()}
    lineages = {
        name: Lineage(f"{g}/{run}") for name, (g, run) in names.items() if scenario.families
    }
    baseline = [group for group in scenario.groups if group != "method"]
    spec, remarks = StudySpec(id=TESTSETS[:2], ood=TESTSETS[2:], baseline=baseline), Remarks()
    sources = load_sources(spec, groups, remarks, lineages=lineages)
    comparison = build_comparison(sources, "shift", scored, remarks)
    fitted = comparison.scaled[comparison.in_baseline]
    fits = [
        least_squares(ids, sources.scale, fitted[:, comparison.columns_of(ids)], fitted[:, -1])
        for ids in spec.id_choices()
    ]
    pairs, bootstrap = pairs_of(comparison, spec, remarks), Bootstrap(comparison, resamples, seed)
    return contrasts_of(comparison, fits, pairs, bootstrap, spec.margin)


def answers(logits, images, rng):
    """Packed hits of models whose true accuracies have the shape (groups, runs, checkpoints)."""
    difficulty = sum(
        share**0.5
        * rng.standard_normal((*logits.shape[:depth], *[1] * (3 - depth), images), np.float32)
        for depth, share in enumerate(DIFFICULTY_SHARES.values())
    )
    hits = difficulty < special.ndtri(special.expit(logits))[..., None]
    return np.packbits(hits.reshape(-1, images), axis=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=1000)
    parser.add_argument("--resamples", type=int, default=200)
    parser.add_argument("--only", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    args = parser.parse_args()
    for name in args.only:
        found = simulate(SCENARIOS[name], args.studies, args.resamples)
        print(f"{name}: " + ", ".join(f"{k} {v:.1f}%" for k, v in found.items()), flush=True)


if __name__ == "__main__":
    main()
