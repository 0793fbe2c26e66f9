from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from effrob.cli.project import check
from effrob.data.index import ensure_index
from effrob.data.pixels import cache_bytes, cache_path
from effrob.data.synthetic import photo
from effrob.planning import pixel_caches
from effrob.planning.pixel_caches import plan_pixel_caches, uncached_warning
from effrob.spec import paths
from effrob.spec.config import Config
from effrob.spec.models import Model, ModelSpec
from effrob.spec.plan import Pair
from effrob.spec.testsets import TestSetSpec
from support.project import tiny_study
from support.shards import geometry, made_up_testset


def made(digest, decode_ms, n=1000):
    testset = made_up_testset({"a": n // 2, "b": n // 2}, digest=digest)
    return testset.model_copy(update={"decode_ms": decode_ms})


JPEGS, PNGS = made("jpegs", 5), made("pngs", 80)


def sweep(sides, budget, testsets):
    spec = ModelSpec(timm="resnet18.a1_in1k")
    models = {
        str(i): Model(name=str(i), group="g", spec=spec, digest=str(i), geometry=geometry(side))
        for i, side in enumerate(sides)
    }
    specs = {name: testset.spec for name, testset in testsets.items()}
    config = Config(testsets=specs, inference={"cache_gb": budget / 1e9})
    return [(m, t) for m in models for t in testsets], models, testsets, config


def caches(sides, budget, **testsets):
    pairs, *rest = sweep(sides, budget, testsets or {"t": JPEGS})
    build, evict = plan_pixel_caches([Pair(m, t, "", m + t, False) for m, t in pairs], *rest)
    return sorted(f"{name}{g.size[0]}" for name in build for g in build[name]), evict


def room_for(*sides):
    return sum(cache_bytes(1000, geometry(side)) for side in sides) + 10


@pytest.fixture(autouse=True)
def disk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    disk = SimpleNamespace(free=1e12)
    monkeypatch.setattr(pixel_caches.shutil, "disk_usage", lambda _: disk)
    return disk


def test_what_saves_a_decoding_is_cached_and_the_budget_goes_to_the_best():
    sides = [32, 32, 32, 33, 33, 34]
    assert caches([32], 1e9) == caches(sides, 0) == ([], ())
    assert caches(sides, 1e9)[0] == ["t32", "t33", "t34"]
    assert caches(sides, room_for(33, 34))[0] == ["t32", "t33"]
    assert caches(sides, room_for(34))[0] == ["t32"]


def test_costly_images_come_before_many_readers():
    sides = [32] * 8 + [33] * 2
    assert caches(sides, room_for(32, 33), j=JPEGS, p=PNGS)[0] == ["p32", "p33"]


def test_two_names_for_the_same_images_share_one_file():
    assert caches([32], 1e9, t=JPEGS, twin=JPEGS)[0] == ["t32"]


def test_an_old_cache_is_reused_or_makes_room_and_a_cut_one_is_rebuilt():
    old = cache_path(paths.PIXELS, JPEGS, geometry(32))
    old.parent.mkdir(parents=True)
    old.write_bytes(bytes(cache_bytes(1000, geometry(32))))
    assert caches([32, 32], 1e9) == ([], ())
    assert caches([33, 33], 1e9) == (["t33"], ())
    assert caches([33, 33], room_for(33)) == (["t33"], (old,))
    old.write_bytes(bytes(10))
    assert caches([32, 32], 1e9) == (["t32"], ())


def test_check_says_what_stays_uncached_and_what_that_costs(disk):
    testsets = {"jpegs": made("j", 4.8, 50_000), "pngs": made("p", 80, 50_000)}
    warning = uncached_warning(*sweep([224] * 31, 10e9, testsets))
    assert "needs 16 GB and has 10, so 31 of 62 pairs" in warning
    assert "(31 on jpegs). Decoding them takes up to 2.0 hours" in warning  # 30 × 50,000 × 4.8 ms
    assert warning.endswith("set `inference.cache_gb` to 16.")
    assert uncached_warning(*sweep([224] * 31, 16e9, testsets)) is None
    disk.free = 20e9
    assert "it, free 12 GB on" in uncached_warning(*sweep([224] * 31, 16e9, testsets))


@pytest.mark.slow
def test_indexing_tells_large_pngs_from_photos(tmp_path):
    for kind in ("jpg", "png"):
        for name in "ab":
            (tmp_path / kind / name).mkdir(parents=True)
    for name in "ab":
        (tmp_path / "jpg" / name / "0.jpg").write_bytes(photo([ord(name)]))
        noise = np.random.default_rng(ord(name)).integers(32, size=(540, 960, 3), dtype=np.uint8)
        Image.fromarray(noise).save(tmp_path / "png" / name / "0.png", compress_level=1)
    specs = [TestSetSpec(path=kind, classes=["a", "b"]) for kind in ("jpg", "png", "png")]
    jpegs, pngs, remembered = (ensure_index(spec, tmp_path / "index").decode_ms for spec in specs)
    assert jpegs == pytest.approx(4.7, rel=0.25)
    assert pngs == remembered == pytest.approx(77 / 4, rel=0.25)


def test_the_check_command_gives_that_warning(tmp_path, capsys):
    project = tiny_study(tmp_path, models=4)
    project.config["inference"] = {"cache_gb": 1e-5}  # one set of 120 images of 4 × 4 px fits
    project.save()
    check(quick=True)
    assert "4 of 8 pairs have no cached images" in capsys.readouterr().out
