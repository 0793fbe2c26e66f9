import pytest

from effrob.data.pixels import cache_bytes, cache_path
from effrob.planning.packs import plan_packs
from effrob.planning.pixel_caches import plan_pixel_caches
from effrob.spec import paths
from effrob.spec.config import Config
from effrob.spec.models import Model, ModelSpec
from effrob.spec.plan import Pair
from support.shards import geometry, made_up_testset

TESTSET = made_up_testset({"a": 500, "b": 500})


def model(name, side=32, **settings):
    spec = ModelSpec(timm="resnet18.a1_in1k", **settings)
    return Model(name=name, group="g", spec=spec, digest=name, geometry=geometry(side))


def pending(models, testsets):
    return [Pair(m, t, "", m + t, False) for m in models for t in testsets]


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        (1, []),
        (2, ["a1 a2", "a3", "c1 c2", "c3", "b1 b2", "b3"]),
        (5, ["a1 a2 a3", "c1 c2 c3", "b1 b2 b3"]),
        (9, ["a1 a2 a3 c1 c2 c3", "b1 b2 b3"]),
    ],
)
def test_packs_keep_models_whole_and_unlike_resources_apart(size, expected):
    models = {"a": model("a"), "b": model("b", resources={"mem_mb": 1}), "c": model("c")}
    assert [" ".join(pack) for pack in plan_packs(pending("abc", "123"), models, size)] == expected


@pytest.fixture
def caches(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths.PIXELS.mkdir(parents=True)

    def plan(sides, budget):
        models = {str(i): model(str(i), side) for i, side in enumerate(sides)}
        config = Config(testsets={"t": TESTSET.spec}, inference={"cache_gb": budget / 1e9})
        build, evict = plan_pixel_caches(pending(models, "t"), models, {"t": TESTSET}, config)
        return sorted(shape.size[0] for shape in build.get("t", ())), evict

    return plan


def test_only_shared_geometries_are_cached_and_the_budget_goes_to_the_best(caches):
    sides = [32, 32, 32, 33, 33, 64]
    assert caches(sides, 1e9) == ([32, 33], ())
    assert caches(sides, cache_bytes(1000, geometry(33)) + 10) == ([32], ())
    assert caches(sides, 0) == ([], ())


def test_an_old_cache_is_reused_or_makes_room(caches):
    old = cache_path(paths.PIXELS, TESTSET, geometry(32))
    old.write_bytes(bytes(cache_bytes(1000, geometry(32))))
    assert caches([32, 32], 1e9) == ([], ())
    assert caches([33, 33], 1e9) == ([33], ())
    assert caches([33, 33], cache_bytes(1000, geometry(33)) + 10) == ([33], (old,))
