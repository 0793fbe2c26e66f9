"""The saved fit `taori2020`, against statsmodels' figures, and as docs/published.md uses it."""

import re
import runpy
import shlex
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from effrob.analysis.saved import read_fit
from effrob.cli.app import app
from effrob.spec.bundle import ROOT
from effrob.spec.studies import StudySpec

NAME = Path("taori2020")


def test_the_lines_are_the_reference_lines():
    saved = read_fit(NAME)
    lines = {ood: saved.baseline_for(ood, ("imagenet",)) for ood in saved.comparisons}
    assert {
        ood: f"{fit.n_models} {fit.intercept:.4f} {fit.weights[0]:.4f}"
        for ood, fit in lines.items()
    } == {"v2": "85 -0.4977 0.9232", "r": "80 -2.1077 0.6368", "sketch": "85 -2.3701 1.0709"}
    assert saved.matches_members()


def test_a_study_reads_it_by_name_unless_a_file_has_that_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spec = StudySpec(id=["imagenet"], ood=["v2"], fit=NAME)
    assert read_fit(*spec.input_files()) == read_fit(NAME)
    NAME.touch()
    assert spec.input_files() == [NAME]


@pytest.mark.slow
def test_the_script_makes_it_from_the_table(shared_data, tmp_path):
    make_fit = runpy.run_path(str(ROOT / "benchmarks/published_fits.py"))["make_fit"]
    make_fit(shared_data / "published/taori2020.csv", tmp_path / "fit.json")
    made, shipped = (read_fit(file).comparisons for file in (tmp_path / "fit.json", NAME))
    assert {k: one.members for k, one in made.items()} == {
        k: one.members for k, one in shipped.items()
    }


@pytest.mark.slow
def test_the_documented_command(tmp_path, monkeypatch):
    page = (ROOT / "docs/published.md").read_text()
    table, command = (re.search(f"```{kind}\n(.*?)```", page, re.S)[1] for kind in ("csv", "sh"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("effrob.report.study_report.write_report", lambda *_, **__: None)  # slow
    Path("mine.csv").write_text(table)
    done = CliRunner().invoke(app, shlex.split(command)[1:])
    assert done.exit_code == 0, done.exception
    mine = pd.read_csv("placed/robustness.csv").query("model == 'my-clip'").set_index("ood")
    assert mine["rho"].to_dict() == pytest.approx(
        {"v2": 5.63, "r": 38.95, "sketch": 28.02}, abs=0.01
    )
    assert "imagenet-testbed" in Path("placed/warnings.txt").read_text()
    Path("mine.csv").write_text(re.sub(".*imagenet_on_r.*\n", "", table))
    assert "imagenet_on_r" in str(CliRunner().invoke(app, shlex.split(command)[1:]).exception)
