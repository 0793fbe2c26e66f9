"""img2dataset's output: samples of `<key>.jpg`, `.txt` and `.json`, in tars or in folders."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from PIL import Image

from effrob.captions.columns import ID_TITLES
from effrob.captions.lines import is_utf8
from effrob.captions.rows import Location, Reason, Rows, Tally
from effrob.data.decode import open_header
from effrob.data.formats.archives import is_compressed, walk_tar
from effrob.spec.errors import EffrobError

IMAGE_KINDS = ("jpg", "jpeg", "png", "webp")
VIDEO_KINDS = ("mp4", "webm", "mov", "avi", "mkv")
SAMPLE_KINDS = (*IMAGE_KINDS, *VIDEO_KINDS, "txt", "json")
MAX_MEMBER_BYTES = 256 << 20


class _BadSampleError(Exception):
    pass


def read_bytes(at: Location) -> bytes:
    with Path(at.file).open("rb") as file:
        file.seek(at.offset)
        return file.read(at.size)


def decoded_small(data: bytes, side: int) -> Image.Image | None:
    """The image, at the cheapest scale that is `side` pixels or more. None if it is unusable."""
    try:
        image = open_header(data, "the image", border=0)
        image.draft(None, (side, side))
        image.load()
    except Exception:  # decoders raise many kinds of error
        return None
    return image


def read_tar(path: Path) -> Rows:
    return _samples(path, _members(path))


def read_folder(folder: Path, files: list[Path]) -> Rows:
    return _samples(folder, ((f.name, Location(str(f), 0, f.stat().st_size)) for f in files))


def _members(path: Path) -> Iterator[tuple[str, Location]]:
    if is_compressed(path):
        raise EffrobError(f"{path} is not a plain tar, as img2dataset's are. Decompress it.")
    for member, _ in walk_tar(path):
        if member.isfile():
            yield member.name, Location(str(path), member.offset_data, member.size)


def _samples(source: Path, members: Iterable[tuple[str, Location]]) -> Rows:
    samples: dict[str, dict[str, Location]] = defaultdict(dict)
    for name, at in members:
        key, _, kind = name.rpartition(".")
        if kind.lower() not in SAMPLE_KINDS or PurePosixPath(name).name.startswith("."):
            continue
        if kind.lower() in samples[key]:
            raise EffrobError(f"{source} holds {name} twice. Give each sample its own key.")
        samples[key][kind.lower()] = at
    found, images, tally = [], [], Tally()
    for key, parts in samples.items():
        if any(kind in parts for kind in VIDEO_KINDS):
            tally.counts[Reason.VIDEO] += 1
            continue
        try:
            found.append(_id_url_text(key, parts))
        except _BadSampleError as problem:
            tally.add_malformed(source, f"sample {key!r}", str(problem))
        else:
            images.append(next(parts[kind] for kind in IMAGE_KINDS if kind in parts))
    return Rows.of(found, tally, images=images)


def _metadata(content: bytes) -> Any:
    """LAION-400M's ids are doubles, and NaN where missing. They must read as in its tables."""
    return json.loads(
        content,
        parse_float=lambda text: int(float(text)) if float(text).is_integer() else text,
        parse_constant=lambda _: None,
    )


def _id_url_text(key: str, parts: dict[str, Location]) -> tuple[str, str, str]:
    if not any(kind in parts for kind in IMAGE_KINDS):
        raise _BadSampleError("no image")
    if max(at.size for at in parts.values()) > MAX_MEMBER_BYTES:
        raise _BadSampleError(f"larger than the limit of {MAX_MEMBER_BYTES >> 20} MiB")
    try:
        meta = _metadata(read_bytes(parts["json"])) if "json" in parts else {}
        fields = {name.casefold(): str(value) for name, value in meta.items() if value is not None}
    except (ValueError, AttributeError, RecursionError):
        raise _BadSampleError("its .json is not a JSON object") from None
    text = fields.get("caption", "")
    if "txt" in parts:
        text = read_bytes(parts["txt"]).decode("utf-8-sig", "surrogateescape")
    row_id = next((fields[title] for title in ID_TITLES if title in fields), key)
    url = fields.get("url", "")
    if not is_utf8(row_id + url + text):
        raise _BadSampleError("not UTF-8")
    return row_id, url.strip(), text.strip()
