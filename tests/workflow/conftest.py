import os

import pytest
from filelock import FileLock

from effrob.planning.planner import make_plan
from effrob.spec.config import load_config
from support.plans import outdated_in
from support.project import Project, tiny_study


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A study that has run to its end, once for all of pytest's workers. Not to be changed."""
    own = tmp_path_factory.getbasetemp()
    root = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    with FileLock(root / "finished.lock"):
        if not (log := root / "finished.log").exists():
            log.write_text(tiny_study(root / "finished").run())
    project = Project(root / "finished")
    project.output = log.read_text()
    return project


@pytest.fixture
def project(finished, tmp_path):
    return finished.copy_to(tmp_path / "a project's folder")


@pytest.fixture
def plan(project, monkeypatch):
    """Plans the project as it is now, in this process."""
    monkeypatch.chdir(project.folder)

    def make():
        project.save()
        return make_plan(load_config())

    return make


@pytest.fixture
def pending(plan):
    return lambda: {(p.model, p.testset) for p in plan().pairs if not p.done}


@pytest.fixture
def outdated(plan):
    return lambda: outdated_in(plan())
