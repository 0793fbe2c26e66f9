"""Indexing: list a source, choose its images, and read each once to fingerprint it."""

from functools import partial
from pathlib import Path

from effrob.data.decode import content_digest, open_header
from effrob.data.formats.content import fetch
from effrob.data.formats.listing import Listing, Load, Place, Source
from effrob.data.indexfile import Index, write_index
from effrob.data.labelling import Labelling
from effrob.data.selection import select
from effrob.data.threads import attempt_all
from effrob.spec.errors import EffrobError
from effrob.spec.files import digest

_MOST_PROBLEMS = 20


def build_index(
    source: Source, listing: Listing, labelling: Labelling, folder: Path
) -> tuple[Path, str, list[int], list[str]]:
    """The index file, the test set's digest, its images per class, and its notes."""
    chosen, notes = select(source, listing, labelling)
    usual_border = source.preset.border if source.preset else 0
    border = usual_border if source.spec.border is None else source.spec.border
    if border != usual_border:
        notes.append(f"A border of {border} pixels is cut from each image.")
    ids = [image.id for image in chosen]
    labels = [image.label for image in chosen]
    places = [image.place for image in chosen]
    digests = _digests(places, border, f"Indexing {source.path.name}")
    path = write_index(Index(ids, labels, digests, places, border), source.path, folder)
    classes = [(c.name, sorted(c.members)) for c in labelling.classes]
    content = digest([ids, labels, [value.hex() for value in digests], classes, border])
    counts = [0] * len(classes)
    for label in labels:
        counts[label] += 1
    return path, content, counts, notes


def _digests(places: list[Place], border: int, title: str) -> list[bytes]:
    def inspect(row: int, load: Load) -> bytes:
        payload = load()
        open_header(payload, places[row], border)
        return content_digest(payload)

    digests = [b""] * len(places)
    problems: list[str] = []
    tasks = ((row, partial(inspect, row, load)) for row, load in fetch(places))
    for row, outcome in attempt_all(tasks, len(places), title):
        if isinstance(outcome, bytes):
            digests[row] = outcome
        elif len(problems) < _MOST_PROBLEMS:
            problems.append(str(outcome))
        else:
            problems.append("More images have problems.")
            break
    if problems:
        raise EffrobError("\n".join(problems))
    return digests
