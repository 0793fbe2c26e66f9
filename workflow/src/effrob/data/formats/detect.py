"""The formats, and telling which one a source is in."""

from effrob.data.formats import arrays, cifar, containers, embedded, labels_alone, manifests
from effrob.data.formats.listing import Listing, Source
from effrob.spec.errors import EffrobError

FORMATS = (
    containers.FOLDERS,
    containers.TARS,
    embedded.PARQUET,
    embedded.ARROW,
    containers.ZIP,
    arrays.FORMAT,
    manifests.FORMAT,
    cifar.FORMAT,
)
"""The first that knows a source reads it."""


def list_images(source: Source) -> Listing:
    if not source.spec.images:
        return labels_alone.list_labels(source)
    for each in FORMATS:
        if (listing := each.read(source)) is not None:
            return listing
    problem = "holds no images" if source.root.is_dir() else "is in no known format"
    raise EffrobError(f"{source.root} {problem}. Give {'; '.join(f.title for f in FORMATS)}.")
