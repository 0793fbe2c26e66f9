"""From the config to the plan and the lists of images. Nothing is trained here."""

from collections import Counter
from contextlib import chdir
from copy import deepcopy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from effrob.data.examples import read_examples
from effrob.flow.requests import train_requests
from effrob.spec.errors import EffrobError
from effrob.training.lists import Sampler, write_list
from support.project import CLASSES
from support.training import listed, planned, tiny_zoo


def recipe(project):
    return project.config["models"]["zoo"]["train"]


def probes(network="resnet18.a1_in1k", **train):
    return {"timm": network, "train": {"sets": ["a"], "method": "probe"} | train}


def lists(plan):
    sampler = Sampler(plan.trainsets)
    for model in plan.models.values():
        draws = sampler.draws(model.training, model.classes)
        write_list(model.training.folder / "train.csv", draws, None)
    return {name: listed(model) for name, model in plan.models.items()}


def test_a_zoo_is_fractions_by_shares_by_seeds(zoo):
    recipe(zoo).update(fractions=[0.4, 1], mixtures=[0.25], seeds=2)
    plan = planned(zoo)
    assert Counter(model.group for model in plan.models.values()) == {"a": 4, "b": 4, "a+b": 4}
    rows = lists(plan)
    mixed = rows["zoo:a+b:frac=0.4:mix=0.25:seed=1"]
    assert list(mixed[0]) == ["trainset", "id", "path", "label", "caption"]
    sizes = Counter((row["trainset"], row["label"]) for row in mixed)
    assert sizes == {(s, c): n for s, n in (("a", 3), ("b", 9)) for c in CLASSES}

    images = {name: frozenset((r["trainset"], r["id"]) for r in own) for name, own in rows.items()}
    assert len(set(images.values())) == 10

    zoo.config["models"]["zoo"] = probes(sets=["a", "b"], fractions=[0.4, 1], seeds=2)
    plan = planned(zoo)
    images = {
        name: frozenset(r["id"] + r["trainset"] for r in own) for name, own in lists(plan).items()
    }
    pairs = {(images[name], model.family) for name, model in plan.models.items()}
    assert len(pairs) == len(set(images.values())) == len({family for _, family in pairs}) == 6
    assert plan.models["zoo:a:frac=1:seed=1"].family == "all of a"


@pytest.mark.parametrize(
    "how",
    [{"method": "scratch"}, {"method": "finetune"}, {"command": ["train", "{list}", "{output}"]}],
)
def test_seeds_on_all_the_data_are_separate_runs(zoo, how):
    entry = zoo.config["models"]["zoo"]
    entry["train"] = {"sets": ["a"], "seeds": 3} | how
    assert len({model.family for model in planned(zoo).models.values()}) == 3


def test_probes_on_the_same_images_are_one_run_for_each_network(zoo):
    other = probes("resnet18.tv_in1k")
    zoo.config["models"] = {"first": probes(), "shrunk": probes(l2=10), "other": other}
    families = [model.family for model in planned(zoo).models.values()]
    assert families == ["all of a", "all of a", "other:a:frac=1:seed=0"]


def test_one_set_and_three(zoo):
    zoo.config["trainsets"]["c"] = dict(zoo.config["testsets"]["shifted"])
    recipe(zoo).update(sets=["a"], fractions=[0.5, 1])
    assert [model.group for model in planned(zoo).models.values()] == ["a", "a"]
    recipe(zoo).update(sets=["a", "b", "c"], fractions=[0.5], mixtures=[0.5, [0.2, 0.3, 0.5]])
    models = list(planned(zoo).models.values())
    assert [model.group for model in models] == ["a", "b", "c", "a+b", "a+c", "b+c", "a+b+c"]
    assert models[-1].training.portions == {"a": 0.1, "b": 0.15, "c": 0.25}


@settings(max_examples=10)
@given(
    pixels=st.lists(st.lists(st.integers(0, 11), min_size=12, max_size=30), min_size=2, max_size=2),
    holdout=st.floats(0.2, 0.6),
    fraction=st.floats(0.01, 0.9),
    seed=st.integers(0, 9),
)
def test_no_held_out_image_nor_a_copy_is_in_any_list(
    tmp_path_factory, pixels, holdout, fraction, seed
):
    """An image is one grey value. The sets repeat values, and share them, under any label."""
    with chdir(tmp_path_factory.mktemp("zoo")):
        project = tiny_zoo(".", fractions=[fraction, 1], mixtures=[0.5], seeds=2)
        grey = {}
        for offset, name, repeated in zip((100, 150), "ab", pixels, strict=True):
            values = np.array([*range(offset, offset + 40), *repeated], np.uint8)
            images = np.broadcast_to(values[:, None, None, None], (len(values), 4, 4, 3))
            np.savez(f"{name}.npz", images=images, labels=np.arange(len(values)) % 4)
            project.config["trainsets"][name].update(holdout=holdout, seed=seed)
            grey[name] = values
        plan = planned(project)
        held_out = {grey[n][int(e.id)] for n in "ab" for e in read_examples(plan.testsets[n])}
        for rows in lists(plan).values():
            assert held_out.isdisjoint(grey[row["trainset"]][int(row["id"])] for row in rows)
            assert {row["label"] for row in rows} == set(CLASSES)


def rename(config):
    config["models"] = {"other": config["models"]["zoo"] | {"group": "g"}}
    config["trainsets"]["first"] = config["trainsets"].pop("a")
    config["models"]["other"]["train"]["sets"] = ["first", "b"]


@pytest.mark.parametrize(
    ("edit", "new"),
    [
        (rename, []),
        (lambda c: c["models"]["zoo"]["train"].update(pack=2, save_every=1, batch_size=64), []),
        (lambda c: c["testsets"]["shifted"].update(limit=40), []),
        (lambda c: c["models"]["zoo"]["train"].update(mixtures=[0.1, 0.5]), ["a+b"]),
        (lambda c: c["models"]["zoo"]["train"].update(seeds=2), ["a", "b", "a+b"]),
        (lambda c: c["trainsets"]["b"].update(holdout=0.5), ["b", "a+b"]),
        (lambda c: c["models"]["zoo"]["train"].update(steps=31), ["a", "b", "a+b"]),
        (lambda c: c["models"]["zoo"].update(std=0.4), ["a", "b", "a+b"]),
    ],
)
def test_a_change_retrains_just_what_it_touches(zoo, edit, new):
    recipe(zoo).update(mixtures=[0.5])
    before = {model.training.fingerprint for model in planned(zoo).models.values()}
    edit(zoo.config)
    models = planned(zoo).models.values()
    assert [model.group for model in models if model.training.fingerprint not in before] == new


@pytest.mark.parametrize(
    ("train", "message"),
    [
        ({"fractions": [0.5, 1.5]}, r"zoo.train.fractions: 1.5 is outside \(0, 1\]"),
        ({"fractions": [0]}, "0 is outside"),
        ({"mixtures": [50]}, "mixture 50 is outside"),
        ({"mixtures": [0.5, 0.5]}, "Two models are named"),
        ({"sets": ["a", "shifted"]}, "'shifted' is not under `trainsets`. It is a test set"),
        ({"seeds": 10**9}, "2,000,000,000 models, and a config may train 5,000"),
        ({"l2": 2}, "`l2` does not apply to `method: scratch`"),
        ({"command": ["train", "{list}", "{output}"]}, "either `method`"),
    ],
)
def test_a_bad_recipe_is_refused_by_name(zoo, train, message):
    recipe(zoo).update(train)
    with pytest.raises(EffrobError, match=message):
        planned(zoo)


def test_classes_that_do_not_match_are_refused_once(zoo):
    recipe(zoo).update(seeds=5)
    zoo.config["testsets"]["shifted"]["classes"] = ["w", "x", "y", "z"]
    with pytest.raises(EffrobError, match=r"^zoo on shifted: The model has no output[^\n]*$"):
        planned(zoo)
    zoo.config["trainsets"]["b"]["classes"] = ["ant", "bee", "cat", "elk"]
    with pytest.raises(EffrobError, match=r"trainsets\.b: .* those of a.*lacks dog and has elk"):
        planned(zoo)


def test_jobs_fill_a_machine_and_a_cluster_gets_one_for_each_model(zoo):
    recipe(zoo).update(seeds=3, resources={"runtime": 7})
    zoo.config["models"]["twin"] = deepcopy(zoo.config["models"]["zoo"])
    plan = planned(zoo, cores=2)
    assert list(map(len, plan.train_packs)) == [3, 3]
    assert len(plan.training_jobs) == 12
    assert train_requests(plan, retried=False).resources["runtime"] == 21
    for pack in plan.packs:
        assert len({plan.training_jobs[plan.by_shard[shard].model] for shard in pack}) == 1
    assert list(map(len, planned(zoo, cores=None).train_packs)) == [1] * 6
