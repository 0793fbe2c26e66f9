"""Indexing: list a source, choose its images, and read each once to fingerprint it."""

from functools import partial

from effrob.data.decode import content_digest, open_header
from effrob.data.formats.content import fetch
from effrob.data.formats.listing import Listing, Load, Place, Source
from effrob.data.index_memo import Built, signatures
from effrob.data.indexfile import NO_IMAGE, Index, relative
from effrob.data.labelling import Labelling
from effrob.data.selection import select
from effrob.data.threads import attempt_all
from effrob.spec.errors import EffrobError

_MOST_PROBLEMS = 20


def build_index(
    source: Source, listing: Listing, labelling: Labelling, *, keep_captions: bool
) -> Built:
    watched = signatures(str(file.absolute()) for file in listing.watched)
    chosen, notes = select(source, listing, labelling)
    usual_border = source.preset.border if source.preset else 0
    border = usual_border if source.spec.border is None else source.spec.border
    if border != usual_border:
        notes.append(f"A border of {border} pixels is cut from each image.")
    ids, labels, places, captions = map(list, zip(*chosen, strict=True))
    if source.spec.images:
        digests = _digests(places, border, f"Indexing {source.path.name}")
    else:
        digests = [NO_IMAGE] * len(ids)
    if not (keep_captions and any(captions)):
        captions = []
    index = Index(ids, labels, digests, relative(places, source.path), border, captions)
    return Built(index, notes, watched)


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
