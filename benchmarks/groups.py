"""How often a group gets a false verdict, and how often its real gain is found, in seeded studies.

    python benchmarks/groups.py [--studies 1000] [--gain-studies 300] [--only NAME ...]

Each study is analysed from its per-image results, if it has those, and from a table of accuracies
with the test sets' sizes. Studies of real models need EFFROB_TEST_DATA.
"""

import argparse
import os
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

import groups_studies as studies
from effrob.analysis.baseline import least_squares
from effrob.analysis.comparison import Comparison
from effrob.analysis.contrasts import contrast_rows
from effrob.analysis.gaps import gaps_of
from effrob.analysis.intervals import generator, image_noise
from effrob.analysis.pairs import pairs_of
from effrob.analysis.readings import EVALUATED, Lineage, Reading, Remarks
from effrob.analysis.scales import SCALES
from effrob.analysis.scored import Scored
from effrob.analysis.verdicts import GAPS
from effrob.spec.studies import StudySpec

GAIN = 0.2
"""In logits: 4 to 5 points at these accuracies."""
RESAMPLES = 100


def unnamed_families(rng, gain):
    study = studies.papers_design(rng, gain)
    return replace(study, families=np.arange(len(study.families)))


SIMULATED = {
    "papers-design": lambda rng, gain: replace(studies.papers_design(rng, gain), apparent_gap=True),
    "baseline-group": partial(
        studies.papers_design, names=("a", "b", "mix"), tested="b", primary=("b", "a")
    ),
    "average": lambda rng, gain: studies.papers_design(rng, gain / 2, shifts=4),
    "three-seeds": studies.three_seeds,
    "no-mixtures": studies.no_mixtures,
    "small-id-set": studies.small_id_set,
    "narrow-baseline": partial(studies.small_id_set, spread=0.06),
    "curved": studies.curved,
    "unnamed-families": unnamed_families,
}
REAL = {
    "recht-accurate": studies.recht_accurate,
    "recht-families": studies.recht_families,
    "timm-models": studies.timm_models,
    "timm-top": partial(studies.timm_models, top=0.1),
    "timm-families": studies.timm_families,
}


def simulate(kind, gain, count):
    """By `images` or `table`, the percentage of studies with each outcome."""
    found = []
    for seed in range(count):
        study = kind(np.random.default_rng(seed), gain)
        for form in ("images", "table")[study.sets["A"].hits is None :]:
            found.append({"form": form} | outcomes(study, contrasts(study, form, gain), gain))
    return 100 * pd.DataFrame(found).groupby("form").mean()


def outcomes(study, rows, gain):
    """With several OOD sets, the verdict is the average's."""
    final = [row for row in rows if row["id"] == rows[-1]["id"] and row["ood"] == rows[-1]["ood"]]
    tested = next(row for row in final if row["group"] == study.tested)
    if not gain:
        found = {"false verdict": tested["verdict"] in GAPS}
        if len(final) > 1:
            found["for any pair"] = any(row["verdict"] in GAPS for row in final)
        if apparent := [row for row in rows if row["group"] == "b" and row["id"] in ("A", "B")]:
            found["apparent gap found"] = any(row["verdict"] in GAPS for row in apparent)
        return found
    found = {"gain found": tested["verdict"] == "gain"}
    if tested["ood"] != "shift":
        key = ("shift", tested["id"], study.tested)
        (single,) = (row for row in rows if (row["ood"], row["id"], row["group"]) == key)
        found["on one shift"] = single["verdict"] == "gain"
    return found


def contrasts(study, form, gain):
    """`contrasts.csv` as `analyse_study` makes it, without the work on single models."""
    spec = StudySpec(
        id=[name for name in study.sets if name not in studies.SHIFTS],
        ood=[name for name in study.sets if name in studies.SHIFTS],
        baseline=[str(group) for group in dict.fromkeys(study.groups) if group != "method"],
        **study.settings,
    )
    numbers = {str(family): i for i, family in enumerate(dict.fromkeys(study.families))}
    gaps = {}
    for ood in spec.ood:
        comparison = compared(study, (*spec.id, ood), spec.baseline, form)
        resampled = np.zeros((RESAMPLES, *comparison.top1.shape))
        for column, (name, scored) in enumerate(comparison.scored.items()):
            resampled[..., column] = scored.resample(RESAMPLES, generator(0, name))
        noise = image_noise(comparison, resampled, spec.seed)
        pairs, fitted = pairs_of(comparison, spec, Remarks()), comparison.in_baseline
        gaps[ood] = {}
        with_lines = study.apparent_gap and not gain
        for ids in spec.id_choices()[0 if with_lines else -1 :]:
            x, y = comparison.scaled[:, comparison.columns_of(ids)], comparison.scaled[:, -1]
            fit = least_squares(ids, comparison.scale, x[fitted], y[fitted])
            gaps[ood][fit.name] = gaps_of(comparison, fit, pairs, noise, numbers)
    return contrast_rows(gaps, spec)


def compared(study, testsets, baseline, form):
    models = tuple(map(str, range(len(study.groups))))
    sets = {name: study.sets[name] for name in testsets}
    source, scored = "table", {}
    if form == "images":
        source = EVALUATED
        for name, one in sets.items():
            scored[name] = Scored(models, one.n, 10, np.packbits(one.hits, axis=1))
    columns = ([Reading(top1, source, one.n) for top1 in one.percent] for one in sets.values())
    return Comparison(
        testsets=testsets,
        scale=SCALES["logit"],
        models=models,
        groups=study.groups,
        lineages=tuple(Lineage(str(family)) for family in study.families),
        in_baseline=np.isin(study.groups, baseline),
        readings=tuple(zip(*columns, strict=True)),
        scored=scored,
        classes=(),
        restricted=(),
    )


def main():
    kinds = SIMULATED | (REAL if "EFFROB_TEST_DATA" in os.environ else {})
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=1000, help="with no gain")
    parser.add_argument("--gain-studies", type=int, default=200)
    parser.add_argument("--only", nargs="+", choices=kinds, default=list(kinds))
    args = parser.parse_args()
    for name in args.only:
        found = simulate(kinds[name], 0, args.studies)
        found = found.join(simulate(kinds[name], GAIN, args.gain_studies))
        for form, row in found.iterrows():
            rates = ", ".join(f"{outcome} {rate:.1f}%" for outcome, rate in row.items())
            print(f"{name}, {form}: {rates}", flush=True)


if __name__ == "__main__":
    main()
