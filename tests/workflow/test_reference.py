"""Hub models on real photos, against counts from a plain timm loop.

resnet50 takes minutes on a CPU, so it runs only with EFFROB_SLOW_TESTS=1.
"""

import pytest

from effrob.data.imagenet import wnids
from effrob.planning.common_classes import common_classes
from effrob.planning.planner import make_plan
from effrob.spec.config import load_config
from effrob.store.shards import read_shard
from support.project import Project, jobs_in
from support.shards import hits_in, made_up_testset


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("resnet18.a1_in1k", [885, 982, 911, 239, 47, 67, 129, 33]),
        pytest.param(
            "resnet50.a1_in1k", [949, 995, 956, 246, 43, 86, 130, 36], marks=pytest.mark.long
        ),
    ],
)
def test_a_hub_model_gives_the_expected_counts(name, expected, shared_data, tmp_path, monkeypatch):
    shapes = {"classes": str(shared_data / "shapes/classes.json")}
    config = {
        "testsets": {
            "photos": {"path": str(shared_data / "photos"), "classes": "imagenet-1k"},
            "edges": {"path": str(shared_data / "shapes/edges"), **shapes},
            "silhouettes": {"path": str(shared_data / "shapes/filled-silhouettes"), **shapes},
        },
        "models": {"net": {"timm": name, "group": "imagenet"}},
        "inference": {"pack": 3},
    }
    project = Project(tmp_path / "project", config)
    assert jobs_in(project.run())["fetch"] == 1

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

    # As on a compute node: no network, and nothing in the home folder.
    tables = project.tables()
    next(project.folder.glob("results/shards/net/edges.*")).unlink()
    (tmp_path / "home").mkdir()
    project.env = {"HF_HUB_OFFLINE": "1", "HOME": str(tmp_path / "home")}
    assert "fetch" not in jobs_in(project.run())
    assert project.tables() == tables
    assert read_shard(project.folder / plan.pairs[1].shard).info.provenance.weights.revision
