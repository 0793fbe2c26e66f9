"""The recipe: match, drop duplicates, and sample each class."""

import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from tqdm import tqdm

from effrob.captions.columns import Columns
from effrob.captions.manifest import read_manifest
from effrob.captions.names import BUILT_IN, Vocabulary, vocabulary
from effrob.captions.rows import Reason, Tally
from effrob.captions.sampling import Candidates, Lowest
from effrob.captions.scan import ByName, Labeller, scan
from effrob.captions.source_files import Source
from effrob.data.class_spaces import prompt_name
from effrob.spec.captions import MIN_PER_CLASS, PER_CLASS, CaptionsSpec
from effrob.spec.classes import ClassesSetting
from effrob.spec.errors import EffrobError
from effrob.spec.files import PARTIAL_SUFFIX


@dataclass(frozen=True)
class Recipe:
    """The settings, with their defaults filled in and their files read."""

    vocabulary: Vocabulary
    labeller: Labeller
    per_class: int
    min_per_class: int
    method: str
    """How the labels were found, in words."""
    from_manifest: bool = False

    @property
    def notes(self) -> tuple[str, ...]:
        return (
            f"The labels are automatic, so some are wrong. {self.method} "
            f"Classes with at least {self.min_per_class:,} images have a sample of up to "
            f"{self.per_class:,}.",
            "Public checkpoints may have trained on these very images, "
            "which would overstate their accuracy on this test set.",
        )


@dataclass(frozen=True)
class Labelled:
    recipe: Recipe
    rows: pa.Table
    """The sample by class and rank: the candidates' columns, and `spare`."""
    excluded_ids: pa.Array
    matches: NDArray[np.int64]
    """Distinct images per class."""
    tally: Tally
    has_images: bool

    def per_class(self, spare: bool) -> NDArray[np.intp]:
        wanted = self.rows["spare"].to_numpy() == spare
        return np.bincount(self.rows["label"].to_numpy()[wanted], minlength=len(self.matches))

    def distinct_ids(self) -> list[str]:
        """Different images can share an id, as those of two img2dataset runs do."""
        ids = self.rows["id"].to_pylist()
        uses = Counter(ids)
        return [
            row_id if uses[row_id] == 1 else f"{row_id}~{rank:016x}"
            for row_id, rank in zip(ids, self.rows["rank"].to_pylist(), strict=True)
        ]


def make_recipe(settings: CaptionsSpec, classes: ClassesSetting | None) -> Recipe:
    if settings.manifest:
        manifest = read_manifest(settings.manifest.expanduser())
        per_class = settings.per_class or manifest.per_class
        return Recipe(
            Vocabulary(manifest.classes, ((),) * len(manifest.classes)),
            manifest,
            per_class,
            settings.min_per_class or min(per_class, manifest.smallest_class),
            manifest.recipe or "They come from a manifest of matched captions or tags.",
            from_manifest=True,
        )
    words = vocabulary(classes, settings.names)
    origin = settings.names if settings.names in BUILT_IN else "own list"
    return Recipe(
        words,
        ByName(words.names, settings.tags, settings.seed),
        settings.per_class or PER_CLASS,
        settings.min_per_class or MIN_PER_CLASS,
        "An image was kept if its caption or tags name exactly one class "
        f"(names: {origin}; seed {settings.seed}).",
    )


def label_source(
    source: Source,
    recipe: Recipe,
    scratch_in: Path,
    workers: int = 1,
    spares: int = 0,
    columns: Columns | None = None,
) -> Labelled:
    tally = Tally()
    scratch_in.mkdir(parents=True, exist_ok=True)
    # Beside the output, because /tmp is small, or is memory, on many clusters.
    with tempfile.TemporaryDirectory(PARTIAL_SUFFIX, ".", scratch_in) as scratch:
        candidates = Candidates(Path(scratch), source.has_images)
        with tqdm(unit=" rows", unit_scale=True, disable=None, leave=False) as progress:
            for found in scan(source.batches(columns or Columns()), recipe.labeller, workers):
                candidates.add(found.candidates)
                tally.merge(found.tally)
                progress.update(found.candidates.num_rows + found.tally.counts.total())
        lowest = candidates.lowest(len(recipe.vocabulary.labels), recipe.per_class + spares)
        labels = lowest.keys["label"]
        order = np.lexsort((lowest.places, labels))
        order = order[lowest.matches[labels[order]] >= recipe.min_per_class]
        is_spare = lowest.places[order] >= recipe.per_class
        tally.counts.update(_outcomes(lowest, recipe, is_spare))
        if not len(order):
            raise EffrobError(_why_empty(recipe, lowest, tally, source))
        rows, excluded_ids = candidates.gather(lowest.keys[order])
    rows = rows.append_column("spare", pa.array(is_spare))
    return Labelled(recipe, rows, excluded_ids, lowest.matches, tally, source.has_images)


def _outcomes(lowest: Lowest, recipe: Recipe, is_spare: NDArray[np.bool_]) -> Counter[Reason]:
    too_small = int(lowest.matches[lowest.matches < recipe.min_per_class].sum())
    return Counter(
        {
            Reason.DUPLICATE: lowest.duplicates,
            Reason.COPIES_DISAGREE: lowest.disputed,
            Reason.CLASS_TOO_SMALL: too_small,
            Reason.NOT_SAMPLED: int(lowest.matches.sum()) - too_small - len(is_spare),
            Reason.SPARE: int(is_spare.sum()),
            Reason.KEPT: int((~is_spare).sum()),
        }
    )


def _why_empty(recipe: Recipe, lowest: Lowest, tally: Tally, source: Source) -> str:
    if most := int(lowest.matches.max()):
        largest = prompt_name(recipe.vocabulary.labels[int(lowest.matches.argmax())])
        lower = "--per-class" if recipe.from_manifest else "--min-per-class"
        cause = (
            f"No class has {recipe.min_per_class:,} images; the largest, {largest}, has {most:,}. "
            f"Lower {lower} ({lower[2:].replace('-', '_')} in a config), or give more rows."
        )
    elif recipe.from_manifest:
        cause = "No image has a label in the manifest. Check that it is the one downloaded."
    else:
        cause = "No row names exactly one class. Check the text column and the class names."
    if source.has_images and not recipe.from_manifest:
        cause += " If this is the download of a manifest, name it with --manifest (manifest)."
    counts = [f"{why} {tally.counts[why]:,}" for why in Reason if tally.counts[why]]
    lines = [cause, f"Rows: {'; '.join(counts) or 'none'}."]
    lines += [f"{file}, {position}: {problem}" for file, position, problem in tally.malformed[:5]]
    return "\n".join(lines)
