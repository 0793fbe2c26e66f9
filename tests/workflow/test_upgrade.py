"""A project that release 0.1.0 ran to its end, less its pages, figures and logs."""

import tarfile
from pathlib import Path

import pandas as pd

from support.project import Project, jobs_in

TABLES = ("accuracy.csv", "studies/main/accuracy.csv", "studies/main/fits.csv")


def test_released_results_are_taken_over_with_no_inference(tmp_path):
    with tarfile.open(Path(__file__).with_name("project-0.1.0.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    project = Project(tmp_path)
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
