from dataclasses import replace

import numpy as np
import pytest

from effrob.report.answer import find_answer, summary
from effrob.report.views import comparisons
from support.report import accuracies, study


@pytest.fixture(scope="module")
def result():
    return study()


def answer_to(result):
    answer = find_answer(comparisons(result))
    return answer.headline, answer.findings[0].statements


def with_errors(result, **columns):
    return replace(result, fits=result.fits.assign(**columns))


def with_model(result, model, rho, verdict):
    rows = result.robustness.copy()
    rows.loc[rows["model"] == model, "rho"] = rho
    rows.loc[rows["model"] == model, "verdict"] = verdict
    return replace(result, robustness=rows)


def test_a_gain_from_training_data_vanishes_and_a_planted_one_remains(result):
    headline, said = answer_to(result)
    assert headline == (
        "On shift, the plane predicts a new model better than any line. "
        "Of 2 apparent gains over a line, 1 vanishes and 1 remains."
    )
    assert said["Vanish"][1].startswith("lopsided: +")
    assert "extrapolated" in said["Vanish"][0]
    assert said["Remain"][1].startswith("robust: +")


@pytest.mark.parametrize(
    ("errors", "sentence", "better"),
    [
        ({"loo_mae": [3, 2, 2.1]}, "no better than the B line", False),
        ({"loo_mae": [2, 3, 1.95]}, "only slightly better than the A line", False),
        ({"loo_mae": [2, 3, np.nan]}, "Nothing shows", False),
        ({"loo_mae": [np.nan, np.nan, np.nan], "logo_mae": np.nan}, "Nothing shows", False),
        ({"loo_mae": [2, 3, 1], "logo_mae": [4, 5, 9]}, "but not a new group", True),
        ({"loo_mae": [2, 3, 1], "logo_mae": np.nan}, "better than any line.", True),
    ],
)
def test_fits_are_judged_by_held_out_error_whatever_r2_says(result, errors, sentence, better):
    headline, said = answer_to(with_errors(result, r2=[0.1, 0.1, 0.99], **errors))
    assert sentence in said["Prediction"][0]
    assert ("better than any line" in headline) == better
    assert ("not a new group" in headline) == ("not a new group" in sentence)


def test_a_gain_that_loses_only_its_verdict_has_not_vanished(result):
    headline, said = answer_to(with_model(result, "robust", [20, 18, 17], ["gain", "gain", "none"]))
    assert headline.endswith("1 vanishes, none remains and 1 is undecided.")
    assert said["Undecided"][1:] == ["robust: +20.00 over the A line, +17.00 over the plane."]


def test_a_gain_that_only_the_plane_shows_is_reported(result):
    headline, said = answer_to(with_model(result, "robust", [2, 2, 9], ["none", "none", "gain"]))
    assert headline.endswith("The plane alone shows 1 more.")
    assert said["Plane only"][1:] == ["robust: +9.00."]


def test_without_verdicts_the_answer_claims_no_absence_of_gain():
    text = summary(study(groups=["a", "b", "mix"]))
    assert "No model shows a significant gain" in text
    assert "No verdict is not proof of no gain" in text
    assert "anish" not in text


def test_one_id_set_has_no_plane_to_speak_of():
    text = summary(study(id=["A"]))
    assert "2 of 26 models show a significant gain over the A line on shift." in text
    assert "One ID set cannot tell" in text
    assert "plane" not in text


def test_many_gains_are_counted_by_group_and_keep_the_summary_short():
    frame = accuracies(per_group=60)
    frame.loc[frame["group"] == "b", "shift"] = 97.0
    text = summary(study(frame, baseline=["a", "mix"]))
    assert "61 models, above the plane too: 60 in b and 1 in new." in text
    assert len(text.splitlines()) < 12


def test_a_name_cannot_drive_the_terminal(result):
    assert "\x1b" not in summary(replace(result, name="\x1b[2J"))
