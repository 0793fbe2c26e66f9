"""CIFAR-10's batches, binary or pickled. No code that a pickle names is ever run."""

import io
import pickle
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from effrob.data.formats.archives import list_tar, list_zip, read_member
from effrob.data.formats.arrays import fetch_row
from effrob.data.formats.listing import Entry, Format, Listing, Load, Place, Source
from effrob.spec.errors import EffrobError, some

_BATCH = re.compile(r"(.*/)?(test_batch|data_batch_[0-9])(\.bin)?")
_PIXELS = 3 * 32 * 32


def list_batches(source: Source, members: Mapping[str, Place]) -> Listing | None:
    """The test batch, or the training batches, if the files are CIFAR's."""
    names = sorted(name for name in members if "_batch" in name and _BATCH.fullmatch(name))
    if not names:
        return None
    source.refuse("labels", "label_column")
    usual = source.preset.splits[0] if source.preset else "train" if source.is_training else "test"
    split = source.pending_split or usual
    kind = {"train": "data_batch", "test": "test_batch"}.get(split, "/")
    chosen = [name for name in names if name.rpartition("/")[2].startswith(kind)]
    if not chosen and source.pending_split:
        raise EffrobError(
            f"{source.root} has no split '{split}', only {some(names)}. "
            "CIFAR's splits are train and test: choose one with `split:`."
        )
    # The Python and the binary version may lie side by side, and one of them is enough.
    first = (chosen or names)[0]
    twins = [name for name in chosen or names if _version(name) == _version(first)]
    return _listing([members[name] for name in twins])


def _version(name: str) -> tuple[str, bool]:
    return name.rpartition("/")[0], name.endswith(".bin")


def _read(source: Source) -> Listing | None:
    if not (source.root.is_file() and _BATCH.fullmatch(source.root.name)):
        return None
    source.refuse("split", "labels", "label_column")
    return _listing([Place("file", str(source.root))])


def _listing(batches: Sequence[Place]) -> Listing:
    rows = [
        (label, Place("cifar", batch.file, batch.member, row))
        for batch in batches
        for row, label in enumerate(_batch(batch)[1])
    ]
    entries = [Entry(f"{number:08}", *row) for number, row in enumerate(rows)]
    return Listing(entries, origin=Path(batches[0].member or batches[0].file).name)


def _fetch(path: Path, places: Sequence[Place]) -> Iterator[Load]:
    members = {"": Place("file", str(path))}
    if places[0].member:
        members = (list_zip(path) if path.suffix.lower() == ".zip" else list_tar(path)).members
    names = {place.member for place in places}
    batches = {name: _batch(members.get(name, Place("file", str(path))))[0] for name in names}
    return (fetch_row(batches[place.member], place) for place in places)


class _Inert:
    """Stands in for NumPy's arrays and dtypes, and only keeps what the pickle hands it."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def array(self) -> NDArray[Any]:
        if hasattr(self, "state"):
            _, shape, dtype, fortran, content = self.state
        else:  # pickle protocol 5
            content, dtype, shape, order = self.arguments
            fortran = order == "F"
        kind = np.dtype(dtype.arguments[0])
        if kind.kind not in "iu":
            raise ValueError(f"it holds an array of {kind}")
        return np.frombuffer(content, kind).reshape(shape, order="F" if fortran else "C")


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.startswith("numpy") and name in (
            "_reconstruct",
            "_frombuffer",
            "ndarray",
            "dtype",
        ):
            return _Inert
        if (module, name) == ("_codecs", "encode"):  # bytes, as Python 3 writes them in protocol 2
            return lambda text, _: text.encode("latin1")
        raise pickle.UnpicklingError(f"it asks to run {module}.{name}")


def _batch(place: Place) -> tuple[NDArray[np.uint8], list[int]]:
    content = read_member(place)
    try:
        if (place.member or place.file).endswith(".bin"):
            records = np.frombuffer(content, np.uint8).reshape(-1, 1 + _PIXELS)
            rows, labels = records[:, 1:], records[:, 0]
        else:
            rows, labels = _unpickled(content)
        if rows.dtype != np.uint8 or rows.shape != (len(labels), _PIXELS):
            raise ValueError(f"it holds {rows.dtype} of shape {rows.shape}")
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise EffrobError(
            f"{place} is not a whole CIFAR-10 batch ({error}). Download it again."
        ) from None
    return rows.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), labels.tolist()


def _unpickled(content: bytes) -> tuple[NDArray[Any], NDArray[Any]]:
    loaded = _Unpickler(io.BytesIO(content), encoding="bytes").load()
    batch = {key.decode() if isinstance(key, bytes) else key: loaded[key] for key in loaded}
    labels = batch["labels"]
    labels = labels.array() if isinstance(labels, _Inert) else np.array([int(n) for n in labels])
    return batch["data"].array(), labels


FORMAT = Format("CIFAR's batches", _read, {"cifar": _fetch})
