"""Opening a file of predictions, whatever its format."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from effrob.predictions.batches import Content
from effrob.predictions.from_csv import open_csv
from effrob.predictions.from_npz import open_npz
from effrob.predictions.from_parquet import open_parquet
from effrob.spec.errors import EffrobError

READERS: dict[str, Callable[[Path], AbstractContextManager[Content]]] = {
    ".npz": open_npz,
    ".parquet": open_parquet,
    ".csv": open_csv,
    ".tsv": open_csv,
}


@contextmanager
def open_predictions(path: Path) -> Iterator[Content]:
    """Reads the header alone. A refusal inside the block gets the file's name."""
    if (reader := READERS.get(path.suffix.lower())) is None:
        raise EffrobError(f"{path} is none of {', '.join(READERS)}. Save it as one of those.")
    try:
        with reader(path) as content:
            yield content
    except (EffrobError, OSError) as error:
        is_named = str(error).startswith(str(path))
        raise EffrobError(str(error) if is_named else f"{path}: {error}") from None
