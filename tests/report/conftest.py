import pytest

from effrob import api
from support.report import AWKWARD, accuracies, chromium, study


@pytest.fixture(scope="session")
def written(tmp_path_factory):
    """Every output of a study with two OOD sets, in which awkward names are held out."""
    frame = accuracies()
    frame.loc[[0, 1, 8, 9], "model"] = AWKWARD
    frame.loc[[0, 1, 8, 9], "group"] = "_<i>$g$</i>"
    out = tmp_path_factory.mktemp("a study")
    api.write(study(frame, ood=["shift", "other"], name="<b>s</b>"), out)
    return out


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def undrawn(monkeypatch):
    """Skips the paper's figures, which take most of a report's time."""
    monkeypatch.setattr("effrob.report.study_report.render", lambda _: {"pdf": b"", "png": b""})
