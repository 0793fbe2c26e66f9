from dataclasses import replace

import numpy as np
import pytest

from effrob.report.answer import find_answer, summary
from effrob.report.methods import methods_paragraph
from effrob.report.paper_tables import paper_tables
from support.report import accuracies, study


def with_method(gain):
    """A held-out group of eight, like `mix` but for its gain in points on `shift`."""
    frame = accuracies().query("group != 'new'")
    method = frame.query("group == 'mix'").assign(group="method")
    method = method.assign(model=method["model"] + "+", shift=method["shift"] + gain)
    return frame.merge(method, how="outer")


@pytest.fixture(scope="module")
def result():
    return study()


@pytest.fixture(scope="module")
def helped():
    return study(with_method(6), ood=["shift", "other"])


def answer_to(result):
    answer = find_answer(result)
    return answer, answer.findings[0].statements


def with_model(result, model, rho, verdict):
    rows = result.robustness.copy()
    rows.loc[rows["model"] == model, "rho"] = rho
    rows.loc[rows["model"] == model, "verdict"] = verdict
    return replace(result, robustness=rows)


def with_plane(result, **values):
    """Set the plane's row for b against a, whose gaps under the lines become undecided."""
    rows = result.contrasts.copy()
    pair = (rows["group"] == "b") & (rows["against"] == "a")
    rows.loc[pair & (rows["id"] == "A+B"), list(values)] = list(values.values())
    rows.loc[pair & (rows["id"] != "A+B"), "fate"] = "undecided"
    return find_answer(replace(result, contrasts=rows))


def test_the_answer_leads_with_groups(helped):
    answer, rows = (
        find_answer(helped),
        helped.contrasts.set_index(["ood", "id", "group", "against"]),
    )
    assert answer.headline == (
        "The lines show 14 gaps between groups, counted per line and OOD set; under the plane, "
        "9 vanish, 3 shrink and 2 remain. "
        "Under the plane, method is more robust than the baseline on shift."
    )
    assert answer.findings[0].gaps[0].startswith("method lies ")
    line, plane = (rows.loc["shift", name, "b", "a"] for name in ("B", "A+B"))
    assert (
        f"b lies {-line.difference:.1f} points ({-line.high:.1f} to {-line.low:.1f}) below a under "
        f"the B line; under the plane the gap vanishes, at {abs(plane.difference):.1f} ("
    ) in "\n".join(answer.findings[0].gaps)
    lines = summary(helped).splitlines()
    assert lines[:3] == [
        f"study: {answer.headline}",
        "  On shift:",
        f"    {answer.findings[0].gaps[0]}",
    ]


@pytest.mark.slow
@pytest.mark.parametrize("copies", [1, 6])
def test_a_summary_fills_one_screen_and_keeps_a_gap_that_vanishes(copies):
    frame = with_method(6)
    sets = {f"shift{number}": frame["shift"] for number in range(copies)}
    text = summary(study(frame.assign(**sets), ood=list(sets)))
    assert 15 <= sum(-(-len(line) // 100) for line in text.splitlines()) <= 25
    assert "the gap remains" in text
    assert "the gap vanishes" in text
    assert ("on all 6 OOD sets" in text) == (copies == 6)


def test_a_summary_quotes_a_warning_and_routine_ones_last():
    frame = accuracies()
    frame.loc[0, "shift"] = np.nan
    result = study(frame, family_rules=[("one", "*")])
    assert "such as: The 23 baseline models come from only 1 family." in summary(result)
    assert "such as: shift: left out" in summary(result, printed=result.warnings[:1])
    assert summary(result, printed=result.warnings).endswith("warnings in the report.")


def test_a_gap_that_the_other_line_reverses_follows_at_once(result):
    first, second, *_ = find_answer(result).findings[0].gaps
    assert {" above a under the A line" in first, " above a under the A line" in second} == {0, 1}
    assert {" below a under the B line" in first, " below a under the B line" in second} == {0, 1}


def test_counts_of_gaps_say_how_many_are_extrapolated(helped):
    rows = helped.contrasts
    beyond = (rows["group"] == "method") & (rows["id"] == "A+B")
    rows = rows.assign(extrapolated=beyond, n_extrapolated=3 * beyond)
    headline = find_answer(replace(helped, contrasts=rows)).headline
    assert "2 remain (2 extrapolated)" in headline
    assert headline.endswith("on shift (extrapolated for 3 of 8 models).")


def test_a_gap_that_the_plane_reverses_says_so(helped):
    gaps = with_plane(helped, verdict="gain").findings[0].gaps
    assert any("below a" in gap and gap.endswith("significant the other way.") for gap in gaps)


def test_a_listed_pair_comes_first_and_the_way_it_was_asked():
    gaps = (
        find_answer(study(with_method(0), contrasts=[("mix", "method"), ("a", "b")]))
        .findings[0]
        .gaps
    )
    assert gaps[0].startswith("a lies ")
    assert gaps[2].startswith("Under the plane, mix and method are the same within 2 points: 0.0 (")
    assert not any(gap.startswith("b lies") for gap in gaps)


@pytest.mark.parametrize(
    ("limit", "remedy"),
    [("tilt", "mixtures"), ("runs", "independent runs"), ("images", "test images")],
)
def test_an_open_question_says_what_would_help(helped, limit, remedy):
    answer = with_plane(helped, verdict="none", limited_by=limit)
    assert any("b against a" in text and remedy in text for text in answer.advice)
    assert any("the gap is undecided" in gap for gap in answer.findings[0].gaps)


def test_a_group_against_the_only_baseline_group_is_said_once():
    options = {"id": "A", "baseline": "mix", "groups": ["mix", "method"], "margin": 0}
    result = study(with_method(6), ood=["shift", "other"], contrasts=[("method", "mix")], **options)
    answer = find_answer(result)
    assert answer.headline == "Under the A line, method is more robust than mix on shift."
    assert answer.advice == ["To decide method against mix on other, add more independent runs."]


def test_groups_without_mixtures_are_told_to_add_them():
    assert (
        "mixtures" in find_answer(study(groups=["a", "b"], baseline=["a", "b"], margin=1)).advice[0]
    )


def test_small_groups_are_named_as_untested(result):
    assert (
        find_answer(result).findings[0].gaps[-1] == "Not tested, for having under 3 families: new."
    )
    headline = find_answer(study(groups=["a", "new"], baseline=["a"])).headline
    assert headline.startswith(
        "No groups can be tested: new has 2 families, and a test needs 3 families. The lines show"
    )


def test_the_plane_is_judged_on_the_average_over_ood_sets(helped):
    errors = {"loo_mae": [1, 5, 1, 5, 1, 1], "logo_mae": np.nan}
    average = helped.tables["fit_average"]
    assert list(average["mae"]) == pytest.approx(
        list(helped.fits.groupby("id", sort=False)["mae"].mean())
    )
    tables = helped.tables | {"fit_average": average.assign(loo_mae=[3, 3, 1], logo_mae=np.nan)}
    said = find_answer(replace(helped, fits=helped.fits.assign(**errors), tables=tables)).prediction
    assert said.startswith("Averaged over the 2 OOD sets, the plane predicts better than any line")
    assert said.endswith("On shift and other taken alone, one line does about as well or better.")


@pytest.mark.parametrize(
    ("errors", "sentence"),
    [
        ({"loo_mae": [3, 2, 2.1]}, "no better than the B line"),
        ({"loo_mae": [2, 3, 1.95]}, "only slightly better than the A line"),
        ({"loo_mae": [2, 3, np.nan]}, "othing shows"),
        ({"loo_mae": [np.nan, np.nan, np.nan], "logo_mae": np.nan}, "othing shows"),
        ({"loo_mae": [2, 3, 1], "logo_mae": [4, 5, 9]}, "but not a new group"),
        ({"loo_mae": [2, 3, 1], "logo_mae": np.nan}, "predicts better than any line"),
    ],
)
def test_fits_are_judged_by_held_out_error_whatever_r2_says(result, errors, sentence):
    answer, said = answer_to(
        replace(result, fits=result.fits.assign(r2=[0.1, 0.1, 0.99], **errors))
    )
    assert sentence in said["Prediction"][0]
    assert sentence in answer.prediction


def test_a_gain_from_training_data_vanishes_and_a_planted_one_remains(result):
    answer, said = answer_to(with_model(result, "lopsided", [20, -9, 1], ["gain", "none", "none"]))
    assert answer.models.startswith(
        "The lines show 2 gains of single models; under the plane, 1 vanishes (1 extrapolated) "
        "and 1 remains. The largest over the plane is robust's, +"
    )
    assert said["Vanish"][1].startswith("lopsided: +")
    assert said["Remain"][1].startswith("robust: +")


def test_a_gain_that_loses_only_its_verdict_has_not_vanished(result):
    answer, said = answer_to(with_model(result, "robust", [20, 18, 17], ["gain", "gain", "none"]))
    assert answer.models.endswith("1 is undecided.")
    assert said["Undecided"][1:] == ["robust: +20.00 over the A line, +17.00 over the plane."]


def test_a_gain_that_only_the_plane_shows_is_reported(result):
    answer, said = answer_to(with_model(result, "robust", [2, 2, 9], ["none", "none", "gain"]))
    assert "plane alone shows 1 more" in answer.models
    assert said["Plane only"][1:] == ["robust: +9.00."]


def test_with_one_group_the_answer_is_on_models_and_claims_no_absence_of_gain():
    text = summary(study(groups=["mix"], baseline=["mix"]))
    assert text.startswith("study: No single model shows a significant gain")
    assert "No verdict is not proof of no gain" in text


def test_one_id_set_has_no_plane_to_speak_of():
    text = summary(study(id=["A"]))
    assert "Under the A line, b is more robust than a on shift" in text
    assert (
        "2 of 26 models show a significant gain over the A line on shift (1 extrapolated)." in text
    )
    assert "One ID set cannot tell" in text
    assert "plane" not in text


def test_many_gains_are_counted_by_group():
    frame = accuracies(per_group=60)
    frame.loc[frame["group"] == "b", "shift"] = 97.0
    _, said = answer_to(study(frame, baseline=["a", "mix"]))
    assert said["Remain"][0].startswith("61 models, above the plane too: 60 in b and 1 in new.")


def test_a_name_cannot_drive_the_terminal(result):
    assert "\x1b" not in summary(replace(result, name="\x1b[2J"))


def test_the_table_and_the_methods_have_the_contrasts(helped, result):
    table = paper_tables(helped)["contrasts"]
    assert len(table.rows) == 24
    line, _, plane = table.rows[9:12]
    assert line[:3] == plane[:3] == ["shift", "method (8)", "the baseline (24)"]
    assert (line[-1], plane[-1]) == ("gain (remains)", "gain")
    assert paper_tables(result)["contrasts"].rows[-1][-1] == "no test*"
    assert "lies within ±2 points" in methods_paragraph(helped)


def test_a_long_table_keeps_the_models_furthest_out(result, monkeypatch):
    monkeypatch.setattr("effrob.report.paper_tables.MAX_ROWS", 1)
    table = paper_tables(result)["held_out"]
    assert len(table.rows) == 1
    assert "Of 2 models, these 1 lie furthest out" in table.caption
