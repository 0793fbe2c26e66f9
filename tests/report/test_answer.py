import re
from dataclasses import replace

import numpy as np
import pytest

from effrob.report.answer import find_answer, summary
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


def with_first_pair(result, **values):
    """The answer, with these values in the held-out group's rows under the plane."""
    rows = result.contrasts.copy()
    chosen = (rows["group"] == "method") & (rows["id"] == "A+B")
    rows.loc[chosen, list(values)] = list(values.values())
    return find_answer(replace(result, contrasts=rows))


def test_the_answer_opens_with_the_held_out_groups_average(helped):
    rows = helped.contrasts.query("id == 'A+B' and group == 'method'").set_index("ood")
    mean, answer = rows.loc["(average)"], find_answer(helped)
    assert answer.headline == (
        f"method is {mean.difference:.1f} points more accurate on average over the 2 OOD sets than "
        f"the baseline predicts from both ID sets (95% CI {mean.low:.1f} to {mean.high:.1f}, 8 "
        "runs): a significant gain."
    )
    assert answer.opening[0].startswith(
        f"By OOD set: +{rows.difference['shift']:.1f} on shift (a significant gain) and "
    )
    assert summary(helped).startswith(f"study: {answer.headline}\n  {answer.opening[0]}")


def test_the_primary_contrast_leads_the_way_it_was_asked_and_also_when_it_ties():
    answer = find_answer(study(with_method(6), primary=("a", "b"), margin=20))
    assert answer.headline.startswith("a is ")
    assert "than b at equal accuracy on both ID sets (95% CI" in answer.headline
    assert answer.headline.endswith("8 runs against 8): the same, to within 20 points.")
    assert answer.opening[0].startswith("Judged by the ID set ")
    assert {" more accurate", " less accurate"} <= set(
        re.findall(r" \w+ accurate", answer.opening[0])
    )
    assert "different training data" in answer.opening[0]
    assert not any(text.startswith("b is") for text in answer.others)


def test_a_group_that_was_not_tested_does_not_read_as_one_that_failed(result):
    answer = find_answer(result)
    assert answer.headline.startswith("new is ")
    assert answer.headline.endswith(
        "not tested, because new has 2 independent runs, and a test needs 3."
    )
    assert answer.advice[0].endswith("training runs, such as more seeds.")
    assert answer.held_out[1].startswith("robust is ")


def test_one_model_without_a_group_leads_the_answer():
    frame = accuracies().query("model != 'lopsided'").replace("new", "other")
    answer = find_answer(study(frame.query("group in ('mix', 'other')"), baseline="mix"))
    assert answer.headline.startswith("robust is ")
    assert answer.headline.endswith("a significant gain for a single model.")
    assert not answer.advice


@pytest.mark.parametrize(
    ("values", "verdict", "remedy"),
    [
        ({"reason": "fails the bend"}, "because a curve in the baseline", "ID accuracies like"),
        ({"reason": "fails the correction for noise"}, "because sampling noise", "more ID test"),
        ({"limited_by": "runs", "low": -1}, "): not significant.", "independent training runs"),
        ({"limited_by": "images"}, "adjusted for the other comparisons", "more test images"),
        ({"limited_by": "tilt", "in_baseline": True}, "not significant", "mixtures"),
    ],
)
def test_an_open_question_says_why_and_what_would_settle_it(helped, values, verdict, remedy):
    answer = with_first_pair(helped, verdict="none", **values)
    assert verdict in answer.headline
    assert answer.advice[0].startswith("To settle whether method differs from the baseline")
    assert remedy in answer.advice[0]


def test_a_loss_has_the_signs_of_the_tables_in_its_interval(helped):
    headline = with_first_pair(helped, difference=-1.7, low=-6.5, high=3.3).headline
    assert "1.7 points less accurate" in headline
    assert "95% CI −6.5 to +3.3" in headline


def test_an_extrapolated_gap_says_so(helped):
    assert "extrapolated for 3 of 8 models)" in with_first_pair(helped, n_extrapolated=3).headline


def test_the_answer_says_which_of_two_numbers_to_cite(helped):
    assert any(
        text.startswith("Cite the gap of 9.0")
        for text in with_first_pair(helped, difference=9).opening
    )


@pytest.mark.slow
@pytest.mark.parametrize("copies", [1, 8])
def test_a_summary_fills_one_screen_and_warns_once_for_all_sets(copies):
    frame = with_method(6)
    frame.loc[0, "shift"] = np.nan
    sets = {f"shift{number}": frame["shift"] for number in range(copies)}
    result = study(frame.assign(**sets), ood=list(sets))
    text = summary(result)
    assert sum(-(-len(line) // 100) for line in text.splitlines()) <= 25
    assert "different training data" in text
    assert ("it ranges from" in text) == (copies == 8)
    (left_out,) = (warning for warning in result.warnings if "left out" in warning)
    assert left_out.startswith(f"On {', '.join(sets)}: ")
    assert len(result.warnings) <= 4


def test_a_summary_quotes_a_warning_and_routine_ones_last():
    frame = accuracies()
    frame.loc[0, "shift"] = np.nan
    result = study(frame, family_rules=[("one", "*")])
    assert "such as: The 23 baseline models come from only 1 independent run" in summary(result)
    assert "such as: On shift: left out" in summary(result, printed=result.warnings[:1])
    assert summary(result, printed=result.warnings).endswith("warnings in the report.")


def test_a_group_against_the_only_baseline_group_is_said_once():
    options = {"id": "A", "baseline": "mix", "groups": ["mix", "method"]}
    answer = find_answer(study(with_method(6), contrasts=[("method", "mix")], **options))
    assert "on shift than mix at equal accuracy on A (" in answer.headline
    assert not answer.others


def test_groups_without_mixtures_are_told_to_add_them():
    answer = find_answer(study(groups=["a", "b"], baseline=["a", "b"], margin=1))
    assert "mixtures" in answer.advice[0]


def test_one_models_average_leads_where_there_are_several_sets():
    frame = accuracies().query("model != 'lopsided'").replace("new", "other")
    result = study(frame.query("group in ('mix', 'other')"), baseline="mix", ood=["shift", "other"])
    rho = result.robustness.query("model == 'robust' and id == 'A+B'")["rho"].mean()
    answer = find_answer(result)
    assert answer.headline.startswith(f"robust is {rho:.1f} points more accurate on average")
    assert len(answer.opening) == 2


def test_many_small_groups_share_one_sentence():
    frame = accuracies()
    frame.loc[frame["group"] == "new", "group"] = ["x", "y"]
    assert find_answer(study(frame)).findings[0].gaps[-1] == (
        "Not tested, because a test needs 3 independent runs: x and y."
    )


def test_the_plane_is_judged_on_the_average_over_ood_sets(helped):
    errors = {"loo_mae": [1, 5, 1, 5, 1, 1], "logo_mae": np.nan}
    average = helped.tables["fit_average"]
    assert list(average["mae"]) == pytest.approx(
        list(helped.fits.groupby("id", sort=False)["mae"].mean())
    )
    tables = helped.tables | {"fit_average": average.assign(loo_mae=[3, 4, 1], logo_mae=np.nan)}
    said = find_answer(replace(helped, fits=helped.fits.assign(**errors), tables=tables)).prediction
    assert said.startswith("Together, the ID sets predict better than any alone.")
    assert "1.0 points from both ID sets, 4.0 from B and 3.0 from A, on average" in said
    assert said.endswith("On shift and other, a single ID set does about as well or better.")


@pytest.mark.parametrize(
    ("errors", "sentence"),
    [
        ({"loo_mae": [3, 2, 2.1]}, "no better than B alone"),
        ({"loo_mae": [2, 3, 1.95]}, "only slightly better than A alone"),
        ({"loo_mae": [2, 3, np.nan]}, "Nothing shows"),
        ({"loo_mae": [np.nan, np.nan, np.nan], "logo_mae": np.nan}, "Nothing shows"),
        ({"loo_mae": [2, 3, 1], "logo_mae": [4, 5, 9]}, "but not a new group"),
        ({"loo_mae": [2, 3, 1], "logo_mae": np.nan}, "predict better than any alone"),
    ],
)
def test_fits_are_judged_by_held_out_error_whatever_r2_says(result, errors, sentence):
    answer, said = answer_to(
        replace(result, fits=result.fits.assign(r2=[0.1, 0.1, 0.99], **errors))
    )
    assert sentence in said["Prediction"][0]
    assert sentence in answer.prediction


def test_a_gain_from_training_data_is_apparent_and_a_planted_one_is_not(result):
    answer, said = answer_to(with_model(result, "lopsided", [20, -9, 1], ["gain", "none", "none"]))
    assert answer.models.startswith("1 of the 26 single models is significantly more accurate")
    assert "The largest gain is robust's" in answer.models
    assert answer.models.endswith("Judged by one ID set alone, 1 more model would be.")
    assert said["Apparent gains"][1].startswith("lopsided: +")
    assert said["Gains"][1].startswith("robust: +")


def test_a_gain_that_loses_only_its_verdict_is_uncertain(result):
    _, said = answer_to(with_model(result, "robust", [20, 18, 17], ["gain", "gain", "none"]))
    assert said["Uncertain gains"][1:] == [
        "robust: +17.0 points from both ID sets, and +20.0 from A alone."
    ]


def test_with_one_group_the_answer_is_on_models_and_claims_no_absence_of_gain():
    text = summary(study(groups=["mix"], baseline=["mix"]))
    assert text.startswith("study: No single model is significantly more accurate")
    assert "a gain is still possible" in text


def test_one_id_set_has_no_plane_to_speak_of():
    text = summary(study(id=["A"]))
    assert "more accurate on shift than a at equal accuracy on A (" in text
    assert "With one ID set, a gain may only reflect different training data." in text
    assert "both ID sets" not in text


def test_many_gains_are_counted_by_group():
    frame = accuracies(per_group=60)
    frame.loc[frame["group"] == "b", "shift"] = 97.0
    _, said = answer_to(study(frame, baseline=["a", "mix"]))
    assert said["Gains"][0].startswith(
        "61 models significantly above the prediction from both ID sets: 60 in b and 1 in new."
    )


def test_a_name_cannot_drive_the_terminal(result):
    assert "\x1b" not in summary(replace(result, name="\x1b[2J"))


def test_the_table_has_the_contrasts(helped, result):
    table = paper_tables(helped)["contrasts"]
    assert len(table.rows) == 36
    line, _, plane = table.rows[9:12]
    assert line[:3] == plane[:3] == ["shift", "method (8)", "the baseline (24)"]
    assert (line[-1], plane[-1]) == ("gain (remains)", "gain")
    assert paper_tables(result)["contrasts"].rows[-1][-1] == "no test†"


def test_a_long_table_keeps_the_models_furthest_out(result, monkeypatch):
    monkeypatch.setattr("effrob.report.paper_tables.MAX_ROWS", 1)
    table = paper_tables(result)["held_out"]
    assert len(table.rows) == 1
    assert "Of 2 models, these 1 have the most extreme values" in table.caption
