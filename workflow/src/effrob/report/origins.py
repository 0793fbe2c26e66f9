"""Where the numbers came from, condensed: what many models share is said once."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import pandas as pd

from effrob.analysis.results import StudyResult
from effrob.report.grid import Cell, Grid
from effrob.report.table import Column, Table
from effrob.report.views import Comparison
from effrob.report.wording import counted, listed
from effrob.spec.provenance import PairProvenance, StudyProvenance

CLASSES = {"common": "the comparison's", "other": "not the comparison's", "unknown": "not stated"}


@dataclass(frozen=True)
class Prompts:
    templates: tuple[str, ...]
    models: list[str]
    testsets: list[str]


def warnings(result: StudyResult, provenance: StudyProvenance) -> list[str]:
    """The study's warnings, after the test sets' own notes that they do not repeat."""
    notes = [
        f"{name}: {note}"
        for name, testset in provenance.testsets.items()
        for note in testset.notes
        if not any(note in said and name in said for said in (*result.warnings, *result.notes))
    ]
    return [*notes, *result.warnings]


def counts_table(views: list[Comparison]) -> Table:
    def spread(values: "pd.Series[float]") -> str:
        known = sorted(values.dropna().unique())
        ends = dict.fromkeys(f"{value:,.0f}" for value in (*known[:1], *known[-1:]))
        return " to ".join(ends) or "unknown"

    blocks = [
        [
            [
                *(view.ood, name, str(source), CLASSES[str(classes)], f"{len(rows):,}"),
                *(spread(rows["n_classes"]), spread(rows["n"])),
            ]
            for name, accuracy in view.accuracy.items()
            for (source, classes), rows in accuracy.groupby(["source", "classes"])
        ]
        for view in views
    ]
    words = [Column(title, "text") for title in ("OOD set", "Test set", "Source", "Which classes")]
    counts = [Column(title, band="Count") for title in ("Models", "Classes", "Images")]
    return Table(
        "counts", "The test sets and classes behind each comparison.", words + counts, blocks
    )


def weights_grid(provenance: StudyProvenance) -> Grid | None:
    """A row per model, or several where its test sets were run differently."""
    rows: list[list[Cell]] = []
    for model, pairs in provenance.pairs.items():
        runs: dict[tuple[Cell, ...], list[str]] = {}
        for testset, pair in pairs.items():
            weights, precision = pair.weights, pair.precision or "not known"
            revision = f"revision {weights.revision}" if weights.revision else ""
            cells: tuple[Cell, ...] = (
                (weights.source, weights.source, f"SHA-256 {weights.digest} {revision}".strip()),
                (pair.preprocessing.describe() if pair.preprocessing else "not known",),
                (precision, precision, pair.device),
            )
            runs.setdefault(cells, []).append(testset)
        for cells, testsets in runs.items():
            rows.append([(model, model, ", ".join(testsets) if len(runs) > 1 else ""), *cells])
    names = [Column(title, "name") for title in ("Model", "Weights", "Preprocessing")]
    return Grid([*names, Column("Precision", "text")], rows) if rows else None


def prompt_sets(provenance: StudyProvenance) -> list[Prompts]:
    users: dict[tuple[str, ...], tuple[dict[str, None], dict[str, None]]] = {}
    for model, pairs in provenance.pairs.items():
        for testset, pair in pairs.items():
            if pair.prompts:
                models, testsets = users.setdefault(pair.prompts, ({}, {}))
                models[model] = testsets[testset] = None
    return [Prompts(prompts, list(who), list(where)) for prompts, (who, where) in users.items()]


def settings(provenance: StudyProvenance) -> dict[str, str]:
    """Precision, devices and versions, with a count of pairs where they differ."""
    pairs = [pair for by_testset in provenance.pairs.values() for pair in by_testset.values()]

    def tally(values: Callable[[PairProvenance], Iterable[str]]) -> str:
        counts = Counter(value for pair in pairs for value in values(pair))
        return ", ".join(
            value if count == len(pairs) else f"{value} ({counted(count, 'pair')})"
            for value, count in sorted(counts.items())
        )

    lacking = [
        f"{model} on {testset} ({len(pair.missing_classes)})"
        for model, by_testset in provenance.pairs.items()
        for testset, pair in by_testset.items()
        if pair.missing_classes
    ]
    found = {
        "Precision": tally(lambda pair: [pair.precision or "not known"]),
        "Devices": tally(lambda pair: [pair.device]),
        "Versions": tally(lambda pair: map(" ".join, pair.libraries.items())),
        "Classes without an output": listed(lacking, most=20),
    }
    return {heading: text for heading, text in found.items() if text}


def class_names(keys: tuple[str, ...], provenance: StudyProvenance) -> list[str]:
    """Classes with the words for them, where a key such as a wnid says little."""
    words = {
        image_class.name: image_class.prompt_names[0]
        for testset in provenance.testsets.values()
        for image_class in testset.classes
        if image_class.prompt_names and image_class.prompt_names[0] != image_class.name
    }
    return [f"{key} ({words[key]})" if key in words else key for key in keys]
