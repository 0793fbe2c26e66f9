import pytest

from effrob.planning.packs import Machine, with_packs
from support.plans import made_up_model, made_up_plan
from support.shards import geometry

CACHED = dict.fromkeys("123", (geometry(32),))


def packs(plan, machine=None):
    packed = with_packs(plan, machine)
    pairs = ([plan.by_shard[shard] for shard in pack] for pack in packed.packs)
    return [" ".join(pair.model + pair.testset for pair in pack) for pack in pairs]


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
    models = ["a", made_up_model("b", resources={"mem_mb": 1}), "c"]
    assert packs(made_up_plan(models, "123", inference={"pack": size})) == expected


def test_neighbouring_models_go_to_different_jobs():
    plan = made_up_plan("abcdef", "12", to_cache=CACHED)
    assert packs(plan, Machine(cores=2, cards=0)) == ["a1 a2 d1 d2 e1 e2", "b1 b2 c1 c2 f1 f2"]


def test_a_model_that_waits_for_a_download_shares_no_pack():
    models = ["a", made_up_model("b", download="new"), made_up_model("c", download="old")]
    plan = made_up_plan(models, "12", inference={"pack": 9}, to_fetch={"new": "b"})
    assert packs(plan) == ["a1 a2 c1 c2", "b1 b2"]


@pytest.mark.parametrize(
    ("models", "images", "machine", "threads", "expected"),
    [
        (8, 1000, Machine(cores=2, cards=0), None, (2, 1)),
        (1, 1000, Machine(cores=16, cards=0), None, (1, 16)),
        (8, 1000, Machine(cores=16, cards=0), 8, (2, 8)),
        (8, 1000, Machine(cores=32, cards=4), None, (4, 8)),
        (8, 1000, Machine(cores=32, cards=1), None, (1, 32)),
        (40, 50_000, Machine(cores=32, cards=4), None, (10, 8)),
    ],
)
def test_packs_and_threads_are_sized_to_the_machine(models, images, machine, threads, expected):
    names = [f"m{number}" for number in range(models)]
    plan = made_up_plan(names, "123", images, resources={"threads": threads}, to_cache=CACHED)
    packed = with_packs(plan, machine)
    assert (len(packed.packs), packed.resources.threads) == expected
    assert sorted(shard for pack in packed.packs for shard in pack) == sorted(plan.by_shard)


def test_without_the_pixel_cache_models_share_a_job_and_so_each_decoding():
    for images in (1000, 500_000):
        packed = with_packs(made_up_plan("abcdefgh", "123", images), Machine(cores=2, cards=0))
        assert (len(packed.packs), packed.resources.threads) == (1, 2)


def test_packs_of_a_given_size_join_models_of_one_geometry():
    models = [made_up_model(name, side) for name, side in zip("abcd", (32, 64) * 2, strict=True)]
    assert packs(made_up_plan(models, "1", inference={"pack": 2})) == ["a1 c1", "b1 d1"]
