"""Opening a file of predictions, whatever its format."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from effrob.predictions.batches import Content
from effrob.predictions.class_values import name_finder
from effrob.predictions.from_csv import open_csv
from effrob.predictions.from_npz import open_npz
from effrob.predictions.from_parquet import open_parquet
from effrob.spec.classes import ClassSpace
from effrob.spec.errors import EffrobError
from effrob.spec.tables import PARQUET, SUFFIXES, format_of


@contextmanager
def open_predictions(path: Path, classes: ClassSpace = ()) -> Iterator[Content]:
    """Reads only the header. `classes` are those that a column may be named after.

    An error inside the block gets the file's name.
    """
    if (suffix := format_of(path)) not in (".npz", *SUFFIXES):
        raise EffrobError(
            f"{path} must end in one of .npz, {', '.join(SUFFIXES)}. Convert it to one of those "
            "formats."
        )
    reader = open_npz if suffix == ".npz" else open_parquet if suffix in PARQUET else open_csv
    try:
        with reader(path, name_finder(classes)) as content:
            yield content
    except (EffrobError, OSError) as error:
        is_named = str(error).startswith(str(path))
        raise EffrobError(str(error) if is_named else f"{path}: {error}") from None
