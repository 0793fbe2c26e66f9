"""Projects of earlier releases are taken over as they are."""

import json

import pandas as pd

from effrob.data import index
from effrob.jobs.aggregate import write_accuracy
from effrob.planning.prune import unused_files
from effrob.spec import paths
from effrob.spec.config import load_config
from effrob.spec.files import digest
from support.project import jobs_in, released_project
from support.training import planned

TABLES = ("accuracy.csv", "studies/main/accuracy.csv", "studies/main/fits.csv")


def test_released_results_are_taken_over_with_no_inference(tmp_path):
    project = released_project("0.1.0", tmp_path)
    shards, tables = project.shards(), {name: project.table(name) for name in TABLES}
    rho = project.table("studies/main/robustness.csv")

    documented = ("fetch", "label", "cache_pixels", "infer", "infer_pack", "tables", "study")
    output = project.run(
        *("--configfile", "config/config.yaml", "--config", "inference={pack: 10}"),
        *("--set-resources", *(f"{rule}:gpu=0" for rule in documented)),
    )
    assert jobs_in(output).keys() == {"list_inputs", "tables", "study", "all"}
    assert project.shards() == shards
    for name, released in tables.items():
        pd.testing.assert_frame_equal(project.table(name)[released.columns], released)
    now = project.table("studies/main/robustness.csv")
    assert set(rho.columns) <= set(now.columns)
    pd.testing.assert_series_equal(now.rho, rho.rho)
    assert "8 done" in project.effrob("status")
    assert "0 files" in project.effrob("prune")
    assert set(documented) <= set(project.effrob("run", "--list-rules").split())


def test_released_trained_models_and_holdouts_are_taken_over_with_no_job(tmp_path, monkeypatch):
    """Two holdouts, a zoo from scratch, a command's model, a checkpoint, a border and `without`."""
    project = released_project("0.2.0", tmp_path)
    monkeypatch.chdir(tmp_path)
    released = project.table("accuracy.csv")
    plan = planned(project)
    assert [pair.done for pair in plan.pairs] == [True] * 18
    assert not any((plan.train_packs, plan.packs, plan.to_cache, plan.superseded))
    assert not unused_files(load_config())
    write_accuracy(plan, paths.RESULTS)
    # Release 0.2.0 made one family of all the models that train on the same images.
    columns = released.columns.drop("family")
    pd.testing.assert_frame_equal(project.table("accuracy.csv")[columns], released[columns])


def test_the_last_releases_indexes_are_looked_for_under_their_names(tmp_path, monkeypatch):
    """Or a label that is corrected along with the upgrade would split the holdout anew."""
    project = released_project("0.2.0", tmp_path)
    monkeypatch.chdir(tmp_path)
    released = {file.stem for file in paths.INDEXES.glob("*.json")}
    asked, remembered = [], index.remembered

    def noting(folder, key, *rest):
        text = json.dumps(key, default=str).replace(str(tmp_path), "/tmp/study")
        asked.append(digest(json.loads(text))[:24])
        return remembered(folder, key, *rest)

    monkeypatch.setattr(index, "remembered", noting)
    planned(project)
    assert len(asked) == 3
    assert set(asked) <= released
