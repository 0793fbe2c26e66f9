"""YFCC100M's metadata: a TSV with no header, whose user tags are URL-encoded."""

from urllib.parse import unquote_plus

from effrob.captions.lines import Block, is_utf8
from effrob.captions.rows import Reason, Rows, Tally

LAYOUTS = {25: (1, 16, 10), 23: (0, 14, 8)}
"""By the number of columns: where the photo's id, its download URL and the user's tags are."""
_PHOTO, _VIDEO = "0", "1"


def width_of(top: list[str]) -> int | None:
    """The number of columns, if the file starts as YFCC100M's does."""
    for line in top:
        cells = line.rstrip().split("\t")
        if len(cells) in LAYOUTS and cells[0].isdigit() and cells[-1] in (_PHOTO, _VIDEO):
            return len(cells)
    return None


def read(block: Block, width: int) -> Rows:
    found, tally = [], Tally()
    id_at, url_at, tags_at = LAYOUTS[width]
    for number, line in enumerate(block.lines(), block.first_line):
        if not (line := line.rstrip()):
            continue
        cells = line.split("\t")
        if len(cells) != width:
            problem = f"{len(cells)} columns, not {width}"
        elif cells[-1] == _VIDEO:
            tally.counts[Reason.VIDEO] += 1
            continue
        elif cells[-1] != _PHOTO:
            problem = "the last column is neither 0 (photo) nor 1 (video)"
        elif not (url := cells[url_at].strip()):
            problem = "no URL"
        elif not (line.isascii() or is_utf8(line)):
            problem = "not UTF-8"
        else:
            found.append((cells[id_at].strip(), url, _tags(cells[tags_at])))
            continue
        tally.add_malformed(block.path, f"line {number}", problem)
    return Rows.of(found, tally, are_tags=True)


def _tags(cell: str) -> str:
    # A comma inside a tag becomes a semicolon, so that it does not split the tag.
    return unquote_plus(cell.replace("%2C", ";").replace("%2c", ";"))
