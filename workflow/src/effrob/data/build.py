"""Indexing: list a source, choose its images, and read each once to fingerprint it."""

from functools import partial

from effrob.data.bit_depth import bit_depth_notes, has_16_bits
from effrob.data.decode import content_digest, cost_ms, open_header
from effrob.data.formats.detect import fetch
from effrob.data.formats.listing import Listing, Load, Place, Source
from effrob.data.index_memo import Built, signatures
from effrob.data.indexfile import NO_IMAGE, Index, relative
from effrob.data.numbering import class_files_beside
from effrob.data.selection import select
from effrob.data.threads import attempt_all
from effrob.spec.errors import EffrobError

_MOST_PROBLEMS = 20


def build_index(source: Source, listing: Listing) -> Built:
    nearby = [*listing.watched, *class_files_beside(source)]
    watched = signatures(str(file.absolute()) for file in nearby)
    chosen, notes = select(source, listing)
    usual_border = source.preset.border if source.preset else 0
    border = usual_border if source.spec.border is None else source.spec.border
    if border != usual_border:
        notes.append(f"A border of {border} pixels is cut from each image.")
    ids, labels, places, captions = map(list, zip(*chosen, strict=True))
    digests, decode_ms, sides = [NO_IMAGE] * len(ids), 0.0, set[int]()
    if source.spec.images:
        digests, decode_ms, deep, sides = _inspect(places, border, f"Indexing {source.path.name}")
        notes += bit_depth_notes([places[row] for row in sorted(deep)])
    if not (source.is_training and any(captions)):
        captions = []
    index = Index(ids, labels, digests, relative(places, source.path), border, captions)
    return Built(index, notes, watched, decode_ms, min(sides) if len(sides) == 1 else 0)


def _inspect(
    places: list[Place], border: int, title: str
) -> tuple[list[bytes], float, set[int], set[int]]:
    """Each image's digest, the mean cost of decoding one, the 16-bit rows, and all side lengths."""
    deep, sides = set(), set[int]()

    def inspect(row: int, load: Load) -> tuple[bytes, float]:
        payload = load()
        if has_16_bits(header := open_header(payload, places[row], border)):
            deep.add(row)
        sides.update(side - 2 * border for side in header.size)
        return content_digest(payload), cost_ms(header, payload)

    digests, total_ms = [b""] * len(places), 0.0
    problems: list[str] = []
    tasks = ((row, partial(inspect, row, load)) for row, load in fetch(places))
    for row, outcome in attempt_all(tasks, len(places), title):
        if not isinstance(outcome, EffrobError):
            digests[row] = outcome[0]
            total_ms += outcome[1]
        elif len(problems) < _MOST_PROBLEMS:
            problems.append(str(outcome))
        else:
            problems.append("More images have problems.")
            break
    if problems:
        raise EffrobError("\n".join(problems))
    return digests, round(total_ms / len(places), 3), deep, sides
