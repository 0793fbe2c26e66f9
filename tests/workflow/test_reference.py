"""Hub models on real images, against counts from a plain timm loop."""

import pytest

from effrob.data.imagenet import wnids
from effrob.planning.common_classes import common_classes
from effrob.planning.planner import make_plan
from effrob.spec.config import load_config
from effrob.store.shards import read_shard
from support.project import Project, jobs_in
from support.shards import hits_in, made_up_testset


def evaluated(name, sets, shared_data, folder):
    shapes = {"classes": str(shared_data / "shapes/classes.json")}
    testsets = {
        "photos": {"path": str(shared_data / "photos"), "classes": "imagenet-1k"},
        "edges": {"path": str(shared_data / "shapes/edges"), **shapes},
        "silhouettes": {"path": str(shared_data / "shapes/filled-silhouettes"), **shapes},
    }
    config = {
        "testsets": {key: testsets[key] for key in sets},
        "models": {"net": {"timm": name, "group": "imagenet"}},
        "inference": {"pack": 3},
    }
    project = Project(folder / "project", config)
    assert jobs_in(project.run())["fetch"] == 1
    return project


@pytest.mark.long
def test_a_hub_model_gives_the_expected_count_and_then_needs_no_network(shared_data, tmp_path):
    project = evaluated("resnet18.a1_in1k", ["edges"], shared_data, tmp_path)
    assert project.table("accuracy.csv").correct.item() == pytest.approx(47, abs=1)

    # As on a compute node: no network, and nothing in the home folder.
    tables = project.tables()
    (shard,) = project.folder.glob("results/shards/net/edges.*")
    shard.unlink()
    (tmp_path / "home").mkdir()
    project.env = {"HF_HUB_OFFLINE": "1", "HOME": str(tmp_path / "home")}
    assert "fetch" not in jobs_in(project.run())
    assert project.tables() == tables
    assert read_shard(shard).info.provenance.weights.revision


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("resnet18.a1_in1k", [885, 982, 911, 239, 47, 67, 129, 33]),
        ("resnet50.a1_in1k", [949, 995, 956, 246, 43, 86, 130, 36]),
    ],
)
def test_a_hub_model_gives_the_expected_counts(name, expected, shared_data, tmp_path, monkeypatch):
    project = evaluated(name, ["photos", "edges", "silhouettes"], shared_data, tmp_path)
    monkeypatch.chdir(project.folder)
    plan = make_plan(load_config())
    sets = plan.testsets | {"r": made_up_testset(dict.fromkeys(wnids("imagenet-r"), 1))}
    declared = project.table("accuracy.csv").set_index("testset")

    def on_common_classes(testset, other, n):
        # The count on ImageNet-R's classes lets all 200 compete, also those with no photo.
        own = sets[testset].model_copy(update={"counts": ()}) if other == "r" else sets[testset]
        view = common_classes({other: sets[other], testset: own}).views[testset]
        hits = hits_in(project.folder / plan.by_names["net", testset].shard, view)
        assert len(hits) == n
        return hits.sum()

    assert [
        declared.correct["photos"],
        declared.top5["photos"] * 10,
        on_common_classes("photos", "photos", 1000),
        on_common_classes("photos", "r", 254),
        declared.correct["edges"],
        declared.correct["silhouettes"],
        on_common_classes("photos", "edges", 130),
        on_common_classes("edges", "photos", 140),
    ] == pytest.approx(expected, abs=1)
