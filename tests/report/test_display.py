"""Display names, colours, labels and curves, and figures for a notebook."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from typer.testing import CliRunner

from effrob import api
from effrob.cli.app import app
from effrob.jobs.aggregate import write_study
from effrob.planning.check import check_config
from effrob.planning.planner import make_plan
from effrob.report.accuracy_charts import lines_chart, plane_scene
from effrob.report.views import comparisons
from effrob.spec import paths
from effrob.spec.config import Config
from effrob.spec.display import DisplaySpec
from effrob.spec.errors import Problems
from support.report import accuracies, study, with_path

NAMES = {
    "model_names": {"robust": "Ours & co"},
    "group_names": {"a": "b", "b": "Group λ"},
    "testset_names": {"A": "Set+A", "shift": "Set S"},
}


def view_of(frame=None, **display):
    return comparisons(study(frame, display=display))[0]


def test_a_family_with_an_order_is_a_curve_in_that_order():
    frame = with_path(accuracies())
    path = logit(frame.dropna().sort_values("order")[["A", "B", "shift"]].to_numpy() / 100).T
    view = view_of(frame)
    for panel, x in zip(lines_chart(view).panels, path, strict=False):
        [curve] = [line for line in panel.lines if line.style and "wise" in line.style.label]
        assert curve.kind == "curve"
        assert np.array([curve.x, curve.y])[:, :-1] == pytest.approx(np.array([x, path[2]]))
    [cloud] = [cloud for cloud in plane_scene(view).clouds if cloud.style.group == "wise"]
    assert cloud.curves[:, :-1] == pytest.approx(path)
    assert "curve" not in lines_chart(view_of(frame, curves=False)).keys
    assert "curve" not in lines_chart(view_of(frame.drop(columns="order"))).keys


def test_the_diagonal_is_optional_and_in_view_however_far_accuracy_falls():
    frame = accuracies()
    frame["shift"] /= 10
    assert "diagonal" not in lines_chart(view_of(frame)).keys
    for panel in lines_chart(view_of(frame, diagonal=True)).panels:
        [line] = [line for line in panel.lines if line.kind == "diagonal"]
        assert list(line.x) == list(line.y)
        assert panel.y.limits[1] > np.quantile(panel.x.limits, 0.25)


@pytest.mark.slow
@pytest.mark.usefixtures("undrawn")
def test_display_names_change_the_words_of_a_report_and_no_csv_file(tmp_path):
    api.write(study(), tmp_path / "plain")
    api.write(study(display=NAMES), tmp_path / "named")
    frame = accuracies().rename(columns=NAMES["testset_names"])
    frame = frame.replace({"model": NAMES["model_names"], "group": NAMES["group_names"]})
    typed = study(frame, id=["Set+A", "B"], ood=["Set S"], baseline=["b", "Group λ", "mix"])
    api.write(typed, tmp_path / "typed")
    for file in (tmp_path / "plain").rglob("*.csv"):
        named = tmp_path / "named" / file.relative_to(tmp_path / "plain")
        assert named.read_bytes() == file.read_bytes()
    for table in ("fit_quality", "coefficients"):
        named, expected = (tmp_path / f"{out}/tables/{table}.tex" for out in ("named", "typed"))
        assert named.read_bytes() == expected.read_bytes()
    assert r"Set S & Ours \& co" in (tmp_path / "named/tables/held_out.tex").read_text("utf-8")
    page = (tmp_path / "named/report.html").read_text("utf-8")
    assert "Group λ is " in page
    assert "Judged by the ID set Set+A alone" in page
    assert (tmp_path / "named/figures/lines-shift.pdf").exists()


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["lines", "plane"])
def test_a_figure_has_the_names_styles_and_labels_that_were_asked_for(kind):
    display = NAMES | {"colours": {"b": "Teal"}, "shapes": {"b": "triangle"}, "labels": "ROB*"}
    result = study(display=display)
    axes = result.figure(kind, ood="shift").axes[0]
    [points] = [line for line in axes.lines if line.get_label() == "Group λ"]
    assert (points.get_markerfacecolor(), points.get_marker()) == ("#008080", "^")
    assert axes.get_xlabel().startswith("Set+A")
    [label] = axes.texts
    assert label.get_text() == "Ours & co"
    assert axes.figure._repr_png_().startswith(b"\x89PNG")
    [held_out] = [line for line in axes.lines if line.get_label() == "new (held out)"]
    assert np.abs(held_out.get_xydata() - label.xy).sum(axis=1).min() < 1e-6


@pytest.mark.slow
def test_labels_on_a_cluster_do_not_overlap():
    figure = study(display={"labels": ["*-3", "*-4"]}).figure("edge-on")
    figure.draw_without_rendering()
    boxes = [label.get_bbox_patch().get_window_extent() for label in figure.axes[0].texts]
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * 6


def test_a_figure_that_does_not_exist_is_refused():
    result = study(id=["A"])
    for kind, ood, message in [
        ("line", None, "Did you mean 'lines'"),
        ("lines", "shfit", "Did you mean 'shift'"),
        ("plane", None, "It has lines, contrasts"),
    ]:
        with pytest.raises(api.EffrobError, match=message):
            result.figure(kind, ood=ood)


def test_thirty_five_groups_look_different_and_a_users_choice_is_no_one_elses():
    groups = [f"g{index}" for index in range(35)]
    for display in (DisplaySpec(), DisplaySpec(colours={"g1": "#0072B2"}, shapes={"g1": "circle"})):
        styled = display.with_styles(groups[: 35 - len(display.colours)])
        looks = list(zip(styled.colours.values(), styled.shapes.values(), strict=True))
        assert len(set(looks)) == len(looks)
        assert styled.with_styles(reversed(styled.colours)) == styled


@pytest.mark.parametrize(
    ("display", "message"),
    [
        ({"colours": {"mixx": "red"}}, "display.colours: 'mixx' is no group. Did you mean 'mix'"),
        ({"colours": {"a": "reed"}}, "'reed' is no colour. Did you mean 'red'"),
        ({"colours": {"a": "red;x:url(y)"}}, "expected a colour"),
        ({"colours": {"a": None}}, "in quotes"),
        ({"shapes": {"a": "sqare"}}, "Did you mean 'square'"),
        ({"labels": "robst"}, "matches no model. Did you mean 'robust'"),
        ({"group_names": {"a": "b"}}, "'a' and 'b' would both be shown as 'b'"),
        ({"testset_names": {"shfit": "S"}}, "'shfit' is no test set"),
        ({"label": "robust"}, "Did you mean 'labels'"),
    ],
)
def test_a_mistake_in_the_settings_is_named(display, message):
    with pytest.raises(api.EffrobError, match=message):
        study(id=["A"], display=display)


@pytest.mark.slow
@pytest.mark.usefixtures("undrawn")
def test_the_flags_of_fit_are_the_settings(tmp_path):
    frame = accuracies().replace({"model": {"robust": "w:alpha=1"}})
    frame.to_csv(tmp_path / "table.csv", index=False)
    arguments = ["fit", tmp_path / "table.csv", "--out", tmp_path / "out", "--resamples", "100"]
    arguments += ["--id", "A", "--ood", "shift", "--baseline", "a", "--diagonal", "--no-curves"]
    arguments += ["--model-name", "w:alpha=1 = λ = 1", "--group-name", "a=x=y", "--label", "w*"]
    arguments += ["--testset-name", "A=Set A", "--color", "a=red", "--shape", "a=cross"]
    assert CliRunner().invoke(app, list(map(str, arguments))).exit_code == 0
    assert api.open_study(str(tmp_path / "out")).display == DisplaySpec(
        model_names={"w:alpha=1": "λ = 1"},
        group_names={"a": "x=y"},
        testset_names={"A": "Set A"},
        colours={"a": "#ff0000"},
        shapes={"a": "cross"},
        labels=["w*"],
        diagonal=True,
        curves=False,
    )
    assert "w:alpha=1" in set(pd.read_csv(tmp_path / "out/robustness.csv")["model"])


@pytest.fixture
def two_studies(tmp_path, monkeypatch):
    """Alone, each would give the first style to another group."""
    monkeypatch.chdir(tmp_path)
    accuracies().to_csv("table.csv", index=False)
    shared = {"id": ["A"], "ood": ["shift"], "tables": ["table.csv"], "resamples": 100}
    studies = {
        "one": shared | {"baseline": ["a", "b"]},
        "two": shared | {"baseline": ["mix"], "groups": ["mix", "new", "b"]},
    }
    return lambda **display: Config(studies=studies, display=display)


@pytest.mark.slow
@pytest.mark.usefixtures("undrawn")
def test_a_group_looks_the_same_in_every_study_of_a_project(two_studies):
    plan, looks = make_plan(two_studies(colours={"b": "teal"})), []
    for name in plan.studies:
        write_study(plan, name, paths.RESULTS)
        [view] = comparisons(api.open_study(name))
        looks.append({key[0]: (style.colour, style.shape) for key, style in view.styles.items()})
    assert looks[1].items() < looks[0].items()
    assert looks[1]["b"][0] == "#008080"
    assert len(set(looks[0].values())) == 4


def test_a_run_and_a_check_refuse_a_name_that_no_study_has(two_studies):
    config, problems = two_studies(model_names={"robst": "Ours"}, labels="lop*"), Problems()
    with pytest.raises(api.EffrobError, match="'robst' is no model"):
        make_plan(config)
    check_config(config, problems)
    assert [message.split(":")[0] for message in problems.messages] == ["display.model_names"]
