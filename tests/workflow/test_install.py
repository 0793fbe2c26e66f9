"""The package away from its checkout."""

import math
import subprocess
import sys
import zipfile

import pandas as pd
import pytest

from effrob.spec import bundle
from support.project import Project, jobs_in


@pytest.fixture
def project(tmp_path):
    """An empty folder, with effrob from a wheel."""
    subprocess.run([sys.executable, "-m", "build", "-o", tmp_path, bundle.ROOT], check=True)
    project = Project(tmp_path / "work")
    project.site = tmp_path / "site packages"
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(project.site)
    project.env = {"PYTHONPATH": str(project.site)}
    return project


@pytest.mark.long
def test_the_demo_runs_from_a_wheel_in_a_folder_with_a_space(project):
    output = project.effrob("demo", "my study")
    assert sum(math.ceil(len(line) / 100) for line in output.splitlines()) <= 35  # one screen
    log = (project.folder / "my study/results/logs/run.log").read_text()
    assert str(project.site / "effrob/bundle/workflow") in log
    assert output.rstrip().endswith("report.html")
    study = next((project.folder / "my study/results/studies").iterdir())
    fits = pd.read_csv(study / "fits.csv")
    assert list(fits.id) == ["mnist", "optdigits", "mnist+optdigits"]
    assert fits.n_models.min() >= 18
    assert not pd.read_csv(study / "robustness.csv").in_baseline.all()
    contrasts = pd.read_csv(study / "contrasts.csv")
    gaps = contrasts.query("group == 'optdigits' and against == 'mnist'").set_index("id")
    assert list(gaps.verdict[["mnist", "optdigits"]]) == ["gain", "loss"]
    assert (study / "summary.txt").read_text() in output
    assert "Nothing to be done" in project.effrob("demo", "my study")


def test_a_wheel_plans_the_demo_and_has_every_starter(project):
    assert jobs_in(project.effrob("demo", "my study", "-n"))["study"] == 1
    for starter in bundle.STARTERS.glob("*.yaml"):
        project.effrob("init", starter.stem, "--study", starter.stem)
        assert (
            project.folder / starter.stem / "config/config.yaml"
        ).read_text() == starter.read_text()
    assert "exists" in project.effrob("init", "my study", succeeds=False)
