"""How often rho's 95% interval holds the true rho, where the OOD set shows the ID set's photos.

    python benchmarks/shared_photos.py [--studies 1000]

40 fitted models and 4 held-out ones see 400 photos, and a suite of three mildly corrupted copies of
them. A model's luck on a photo carries over to its copies.
"""

import argparse

import numpy as np
from scipy import special

from effrob.analysis.comparison import build_comparison
from effrob.analysis.intervals import Bootstrap
from effrob.analysis.readings import Remarks
from effrob.analysis.scored import Photos, Scored, pooled
from effrob.analysis.sources import load_sources
from effrob.spec.studies import StudySpec

FITTED, HELD_OUT, PHOTOS, COPIES = 40, 4, 400, 3
MODELS = tuple(f"m{i:02}" for i in range(FITTED + HELD_OUT))
SPEC = StudySpec(id=["clean"], ood=["corrupted"], baseline=["fitted"])


def study(seed, together=True):
    """Whether each model's interval holds its true rho, and the intervals' mean width."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-0.5, 2, len(MODELS))
    line = 0.95 * x - 0.2
    y = line + rng.normal(0, 0.04, len(MODELS))
    difficulty = 0.6**0.5 * rng.normal(size=PHOTOS) + 0.4**0.5 * rng.normal(size=(len(x), PHOTOS))

    def scored(name, logits, kept):
        own = kept**0.5 * difficulty + (1 - kept) ** 0.5 * rng.normal(size=difficulty.shape)
        hits = np.packbits(own < special.ndtri(special.expit(logits))[:, None], axis=1)
        photos = Photos("clean" if together else name, PHOTOS, np.arange(PHOTOS))
        return Scored(MODELS, PHOTOS, 10, hits, photos=photos)

    sets = {
        "clean": scored("clean", x, 1),
        "corrupted": pooled([scored("corrupted", y, 0.95) for _ in range(COPIES)], ""),
    }
    groups = dict(zip(MODELS, ["fitted"] * FITTED + ["new"] * HELD_OUT, strict=True))
    sources = load_sources(SPEC, groups, Remarks())
    comparison = build_comparison(sources, "corrupted", sets, Remarks())
    low, high = Bootstrap(comparison, 200, seed).rho_interval([0])
    true = 100 * (special.expit(y) - special.expit(line))
    return (low <= true) & (true <= high), (high - low).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=1000)
    studies = parser.parse_args().studies
    for together, count in ((True, studies), (False, studies // 10)):
        covered, widths = zip(*(study(seed, together) for seed in range(count)), strict=True)
        print(
            f"resampled {'together' if together else 'apart'}: {np.mean(covered):.1%} covered, "
            f"{np.mean(covered, axis=0)[FITTED:].mean():.1%} of the held-out models, "
            f"{np.mean(widths):.1f} points wide"
        )


if __name__ == "__main__":
    main()
