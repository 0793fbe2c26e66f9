"""The formats, and telling which one a source is in."""

from pkgutil import resolve_name

from effrob.data.formats.labels_alone import list_labels
from effrob.data.formats.listing import Format, Listing, Source
from effrob.spec.errors import EffrobError

_REGISTERED = (
    "containers:FOLDERS",
    "containers:TARS",
    "embedded:PARQUET",
    "embedded:ARROW",
    "containers:ZIP",
    "arrays:FORMAT",
    "manifests:FORMAT",
    "cifar:FORMAT",
)
"""Each is a module of this package and a `Format` in it. The first that knows a source reads it."""
FORMATS: list[Format] = [resolve_name(f"{__package__}.{name}") for name in _REGISTERED]


def list_images(source: Source) -> Listing:
    if not source.spec.images:
        return list_labels(source)
    for each in FORMATS:
        if (listing := each.read(source)) is not None:
            return listing
    problem = "holds no images" if source.root.is_dir() else "is in no known format"
    raise EffrobError(f"{source.root} {problem}. Give {'; '.join(f.title for f in FORMATS)}.")
