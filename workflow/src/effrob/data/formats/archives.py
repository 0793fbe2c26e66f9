"""Files, loose or in tar and zip archives, read in place."""

import bz2
import gzip
import io
import lzma
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from effrob.data.formats.listing import Fetch, Load, Place, check_size
from effrob.data.formats.walk import is_hidden, is_image
from effrob.spec.errors import EffrobError

_DECOMPRESSORS: dict[bytes, Callable[[Path], io.BufferedIOBase]] = {
    b"\x1f\x8b\x08": gzip.GzipFile,
    b"BZh": bz2.BZ2File,
    b"\xfd7z": lzma.LZMAFile,
}
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, EOFError, OSError, zlib.error, lzma.LZMAError)
_MAX_LABEL_BYTES = 1024


@dataclass
class Archive:
    path: Path
    members: dict[str, Place] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    """The text of each `.cls` member, taken on the way because a compressed tar cannot seek."""

    def add(self, place: Place) -> None:
        if place.member in self.members:
            raise EffrobError(f"{self.path} holds {place.member} twice. Write the archive afresh.")
        self.members[place.member] = place


def walk_tar(path: Path) -> Iterator[tuple[tarfile.TarInfo, io.BufferedIOBase]]:
    """Each member, with the file at its first byte. A cut or damaged archive is refused."""
    with _reading(path), _open_tar(path) as file, tarfile.open(fileobj=file, mode="r:") as tar:
        for member in tar:
            yield member, file
        # tarfile stops in silence at a cut or a damaged header, so look for the closing zeros.
        if file.tell() != tar.offset + tarfile.BLOCKSIZE:
            raise EOFError("it ends before its last member")
        while block := file.read(2**20):
            if block.strip(b"\0"):
                raise EOFError("data follows its last readable member")


def list_tar(path: Path) -> Archive:
    archive = Archive(path)
    for member, file in walk_tar(path):
        name = _tidy(member.name)
        if member.isdir() or is_hidden(name):
            continue
        if member.islnk() and (target := archive.members.get(_tidy(member.linkname))):
            archive.add(target._replace(member=name))
            if target.member in archive.labels:
                archive.labels[name] = archive.labels[target.member]
            continue
        if not member.isreg() or member.issparse():
            raise EffrobError(
                f"{name} in {path} is a link or a special file. "
                "Write the archive with `tar --dereference`, or unpack it."
            )
        place = Place("tar", str(path), name, member.offset_data, member.size)
        check_size(place, member.size)
        archive.add(place)
        if name.lower().endswith(".cls"):
            with _reading(path):
                text = file.read(min(member.size, _MAX_LABEL_BYTES))
            archive.labels[name] = text.decode(errors="replace").strip()
    return archive


def list_zip(path: Path) -> Archive:
    archive = Archive(path)
    with _reading(path), zipfile.ZipFile(path) as opened:
        for position, info in enumerate(opened.infolist()):
            name = _tidy(info.filename)
            if info.is_dir() or is_hidden(name):
                continue
            if info.flag_bits & 1:
                raise EffrobError(
                    f"{path} has a password. Unzip it, and give the folder as `path`."
                )
            place = Place("zip", str(path), name, position, info.file_size)
            if is_image(name):
                check_size(place, info.file_size)
            archive.add(place)
    return archive


def read_member(place: Place) -> bytes:
    """The content of one file, loose or in an archive."""
    (load,) = FETCHERS[place.kind](Path(place.file), [place])
    return bytes(load())


def is_compressed(path: Path) -> bool:
    with _reading(path):
        return _decompressor(path) is not None


def _fetch_file(path: Path, places: Sequence[Place]) -> Iterator[Load]:
    return (partial(_read_file, path) for _ in places)


def _read_file(path: Path) -> bytes:
    try:
        with path.open("rb", buffering=0) as file:
            check_size(path, os.fstat(file.fileno()).st_size)
            return file.readall()
    except OSError as error:
        raise EffrobError(f"Cannot read {path}: {error.strerror}.") from None


def fetch_tar(path: Path, places: Sequence[Place]) -> Iterator[Load]:
    with _reading(path):
        if _decompressor(path) is None:
            yield from (partial(_read_slice, place) for place in places)
            return
        with _open_tar(path) as file:
            offset, content = -1, b""
            for place in places:
                if place.offset != offset:  # hard links share an offset
                    offset = file.seek(place.offset)
                    content = file.read(place.size)
                yield partial(bytes, content)


def _fetch_zip(path: Path, places: Sequence[Place]) -> Iterator[Load]:
    # Callers may load after this generator ends, so the last of them to go closes the archive.
    with _reading(path):
        opened = zipfile.ZipFile(path)
    infos = {_tidy(info.filename): info for info in opened.infolist()}

    def load(place: Place) -> bytes:
        if (info := infos.get(place.member)) is None:
            raise EffrobError(f"{place} has gone. Restore it, or run again to index what is left.")
        check_size(place, info.file_size)
        try:
            with _reading(place), opened.open(info) as file:
                return file.read(info.file_size + 1)
        except (NotImplementedError, RuntimeError) as error:
            raise EffrobError(f"Cannot read {place}: {error}. Unzip the archive.") from None

    return (partial(load, place) for place in places)


def _read_slice(place: Place) -> bytes:
    with _reading(place), Path(place.file).open("rb") as file:
        file.seek(place.offset)
        return file.read(place.size)


def _decompressor(path: Path) -> Callable[[Path], io.BufferedIOBase] | None:
    """The decompressor, chosen by content: ImageNet-V2 has been a plain tar named .tar.gz."""
    with path.open("rb") as file:
        head = file.read(262)
    return None if head[257:] == b"ustar" else _DECOMPRESSORS.get(head[:3])


def _open_tar(path: Path) -> io.BufferedIOBase:
    decompressor = _decompressor(path)
    return decompressor(path) if decompressor else path.open("rb")


def _tidy(name: str) -> str:
    return "/".join(part for part in name.replace("\\", "/").split("/") if part not in ("", "."))


@contextmanager
def _reading(what: object) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, PermissionError) as error:
        raise EffrobError(f"Cannot read {what}: {error.strerror}.") from None
    except _DAMAGE as error:
        raise EffrobError(
            f"{what} is cut short or damaged ({error}). Download or copy it again."
        ) from None


FETCHERS: dict[str, Fetch] = {"file": _fetch_file, "tar": fetch_tar, "zip": _fetch_zip}
