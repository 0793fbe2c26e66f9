"""When a test set is indexed again, what its digest follows, and how images are decoded."""

import io
import struct
import subprocess
import sys
import tarfile
import zipfile
import zlib
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFile

from effrob.data.formats.listing import MAX_IMAGE_BYTES, Place
from effrob.data.images import decode_problems, open_images
from effrob.data.index import declared
from effrob.data.selection import Chosen, balanced_sample
from effrob.spec.errors import EffrobError
from support import testsets as ts

pytestmark = pytest.mark.slow

CLASSES = ["cat", "dog"]
SAMPLES = ts.make_samples(CLASSES, [0, 1, 1, 0])
EDITED = [*ts.make_samples(CLASSES, [0], seed=1), *SAMPLES[1:]]


def index(tmp_path, **settings):
    return ts.index(tmp_path, **{"path": tmp_path / "set", "classes": CLASSES, **settings})


@pytest.fixture
def folder(tmp_path):
    return ts.write_folder(tmp_path / "set", ts.class_tree(SAMPLES))


def test_an_unchanged_set_is_recognised_without_opening_it_or_heavy_imports(tmp_path, folder):
    first = index(tmp_path)
    code = f"""
import sys, pathlib
from effrob.data.index import TestSetSpec, ensure_index
opened = []
sys.addaudithook(lambda event, args: event == "open" and opened.append(str(args[0])))
spec = TestSetSpec(path={str(folder)!r}, classes={CLASSES!r})
print(ensure_index(spec, pathlib.Path({str(first.index.parent)!r})).digest)
print(*{{"numpy", "pandas", "pyarrow", "PIL", "torch"}} & set(sys.modules))
print(*(name for name in opened if name.endswith(".png")))
"""
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert run.stdout.split() == [first.digest]


def test_the_digest_ignores_touch_prompts_and_lost_files(tmp_path, folder):
    first = index(tmp_path)
    (folder / "cat/0.png").touch()
    assert index(tmp_path) == first
    reworded = index(tmp_path, prompts=["a {c}"], class_names={"cat": "kitten"})
    assert (reworded.digest, reworded.index) == (first.digest, first.index)
    assert declared(reworded.spec) == (reworded.classes, ("a {}",))
    assert reworded.classes[0].prompt_names == ("kitten",)
    first.index.unlink()
    assert index(tmp_path).index.exists()
    for memo in first.index.parent.glob("*.json"):
        memo.write_text("{")
    assert index(tmp_path) == first


def test_the_digest_follows_labels_and_classes(tmp_path, folder):
    found = [
        index(tmp_path),
        index(tmp_path, classes=["dog", "cat"]),
        index(tmp_path, classes=["cat", "dog", "fox"]),
        index(tmp_path, classes={"cat": ["n02123045"], "dog": ["n02085620"]}),
        index(tmp_path, classes={"cat": ["n02123159"], "dog": ["n02085620"]}),
    ]
    (folder / "cat/0.png").rename(folder / "dog/0.png")
    assert len({testset.digest for testset in [*found, index(tmp_path)]}) == 6


@pytest.mark.parametrize("kind", ts.FORMATS)
def test_an_edit_after_planning_fails_by_name_and_then_gives_a_new_index(tmp_path, kind):
    path = ts.write_format(kind, tmp_path / "set", SAMPLES, CLASSES)
    planned = index(tmp_path, path=path)
    stored = planned.index.read_bytes()
    ts.write_format(kind, tmp_path / "set", EDITED, CLASSES)
    with pytest.raises(EffrobError, match=r"/set/.* has changed since the run was planned"):
        ts.read_back(planned)
    fresh = index(tmp_path, path=path)
    assert fresh.digest != planned.digest
    assert ts.read_back(fresh) == ts.expected(EDITED)
    assert planned.index.read_bytes() == stored


def test_labels_kept_outside_the_path_are_watched(tmp_path):
    path = ts.write_npy(tmp_path, SAMPLES)
    assert index(tmp_path, path=path).counts == (2, 2)
    np.save(tmp_path / "set_labels.npy", [1, 1, 1, 0])
    assert index(tmp_path, path=path).counts == (1, 3)


def test_an_index_of_format_1_is_still_read(tmp_path):
    images = np.arange(3 * 4 * 4, dtype=np.uint8).reshape(3, 4, 4)
    np.savez(tmp_path / "set.npz", images=images, labels=[1, 0, 1])
    fresh = index(tmp_path, path=tmp_path / "set.npz")
    assert fresh.digest == "9df328ed93f6009ad2af8406082ad44a2f4155a3df15be1b7fb25834802d4496"
    stored = fresh.model_copy(update={"index": Path(__file__).with_name("index-v1.parquet")})
    assert ts.read_back(stored) == sorted(
        zip(["dog", "cat", "dog"], map(np.ndarray.tobytes, images), strict=True)
    )


@given(st.lists(st.integers(0, 5), min_size=2, max_size=60), st.integers(1, 60), st.integers())
def test_a_sample_is_balanced_nested_and_blind_to_order(labels, size, seed):
    images = [Chosen(f"{i:03}", label, Place("file", "")) for i, label in enumerate(labels)]
    sample = balanced_sample(images, size, seed)
    assert len(set(sample)) == min(size, len(images))
    assert sample == balanced_sample(images[::-1], size, seed)
    assert set(sample) <= set(balanced_sample(images, size + 1, seed))
    taken = Counter(image.label for image in sample)
    for label, available in Counter(labels).items():
        assert taken[label] == available or taken[label] >= max(taken.values()) - 1


def test_limit_is_seeded_and_shown(tmp_path):
    ts.write_folder(tmp_path / "set", ts.class_tree(ts.make_samples(CLASSES, [0] * 30 + [1] * 5)))
    sample = index(tmp_path, limit=8)
    assert sample.counts == (4, 4)
    assert sample.notes == ("A class-balanced sample of 8 of 35 images (limit: 8, seed: 0).",)
    assert index(tmp_path, limit=8, seed=1).digest != sample.digest
    assert index(tmp_path, limit=99).digest == index(tmp_path).digest


def only_image(tmp_path, content):
    ts.write_folder(tmp_path / "set", {"cat/1.JPEG": content})
    ((_, load),) = open_images(index(tmp_path))
    return load()


@pytest.mark.parametrize(
    ("mode", "kind"),
    [
        *(("CMYK", "JPEG"), ("L", "JPEG"), ("P", "PNG"), ("P", "GIF"), ("RGBA", "PNG")),
        *(("LA", "PNG"), ("RGB", "WEBP"), ("RGB", "TIFF"), ("RGB", "BMP")),
    ],
)
def test_odd_and_misnamed_images_keep_their_mode_and_colour(tmp_path, mode, kind):
    original = Image.new("RGB", (16, 12), (204, 51, 0)).convert(mode)
    image = only_image(tmp_path, ts.encode(original, kind))
    assert image.mode == mode
    assert np.allclose(image.convert("RGB"), original.convert("RGB"), atol=3)


def test_an_image_without_an_extension_is_kept_and_none_is_rotated(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    content = ts.encode(Image.new("RGB", (16, 12)), "JPEG", exif=exif)
    ts.write_folder(tmp_path / "set", {"cat/photo": content, "cat/photo.jpg": content})
    assert [load().size for _, load in open_images(index(tmp_path))] == [(16, 12)] * 2


def test_16_bit_images_are_scaled_and_float_ones_refused(tmp_path):
    deep = Image.fromarray(np.array([[0, 257 * 100, 65535]], np.uint16))
    assert np.asarray(only_image(tmp_path, ts.encode(deep))).tolist() == [[0, 100, 255]]
    with pytest.raises(EffrobError, match=r"1\.JPEG has 32-bit or float pixels"):
        only_image(tmp_path, ts.encode(Image.new("F", (4, 4), 0.5), "TIFF"))


def test_broken_images_are_all_named(tmp_path, folder, monkeypatch):
    assert decode_problems(index(tmp_path)) == []
    whole = ts.encode(Image.open(io.BytesIO(SAMPLES[0].content)), "JPEG")
    ts.write_folder(folder, {"cat/cut.jpg": whole[:-200], "dog/cut.png": SAMPLES[0].content[:999]})
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    first, second = decode_problems(index(tmp_path))
    assert "cat/cut.jpg is a broken image" in first
    assert "dog/cut.png is a broken image" in second
    ts.write_folder(folder, {"cat/empty.jpg": b"", "dog/page.jpg": b"%!PS-Adobe-3.0 EPSF-3.0"})
    with pytest.raises(EffrobError, match=r"empty\.jpg is not an image.*\n.*page\.jpg is not an"):
        index(tmp_path)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("size", [(13_000, 13_000), (60_000, 60_000), (1, 5_000)])
def test_an_image_past_the_limits_is_refused_from_its_header(tmp_path, size):
    content = bytearray(SAMPLES[0].content)
    content[16:24] = struct.pack(">II", *size)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    ts.write_folder(tmp_path / "set", {"cat/huge.png": content})
    with pytest.raises(EffrobError, match=r"huge\.png is .*the limit"):
        index(tmp_path)


def test_a_file_or_member_past_the_limit_is_refused_unread(tmp_path, folder):
    with (folder / "cat/huge.png").open("wb") as file:
        file.truncate(MAX_IMAGE_BYTES + 1)
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        archive.writestr("cat/huge.png", b"")
        archive.filelist[0].file_size = 2**31 - 1
    header = tarfile.TarInfo("cat/huge.png")
    header.size = 2**31
    (tmp_path / "set.tar").write_bytes(header.tobuf())
    for name in ("set", "set.zip", "set.tar"):
        with pytest.raises(EffrobError, match=r"huge\.png .*over the limit of 256 MiB"):
            index(tmp_path, path=tmp_path / name)
