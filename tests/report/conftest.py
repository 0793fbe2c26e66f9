import pytest

from effrob import api
from support.browser import PHONE, chromium, load, tab
from support.report import AWKWARD, accuracies, skip_figures, study, with_path


def awkward_study(**changes):
    frame = with_path(accuracies())
    frame.loc[[0, 1, 8, 9], "model"] = AWKWARD
    frame.loc[[0, 1, 8, 9], "group"] = "_<i>$g$</i>"
    display = {"labels": ["$x$"], "diagonal": True}
    return study(frame, ood=["shift", "other"], name="<b>s</b>", display=display, **changes)


@pytest.fixture
def undrawn(monkeypatch):
    skip_figures(monkeypatch)


@pytest.fixture(scope="session")
def written(tmp_path_factory):
    """Every output of a study with two OOD sets, in which awkward names are held out."""
    out = tmp_path_factory.mktemp("a study")
    api.write(awkward_study(), out)
    return out


@pytest.fixture(scope="session", params=[1, 2, 3], ids=["1 ID set", "2 ID sets", "3 ID sets"])
def any_study(request, tmp_path_factory):
    """The number of ID sets, and the page of such a study."""
    changes = {
        1: {"id": ["A"], "sizes": {}, "scale": "linear"},
        2: {},
        3: {"id": ["A", "B", "C"], "scale": "probit"},
    }[request.param]
    with pytest.MonkeyPatch.context() as monkeypatch:
        skip_figures(monkeypatch)
        return request.param, api.write(awkward_study(**changes), tmp_path_factory.mktemp("ids"))


@pytest.fixture(scope="package")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="package")
def desktop(browser):
    with tab(browser) as page:
        yield page


@pytest.fixture(scope="package")
def phone(browser):
    with tab(browser, **PHONE) as page:
        yield page


@pytest.fixture
def page(desktop, written):
    return load(desktop, written / "report.html")
