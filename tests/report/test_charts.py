import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logit

from effrob.analysis.scales import SCALES
from effrob.report.accuracy_charts import edge_on_chart, lines_chart, plane_scene
from effrob.report.axes import percent_axis
from effrob.report.contrast_chart import average_chart, contrasts_chart
from effrob.report.gallery import charts
from effrob.report.rho_charts import models_chart
from effrob.report.views import comparisons
from effrob.report.wording import number
from support.report import accuracies, study, with_path

PERCENT = st.floats(0.002, 99.998)


@pytest.fixture(scope="module")
def view():
    return comparisons(study())[0]


def oracle(frame, columns):
    x = sm.add_constant(logit(frame[columns].to_numpy() / 100))
    return sm.OLS(logit(frame["shift"].to_numpy() / 100), x).fit()


@given(st.sampled_from(list(SCALES.values())), PERCENT, PERCENT, st.sampled_from([6, 10]))
def test_ticks_stand_where_their_labels_say_and_apart(scale, a, b, most):
    axis = percent_axis("", scale, scale.forward([a, b]), most)
    low, high = axis.limits
    assert scale.inverse(axis.ticks) == pytest.approx([float(label) for label in axis.labels])
    assert 2 <= len(axis.ticks) <= most + 1
    assert low - 1e-9 <= min(axis.ticks) < max(axis.ticks) <= high + 1e-9
    assert np.diff(axis.ticks).min() >= 0.999 * (high - low) / most


def test_lines_and_bands_agree_with_statsmodels(view):
    frame = accuracies()
    for name, panel in zip("AB", lines_chart(view).panels, strict=True):
        pooled = oracle(frame[frame["group"] != "new"], [name])
        (along, _), (low, high) = np.split(panel.band.x, 2), np.split(panel.band.y, 2)
        band = pooled.get_prediction(sm.add_constant(along)).conf_int()
        assert np.column_stack([low, high[::-1]]) == pytest.approx(band)
        assert [line.style.label for line in panel.lines[1:]] == ["a", "b", "mix"]
        for line in panel.lines:
            fit = (
                oracle(frame[frame["group"] == line.style.label], [name]) if line.style else pooled
            )
            assert line.y == pytest.approx(fit.predict(sm.add_constant(line.x)))


def test_edge_on_puts_each_model_at_its_prediction(view):
    frame = accuracies().set_index("model")
    plane = oracle(frame[frame["group"] != "new"], ["A", "B"])
    for points in edge_on_chart(view).panels[0].points:
        rows = logit(frame.loc[view.full.models["model"][points.hover], ["A", "B", "shift"]] / 100)
        assert points.x == pytest.approx(
            plane.params[0] + rows.to_numpy()[:, :2] @ plane.params[1:]
        )
        assert points.y == pytest.approx(rows["shift"].to_numpy())


def test_the_plane_is_cut_to_the_axes(view):
    scene = plane_scene(view)
    for values, axis in zip(scene.outline, (scene.x, scene.y, scene.z), strict=True):
        assert values.min() == pytest.approx(axis.limits[0])
        assert values.max() <= axis.limits[1]


def test_each_row_of_the_model_chart_is_the_model_that_its_label_names(view):
    for panel, score in zip(models_chart(view).panels, view.scores, strict=True):
        label = dict(zip(panel.y.ticks, panel.y.labels, strict=True))
        drawn = {
            label[y]: x for points in panel.points for x, y in zip(points.x, points.y, strict=True)
        }
        assert drawn == score.models.set_index("model")["rho"].to_dict()


def test_the_plane_lies_where_the_fit_says_and_stems_end_on_it(view):
    frame, scene = accuracies(), plane_scene(view)
    plane = oracle(frame[frame["group"] != "new"], ["A", "B"]).params
    for x, y, z in [scene.outline, *((cloud.x, cloud.y, cloud.foot) for cloud in scene.clouds)]:
        assert z == pytest.approx(plane[0] + plane[1] * x + plane[2] * y)


def test_each_gap_stands_in_its_pairs_row_with_its_interval_and_verdict(view):
    rows = study().contrasts.set_index(["id", "group", "against"])
    [panel] = contrasts_chart(view).panels
    pairs = [label.split("\nvs ") for label in panel.y.labels]
    assert len(pairs) == len(rows) / 3
    for fit, points in zip(["A", "B", "A+B"], panel.points, strict=True):
        for x, y, low, high, said in zip(
            points.x, points.y, *points.x_span, points.notes, strict=True
        ):
            row = rows.loc[(fit, *pairs[round(-y)])]
            assert [x, low, high] == pytest.approx([row.difference, row.low, row.high], nan_ok=True)
            note = "no test" if np.isnan(row.p_value) else row.verdict
            assert said == (f"{note}†" if row.extrapolated else note)


def test_the_average_has_each_fits_interval_above_each_sets_own_gap(view):
    result = study(ood=["shift", "other"])
    rows = result.contrasts.set_index(["ood", "id", "group", "against"])
    [panel] = average_chart(comparisons(result)[0]).panels
    pairs = [label.split("\nvs ") for label in panel.y.labels]
    keys = [*(("(average)", fit) for fit in ("A", "B", "A+B")), ("shift", "A+B"), ("other", "A+B")]
    for key, points in zip(keys, panel.points, strict=True):
        expected = rows.loc[[(*key, *pairs[round(-y)]) for y in points.y]]
        assert len(expected) == 4
        assert points.x == pytest.approx(expected["difference"].to_numpy())
        if key[0] == "(average)":
            assert points.x_span[0] == pytest.approx(expected["low"].to_numpy(), nan_ok=True)
    assert average_chart(view) is None


def test_an_extrapolated_verdict_has_a_dagger_and_its_key():
    frame = accuracies()
    frame.loc[frame["group"] == "mix", "A"] += 12
    chart = contrasts_chart(comparisons(study(frame, id=["A"], baseline=["b"]))[0])
    assert chart.keys["†"] == "extrapolated for some models"
    assert "loss†" in chart.panels[0].points[0].notes


def test_of_many_gaps_the_chart_keeps_those_with_a_verdict():
    frame = accuracies(per_group=20)
    frame.loc[frame["group"] == "mix", "group"] = [f"lone-{index}" for index in range(20)]
    [view] = comparisons(study(frame, baseline=["a", "b"]))
    [panel] = contrasts_chart(view).panels
    assert panel.title == "11 of 22 pairs"
    assert "b\nvs a" in panel.y.labels


@pytest.mark.parametrize("changes", [{}, {"id": ["A"], "sizes": {}}])
def test_every_bar_band_and_line_has_its_key_and_no_key_is_idle(changes):
    [view] = comparisons(study(with_path(accuracies()), **changes))
    for kind, chart in charts(view).items():
        panels = getattr(chart, "panels", None)
        if panels:
            spans = [points.x_span or points.y_span for panel in panels for points in panel.points]
            assert any(spans) == bool({"bar", "x-bar"} & chart.keys.keys()), kind
            assert any(panel.band for panel in panels) == ("band" in chart.keys), kind
            strokes = {line.kind for panel in panels for line in panel.lines}
            others = {"bar", "x-bar", "band", "fit", "†"}
            assert strokes - {"fit"} == chart.keys.keys() - others, kind
            notes = [note for panel in panels for points in panel.points for note in points.notes]
            assert ("†" in "".join(notes)) == ("†" in chart.keys), kind


def test_an_accuracy_at_the_edge_has_a_finite_place_and_bar():
    frame = accuracies()
    frame.loc[0, "shift"], frame.loc[1, "A"] = 0, 100
    for points in lines_chart(comparisons(study(frame))[0]).panels[0].points:
        assert np.isfinite([points.x, points.y, *points.x_span, *points.y_span]).all()


def test_numbers_print_without_a_negative_zero():
    values = (-0.001, 1.236, -2, float("nan"))
    assert [number(value, signed=True) for value in values] == ["0.00", "+1.24", "−2.00", "–"]
