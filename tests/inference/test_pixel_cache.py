import errno
import resource
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from effrob.data import feed
from effrob.data.feed import build_caches
from effrob.data.geometry import to_pixels
from effrob.data.images import image_order, open_images
from effrob.data.pixels import cache_bytes, cache_path
from effrob.spec.errors import EffrobError
from effrob.spec.pool import in_threads
from effrob.spec.preprocessing import Geometry
from support.inference import GEOMETRY, index

pytestmark = pytest.mark.slow

GREY = Geometry(
    library="timm", mode="squash", resize=(9, 7), size=(9, 7), interpolation="box", channels=1
)
RECORD = cache_bytes(1, GEOMETRY)


@pytest.fixture
def decoded(monkeypatch):
    """The rows that were decoded from the source."""
    rows = []

    def watched(*asked):
        for row, load in open_images(*asked):
            yield row, lambda row=row, load=load: rows.append(row) or load()

    monkeypatch.setattr(feed, "open_images", watched)
    return rows


@pytest.fixture(autouse=True)
def several_reads_to_a_batch(monkeypatch):
    monkeypatch.setattr(feed, "_BYTES_PER_READ", 3 * RECORD)


def read(testset, geometry, folder):
    for rows, pixels in feed.read_batches(testset, geometry, 7, folder, 2):
        assert 0 < len(rows) <= 7
        yield from zip(rows, pixels, strict=True)


def assert_right(images, files, geometry):
    images = sorted(images, key=lambda pair: pair[0])
    assert [row for row, _ in images] == list(range(len(files)))
    for (_, pixels), file in zip(images, files, strict=True):
        np.testing.assert_array_equal(pixels, to_pixels(Image.open(file), geometry), strict=True)


def test_one_decoding_serves_every_geometry_and_reader(testset, files, tmp_path, decoded):
    folder = tmp_path / "cache"
    build_caches(testset, [GEOMETRY, GREY, GEOMETRY], folder, threads=2)
    for geometry in (GEOMETRY, GREY):
        assert_right(read(testset, geometry, folder), files, geometry)
        assert cache_path(folder, testset, geometry).stat().st_size == cache_bytes(40, geometry)
    assert sorted(decoded) == list(range(40))
    assert len(list(folder.iterdir())) == 2


def test_storage_order_does_not_change_the_cache(testset, tmp_path, monkeypatch):
    build_caches(testset, [GEOMETRY], tmp_path / "a", threads=1)
    monkeypatch.setattr(feed, "open_images", lambda *asked: list(open_images(*asked))[::-1])
    build_caches(testset, [GEOMETRY], tmp_path / "b", threads=3)
    first, second = (cache_path(tmp_path / name, testset, GEOMETRY) for name in "ab")
    assert first.read_bytes() == second.read_bytes()


@pytest.mark.parametrize(
    ("damage", "lost"),
    [
        (lambda data: b"", range(40)),
        (lambda data: data[:-1], [39]),
        (lambda data: data[: 30 * RECORD], range(30, 40)),
        (lambda data: bytes(len(data)), range(40)),
        (lambda data: data[:RECORD] + bytes([data[RECORD] ^ 1]) + data[RECORD + 1 :], [1]),
        (lambda data: data[RECORD : 2 * RECORD] + data[:RECORD] + data[2 * RECORD :], [0, 1]),
    ],
    ids=["empty", "a byte short", "cut", "zeroed", "a flipped bit", "swapped records"],
)
def test_damaged_records_are_mended(testset, files, tmp_path, decoded, capsys, damage, lost):
    build_caches(testset, [GEOMETRY], tmp_path, threads=1)
    path = cache_path(tmp_path, testset, GEOMETRY)
    sound = path.read_bytes()
    path.write_bytes(damage(sound))
    decoded.clear()
    assert_right(read(testset, GEOMETRY, tmp_path), files, GEOMETRY)
    assert sorted(decoded) == sorted(image_order(testset)[list(lost)])
    assert f"{path} is damaged" in capsys.readouterr().err
    assert path.read_bytes() == sound


def test_a_corrected_label_decodes_nothing(testset, files, tmp_path, decoded):
    build_caches(testset, [GEOMETRY], tmp_path, threads=1)
    decoded.clear()
    files[0].rename(files[-1].with_name("moved.png"))
    corrected = index(tmp_path / "images", tmp_path / "index")
    moved = sorted(tmp_path.glob("images/*/*.png"))
    assert_right(read(corrected, GEOMETRY, tmp_path), moved, GEOMETRY)
    assert not decoded


def test_another_geometrys_file_is_not_believed(testset, files, tmp_path):
    other = GEOMETRY.model_copy(update={"interpolation": "nearest"})
    build_caches(testset, [other], tmp_path, threads=1)
    cache_path(tmp_path, testset, other).rename(cache_path(tmp_path, testset, GEOMETRY))
    assert_right(read(testset, GEOMETRY, tmp_path), files, GEOMETRY)


def test_the_cache_can_be_deleted_while_it_is_read(testset, files, tmp_path):
    build_caches(testset, [GEOMETRY], tmp_path, threads=1)
    images = read(testset, GEOMETRY, tmp_path)
    first = next(images)
    cache_path(tmp_path, testset, GEOMETRY).unlink()
    assert_right([first, *images], files, GEOMETRY)


def test_a_refused_write_raises_and_leaves_nothing(testset, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # or a late import leaves a cut .pyc
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10 * RECORD, limits[1]))
    try:
        with pytest.raises(OSError, match=rf"Errno {errno.EFBIG}"):
            build_caches(testset, [GREY, GEOMETRY], tmp_path / "cache", threads=2)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list((tmp_path / "cache").glob(".*"))
    assert not cache_path(tmp_path / "cache", testset, GEOMETRY).exists()


def test_an_image_that_cannot_be_resized_is_named(files, tmp_path):
    Image.new("L", (900, 1)).save(files[3])
    large = GEOMETRY.model_copy(update={"resize": (512, 512)})
    with pytest.raises(EffrobError, match=f"{files[3].stem}.*too thin"):
        build_caches(index(tmp_path / "images", tmp_path / "index"), [large], tmp_path, threads=2)


def test_workers_stay_only_a_little_ahead():
    source = iter(range(1000))
    results = in_threads(str, source, threads=2, ahead=4)
    assert next(results) == "0"
    results.close()
    assert next(source) == 5


def test_planning_imports_no_array_library():
    code = "import sys, effrob.data.pixels; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "PIL", "pyarrow", "torch"} & set(modules)
