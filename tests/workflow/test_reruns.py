"""The table "What reruns" in docs/workflow.md, row by row, with the real workflow."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

from effrob.spec import fingerprints
from support.project import jobs_in

MODELS = [f"m{seed}" for seed in range(5)]
SETS = ["clean", "shifted"]


def pairs(models=MODELS, testsets=SETS):
    return {(model, testset) for model in models for testset in testsets}


def run_and_expect(project, evaluated):
    """Run without Snakemake's own memory, and compare the new table with numpy's."""
    before = project.shards()
    shutil.rmtree(project.folder / ".snakemake")
    output = project.run()
    assert project.evaluated_since(before) == evaluated
    assert before.keys() <= project.shards().keys()
    if not evaluated:
        assert not {"infer", "infer_pack"} & jobs_in(output).keys()
    return project.table("accuracy.csv").set_index(["model", "testset"])


def test_the_first_run_gives_numpys_counts_and_ends_with_the_report(finished):
    accuracy = finished.table("accuracy.csv")
    assert list(accuracy.columns[:9]) == [
        *("model", "group", "testset", "n", "correct", "top1", "top5", "top1_low", "top1_high")
    ]
    assert len(accuracy) == len(finished.shards()) == 10
    for row in accuracy.itertuples():
        assert row.correct == finished.expected_correct(row.model, row.testset)
    report = finished.folder / "results/studies/main/report.html"
    assert finished.output.rstrip().endswith(str(report))
    assert report.exists()


def test_a_dry_run_shows_one_inference_job_per_pair(project):
    project.config["inference"]["pack"] = 1
    assert jobs_in(project.run("-n", "--forcerun", "infer")) == {
        "infer": 10,
        **dict.fromkeys(["tables", "study", "all"], 1),
    }
    shutil.rmtree(project.folder / "results")
    assert jobs_in(project.run("-n"))["infer"] == 10


def test_moving_touching_and_new_resources_start_no_job(finished, project):
    assert not jobs_in(project.run())
    files = sorted(project.folder.rglob("*"))
    for age, file in enumerate(files):  # so every input list is newer than what was made from it
        os.utime(file, (time.time() - age,) * 2)
    shutil.rmtree(project.folder / ".snakemake")
    shutil.rmtree(project.folder / "results/cache")
    project.config["inference"] = {"batch_size": 7, "pack": 2, "cache_gb": 0}
    project.config["resources"] = {"threads": 1, "mem_mb": 123, "partition": "other"}
    project.config["models"]["m0"] |= {"batch_size": 3, "resources": {"runtime": 5}}
    output = project.run()
    assert not jobs_in(output)
    assert output.rstrip().endswith("report.html")
    assert project.tables() == finished.tables()


def test_a_new_model_a_new_test_set_and_a_deleted_shard_run_just_those_pairs(project):
    project.add_model("new", seed=7, group="other")
    project.add_testset("far", seed=3, noise=5)
    project.config["studies"]["main"]["ood"].append("far")
    project.forget("m1/clean.*")
    expected = pairs(["new"]) | pairs([*MODELS, "new"], ["far"]) | {("m1", "clean")}
    accuracy = run_and_expect(project, expected)
    assert accuracy.correct["new", "far"] == project.expected_correct("new", "far")
    robustness = project.table("studies/main/robustness.csv")
    assert list(robustness.query("not in_baseline").model) == ["new", "new"]


@pytest.mark.long
def test_new_weights_and_settings_rerun_their_pairs_and_reverting_reruns_none(finished, project):
    shutil.copy(project.folder / "weights4.safetensors", project.folder / "weights0.safetensors")
    project.config["models"]["m1"]["mean"] = [0.1]
    accuracy = run_and_expect(project, pairs(["m0", "m1"]))
    assert accuracy.correct["m0", "clean"] == accuracy.correct["m4", "clean"]

    project.add_model("m0", seed=0)
    project.add_model("m1", seed=1)
    run_and_expect(project, set())
    assert project.tables() == finished.tables()


@pytest.mark.long
def test_new_images_rerun_just_that_sets_pairs(finished, project):
    project.add_testset("shifted", seed=9, noise=4)
    accuracy = run_and_expect(project, pairs(testsets=["shifted"]))
    assert accuracy.correct["m2", "shifted"] == project.expected_correct("m2", "shifted")
    assert project.tables()["studies/main/fits.csv"] != finished.tables()["studies/main/fits.csv"]


def test_new_labels_and_classes_are_new_pairs(project, pending):
    data = dict(np.load("shifted.npz"))
    np.savez("shifted.npz", images=data["images"], labels=np.roll(data["labels"], 1))
    assert pending() == pairs(testsets=["shifted"])
    np.savez_compressed("shifted.npz", **data)
    assert pending() == set()
    project.config["testsets"]["clean"]["classes"].reverse()
    assert pending() == pairs(testsets=["clean"])


def test_precision_is_part_of_the_fingerprint_and_prompts_are_not_for_a_classifier(
    project, pending
):
    project.config["testsets"]["clean"]["prompts"] = ["a {}"]
    assert pending() == set()
    project.config["models"]["m3"]["precision"] = "bf16"
    assert pending() == pairs(["m3"])
    project.config["inference"]["precision"] = "bf16"
    assert pending() == pairs()


def test_removing_renaming_and_regrouping_update_the_tables_without_inference(project):
    del project.config["models"]["m4"]
    project.config["models"]["=renamed"] = project.config["models"].pop("m3") | {"group": "extra"}
    project.config["studies"]["main"]["baseline"] = ["base", "extra"]
    accuracy = run_and_expect(project, set())
    assert dict(accuracy.xs("clean", level=1).group) == {
        **dict.fromkeys(["m0", "m1", "m2"], "base"),
        "'=renamed": "extra",
    }
    assert list(project.table("studies/main/fits.csv").n_models) == [4]


def test_editing_a_study_reruns_that_study_alone(project):
    project.config["studies"]["main"] |= {"id": ["shifted"], "ood": ["clean"]}
    assert jobs_in(project.run("results/studies/main/report.html")) == {
        "list_inputs": 1,
        "study": 1,
    }
    assert list(project.table("studies/main/fits.csv").ood) == ["clean"]


def test_outputs_from_a_clock_that_runs_ahead_or_deleted_ones_are_made_again(project):
    project.config["models"]["m0"]["group"] = "other"
    for file in project.folder.glob("results/studies/main/*"):
        os.utime(file, (4e9, 4e9))
    assert jobs_in(project.run("-n")).keys() == {"list_inputs", "tables", "study", "all"}
    project.config["models"]["m0"]["group"] = "base"
    (project.folder / "results/accuracy.parquet").unlink()
    assert jobs_in(project.run("-n")).keys() == {"list_inputs", "tables", "all"}


def test_shards_from_a_clock_that_runs_ahead_are_used(project):
    for shard in project.folder.glob("results/shards/m0/*"):
        os.utime(shard, (4e9, 4e9))
    project.config["models"]["m0"]["group"] = "other"
    assert jobs_in(project.run("tables")).keys() == {"list_inputs", "tables"}
    assert "other" in set(project.table("accuracy.csv").group)


def test_a_shard_that_is_replaced_outdates_the_tables(project, pending, outdated):
    shard = next(project.folder.glob("results/shards/m0/clean.*"))
    pq.write_table(pq.read_table(shard), shard)
    assert (pending(), outdated()) == (set(), {"tables", "studies/main"})


@pytest.mark.parametrize(
    ("path", "value", "expected"),
    [
        (("models", "m0", "family"), "run", {"tables", "studies/main"}),
        (("display", "model_names"), {"m0": "Ours"}, {"studies/main"}),
        (("studies", "main", "seed"), 1, {"studies/main"}),
        (("testsets", "clean", "class_names"), {"ant": "emmet"}, {"tables", "studies/main"}),
        (("extra", "mine"), [1], set()),
    ],
)
def test_what_only_shows_in_the_outputs_reruns_no_pair(
    project, pending, outdated, path, value, expected
):
    section = project.config
    for key in path[:-1]:
        section = section.setdefault(key, {})
    section[path[-1]] = value
    assert (pending(), outdated()) == (set(), expected)


def test_a_link_to_another_checkpoint_of_the_same_size_and_time_is_another_model(project, pending):
    project.config["models"]["m0"]["checkpoint"] = "best.safetensors"
    Path("best.safetensors").symlink_to("weights0.safetensors")
    Path("other.safetensors").write_bytes(Path("weights0.safetensors").read_bytes()[:-1] + b"x")
    subprocess.run(["touch", "weights0.safetensors", "other.safetensors"], check=True)
    assert pending() == set()
    subprocess.run(["ln", "-sf", "other.safetensors", "best.safetensors"], check=True)
    assert pending() == pairs(["m0"])


def test_a_study_places_its_models_among_a_tables_and_follows_edits_to_it(project, outdated):
    rows = [f"published{i},table,{40 + 5 * i},{30 + 4 * i + i % 2}" for i in range(6)]
    table = project.folder / "published.csv"
    table.write_text("\n".join(["model,group,clean,shifted", *rows]))
    project.config["studies"]["main"] |= {"tables": ["published.csv"], "baseline": ["table"]}
    run_and_expect(project, set())
    robustness = project.table("studies/main/robustness.csv")
    assert list(robustness.query("not in_baseline").model) == MODELS
    table.write_text(table.read_text().replace("40", "41"))
    assert outdated() == {"studies/main"}


def test_snakemakes_own_report_holds_the_study(project):
    project.run("--report", "run.html")
    assert "robustness.csv" in (project.folder / "run.html").read_text()


def test_a_new_protocol_version_reruns_everything(project, pending, monkeypatch):
    monkeypatch.setattr(fingerprints, "PROTOCOL_VERSION", fingerprints.PROTOCOL_VERSION + 1)
    assert pending() == pairs()


def test_a_colleagues_shards_are_reused_whatever_their_names_and_paths(finished, project, pending):
    shutil.rmtree("results")
    shutil.copytree(finished.folder / "results/shards", "results/shards/from-kim")
    shutil.move("clean.npz", "elsewhere.npz")
    project.config["testsets"]["mine"] = project.config["testsets"].pop("clean")
    project.config["testsets"]["mine"]["path"] = "elsewhere.npz"
    project.config["studies"]["main"]["id"] = ["mine"]
    assert pending() == set()


def test_only_the_pairs_that_a_study_needs_are_evaluated(project, pending):
    project.add_testset("unused", seed=5, noise=1)
    project.add_model("outsider", seed=8, group="other")
    project.config["studies"]["main"]["groups"] = ["base"]
    assert pending() == set()
    del project.config["studies"]
    assert pending() == pairs(["outsider"]) | pairs([*MODELS, "outsider"], ["unused"])
