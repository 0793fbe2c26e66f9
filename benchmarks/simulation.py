"""Coverage of rho's interval, false verdicts, and power, in seeded studies whose truth is known.

    python benchmarks/simulation.py [--studies 1000] [--resamples 1000]

A study has two ID sets and one OOD set. Half its baseline models do better on each ID set, and
four more are held out. All models find the same images hard.
"""

import argparse

import numpy as np
from scipy import special

from effrob.analysis import verdicts
from effrob.analysis.baseline import least_squares
from effrob.analysis.comparison import build_comparison
from effrob.analysis.intervals import Bootstrap
from effrob.analysis.readings import Remarks
from effrob.analysis.scored import Scored
from effrob.analysis.sources import load_sources
from effrob.spec.studies import StudySpec

SPEC = StudySpec(id=["a", "b"], ood=["shift"], baseline=["fitted"])
INTERCEPT, WEIGHTS = -0.8, np.array([0.5, 0.4])
SCATTER = 0.06
"""Of true OOD accuracy around the plane, in logits: about 1.4 points."""
IMAGES = 2000
SHARED_DIFFICULTY = 0.6
HELD_OUT = 4
GAINS = (3, 5, 8, 12)


def simulate(n_fitted, studies, resamples):
    """Percentages: `coverage` for all and held-out models, `false` verdicts, `power` by gain."""
    covered, false_verdict, excludes_zero, found = [], [], [], []
    for seed in range(studies):
        rng = np.random.default_rng([n_fitted, seed])
        count = n_fitted + HELD_OUT
        lean = np.resize([0.5, -0.5], count)[:, None] * [1, -1]
        x = rng.uniform(-0.5, 1.5, (count, 1)) + lean + rng.normal(0, 0.15, (count, 2))
        plane = INTERCEPT + x @ WEIGHTS
        truth = special.expit(np.column_stack([x, plane + rng.normal(0, SCATTER, count)]))
        true_rho = 100 * (truth[:, -1] - special.expit(plane))
        difficulty = np.sqrt(SHARED_DIFFICULTY) * rng.standard_normal((3, 1, IMAGES))
        difficulty = difficulty + np.sqrt(1 - SHARED_DIFFICULTY) * rng.standard_normal(
            (3, count, IMAGES), dtype=np.float32
        )

        comparison = observe(truth, difficulty, n_fitted)
        low, high = Bootstrap(comparison, resamples, seed).rho_interval([0, 1])
        covered.append((low <= true_rho) & (true_rho <= high))
        excludes_zero.append(((low > 0) | (high < 0)).any())
        false_verdict.append((judge(comparison, comparison.scaled[:, -1]) != "none").any())
        found.append([])
        for gain in GAINS:
            y = comparison.scaled[:, -1].copy()
            threshold = special.ndtri(truth[-1, -1] + gain / 100)
            y[-1] = special.logit(np.mean(difficulty[-1, -1] < threshold))
            found[-1].append(judge(comparison, y)[-1] == "gain")
    return {
        "coverage": 100 * np.mean(covered),
        "held_out_coverage": 100 * np.mean(np.array(covered)[:, n_fitted:]),
        "false": 100 * np.mean(false_verdict),
        "excludes_zero": 100 * np.mean(excludes_zero),
        "power": dict(zip(GAINS, 100 * np.mean(found, axis=0), strict=True)),
    }


def observe(truth, difficulty, n_fitted):
    models = tuple(f"m{i:04}" for i in range(len(truth)))
    hits = np.packbits(difficulty < special.ndtri(truth.T)[..., None], axis=-1)
    scored = {
        name: Scored(models, IMAGES, 10, hits[i]) for i, name in enumerate([*SPEC.id, *SPEC.ood])
    }
    groups = {model: "fitted" if i < n_fitted else "held" for i, model in enumerate(models)}
    return build_comparison(load_sources(SPEC, groups, Remarks()), "shift", scored, Remarks())


def judge(comparison, y):
    x, fitted = comparison.scaled[:, :-1], comparison.in_baseline
    fit = least_squares(SPEC.id, comparison.scale, x[fitted], y[fitted])
    return verdicts.of_models(fit, x, y, fitted, comparison.models)[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=1000)
    parser.add_argument("--resamples", type=int, default=1000)
    parser.add_argument("--fitted", type=int, nargs="+", default=[6, 12, 40, 100])
    args = parser.parse_args()
    for n_fitted in args.fitted:
        found = simulate(n_fitted, args.studies, args.resamples)
        power = ", ".join(f"+{gain}: {share:.0f}%" for gain, share in found["power"].items())
        print(
            f"{n_fitted} baseline models: coverage {found['coverage']:.1f}% "
            f"(held out {found['held_out_coverage']:.1f}%); any false verdict "
            f"{found['false']:.1f}%; any interval without zero {found['excludes_zero']:.1f}%; "
            f"power {power}",
            flush=True,
        )


if __name__ == "__main__":
    main()
