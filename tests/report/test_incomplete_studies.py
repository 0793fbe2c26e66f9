"""What the answer and the first table say where models lack a set, or have no group."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from effrob import api
from effrob.analysis.readings import Remarks
from effrob.report.answer import as_text, find_answer
from effrob.report.latex import latex_text
from effrob.report.main_table import main_table
from effrob.report.methods import methods
from effrob.report.renaming import displayed
from effrob.spec.display import DisplaySpec
from effrob.spec.provenance import StudyProvenance


def models(group, accuracies, gain, prefix=None):
    x = np.array(accuracies, dtype=float)
    scaled = np.outer(logit(x / 100), [0.9, 0.8]) - [0.5, 1] + gain
    shifted = 100 * expit(scaled + 0.02 * np.sin(np.outer(x, [7, 11])))
    names = [f"{prefix or group}{number}" for number in range(len(x))]
    columns = {"model": names, "group": group, "val": x, "s1": shifted[:, 0], "s2": shifted[:, 1]}
    return pd.DataFrame(columns)


def fit(*groups, lacking="nothing", **options):
    frame = pd.concat([models("std", range(55, 91, 3), 0), *groups], ignore_index=True)
    frame.loc[frame["model"].str.startswith(lacking), "s2"] = np.nan
    options = {"id": "val", "ood": ["s1", "s2"], "baseline": "std", "resamples": 200} | options
    return api.fit(frame, **options)


def average(result):
    return result.contrasts.query("ood == '(average)'").iloc[0]


def test_the_average_is_over_the_models_that_have_every_set():
    complete = models("ours", [62, 66, 70], 0)
    result = fit(complete, models("ours", range(60, 76, 2), 0.5, "x"), lacking="x")
    numbers = ["n_models", "n_families", "difference", "low", "high", "p_value"]
    assert list(average(result)[numbers]) == pytest.approx(list(average(fit(complete))[numbers]))
    assert average(result).verdict != "gain"
    assert result.contrasts.query("ood == 's1'").n_models.item() == 11
    assert "lack an OOD set, so it has 3 of 11." in as_text(result)


@pytest.mark.parametrize(
    ("lacking", "cause"), [("ours2", "2 independent runs"), ("ours", "no model")]
)
def test_a_missing_accuracy_is_not_taken_for_too_few_runs(lacking, cause):
    answer = find_answer(fit(models("ours", [62, 66, 70], 0.3), lacking=lacking, primary="ours"))
    assert f"ours has {cause} with an accuracy on every OOD set" in answer.headline
    (advice,) = answer.advice
    assert "missing" in advice
    assert not any(text.startswith("Cite") for text in answer.opening)


def test_an_average_gain_does_not_hide_a_loss_on_one_set():
    result = fit(models("a", [62, 66, 70, 74], 0.8), models("b", [61, 65, 69, 73], [0.6, -0.3]))
    (other,) = find_answer(result).others
    assert "a significant gain. By OOD set" in other
    assert "on s2 (a significant loss)" in other


def test_a_few_models_without_a_group_are_reported_one_by_one():
    result = fit(models("other", [62, 66, 70], 0.3, "mine"))
    assert find_answer(result).headline.startswith("mine0 is ")
    table = main_table(result)
    assert [row[0] for row in table.blocks[-1]] == [f"mine{n} (held out)" for n in range(3)]
    assert "not on their average" in table.caption


def test_id_accuracies_on_fewer_classes_are_called_that():
    mine = {"model": ["mine"], "imagenet": [63.3], "imagenet_on_r": [88.1], "r": [69.0]}
    result = api.fit(pd.DataFrame(mine), saved="taori2020", ood="r", resamples=200)
    named = displayed(replace(result, display=DisplaySpec(testset_names={"r": "ImageNet-R"})))
    assert "on the classes that the ID sets share with ImageNet-R" in main_table(named).caption
    assert "For ImageNet-R, we used ID" in methods(named, StudyProvenance()).as_text()[0]


def test_greek_letters_print_as_themselves():
    assert latex_text("β-VAE λ Δ") == r"$\beta$-VAE $\lambda$ $\Delta$"


def test_one_warning_for_several_sets_has_the_largest_figure():
    remarks = Remarks()
    for ood, share in (("c", 12), ("r", 32), ("s", 20)):
        remarks.warn(f"up to {share}%", on=ood, topic="noise", size=share)
    assert remarks.warnings == ["On c, r, s: up to 32%"]
