import json
import re
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from effrob import api
from effrob.analysis.output import write_tables
from effrob.analysis.saved import VERSION, read_fit
from effrob.spec.errors import EffrobError
from support.analysis import accuracies, evaluate, fit, rows, study, warned

pytestmark = pytest.mark.slow

FRAME = accuracies()
MEMBERS, NEW = FRAME[:-2], FRAME[-2:]
VERSION_1 = Path(__file__).parent / "fixtures" / "fit-v1.json"
VERSION_2 = VERSION_1.with_name("fit-v2.json")
SIZES = {"a": 2000, "b": 2000, "shift": 1000}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.json"


@pytest.mark.parametrize(("scale", "table"), [("logit", NEW), ("probit", FRAME), ("linear", NEW)])
def test_a_saved_fit_gives_what_a_refit_does(scale, table, path):
    api.save_fit(fit(MEMBERS, scale=scale, sizes=SIZES), path)
    scored = api.fit(table, saved=path, sizes=SIZES, resamples=100)
    refitted = fit(FRAME, scale=scale, sizes=SIZES)
    pd.testing.assert_frame_equal(scored.robustness, refitted.robustness)
    pd.testing.assert_frame_equal(scored.fits, refitted.fits)
    pd.testing.assert_frame_equal(scored.contrasts, refitted.contrasts)


def test_a_new_model_in_a_baseline_group_is_not_fitted(path):
    api.save_fit(fit(MEMBERS), path)
    assert not rows(api.fit(NEW.assign(group="one"), saved=path)).loc["robust", "in_baseline"]


def test_version_1_stays_readable():
    result, refitted = api.fit(NEW, saved=VERSION_1, resamples=100), fit(FRAME)
    for column in ("rho", "p_value", "verdict", "extrapolated"):
        assert list(rows(result)[column]) == pytest.approx(list(rows(refitted)[column]))
    assert list(result.contrasts["offset"]) == pytest.approx(list(refitted.contrasts["offset"]))
    assert any("records no families" in note for note in result.notes)


def test_version_2_stays_readable_and_is_checked_by_its_sizes():
    result = api.fit(NEW, saved=VERSION_2, sizes=SIZES, resamples=100)
    refitted = fit(FRAME, sizes=SIZES, family_rules=[("run", "m0[0-3]")])
    pd.testing.assert_frame_equal(result.robustness, refitted.robustness)
    assert not warned(result, "other test sets")
    assert any("cannot be checked" in note and "a, b, shift" in note for note in result.notes)
    smaller = api.fit(NEW, saved=VERSION_2, sizes=SIZES | {"shift": 900}, resamples=100)
    assert warned(smaller, "fit-v2.json", ": shift has 900 images here and 1,000 in the fit.")


def on_copy(frame, **digests):
    """The table's models as if evaluated, on test sets with these digests or else their names."""
    groups, comparisons = evaluate(frame, n=1000)
    own = {t: replace(one, digest=digests.get(t, t)) for t, one in comparisons["shift"].items()}
    return groups, {"shift": own}


def test_a_fit_knows_its_test_sets_for_evaluated_models_and_for_tables(path):
    api.save_fit(study(*on_copy(MEMBERS)), path)
    for digests, differs in ({}, False), ({"shift": "relabelled"}, True):
        evaluated = study(*on_copy(NEW, **digests), baseline=[], fit=path)
        table = evaluated.accuracy.query("not in_baseline")
        for result in evaluated, api.fit(table, saved=path, resamples=100):
            assert warned(result, "fit.json", ": shift differs in its images, labels") == differs
            assert not any("cannot be checked" in note for note in result.notes)
        api.save_fit(evaluated, again := path.with_name("again.json"))
        assert read_fit(again).comparisons == read_fit(path).comparisons


def test_tables_from_two_copies_of_a_test_set_are_warned_of(path):
    first, second = (study(*on_copy(FRAME, a=digest)).accuracy for digest in ("x", "y"))
    assert not warned(fit(first), "same images")
    mixed = fit(pd.concat([first[first["model"] != "m00"], second[second["model"] == "m00"]]))
    assert warned(mixed, "not all tested on the same images and labels for a:")
    api.save_fit(mixed, path)
    assert read_fit(path).comparisons["shift"].digests == {"b": "b", "shift": "shift"}


def test_families_are_saved_and_rules_reach_the_members(path):
    rules = [("run", "m0[0-3]")]
    api.save_fit(fit(MEMBERS, family_rules=rules), path)
    expected = fit(FRAME, family_rules=rules, contrasts=[("new", "two")]).contrasts
    for options in ({"saved": path}, {"saved": VERSION_1, "family_rules": rules}):
        found = api.fit(NEW, contrasts=[("new", "two")], resamples=100, **options).contrasts
        columns = ["group", "against", "n_families", "against_families", "offset"]
        pd.testing.assert_frame_equal(found[columns], expected[columns])


def test_the_id_column_is_remembered(path):
    frame = FRAME.assign(masked=FRAME["a"] + 5)
    options = {"id": "a", "id_columns": {"shift": {"a": "masked"}}}
    api.save_fit(fit(frame[:-2], **options), path)
    found = api.fit(frame[-2:], saved=path).robustness["rho"]
    assert list(found) == pytest.approx(list(fit(frame, **options).robustness["rho"]))


def test_classes_are_saved_and_checked(path):
    classes = {"classes": ("cat", "dog"), "n_classes": 2, "restricted": True}
    api.save_fit(study(*evaluate(MEMBERS, **classes)), path)
    result = study(*evaluate(NEW, **classes), baseline=[], fit=path)
    assert (rows(result).loc["robust", "verdict"], result.warnings) == ("gain", ())
    assert warned(api.fit(NEW, saved=path), "from DataFrame were not measured")
    with pytest.raises(EffrobError, match="they differ in dog, fox"):
        study(*evaluate(NEW, classes=("cat", "fox"), n_classes=2), baseline=[], fit=path)


@pytest.mark.parametrize(
    ("message", "options"),
    [
        ("fitted on the ID sets a, b", {"id": "a"}),
        ("no fit for 'shifts'", {"ood": "shifts"}),
        ("on the logit scale", {"scale": "probit"}),
        ("has the metric top1", {"metric": "mean_per_class"}),
        ("'One' are spelt almost alike|'one' are spelt", {"table": NEW.assign(group="One")}),
        ("either `baseline`", {"baseline": "one"}),
        ("'m00' has .* a model of that name", {"table": NEW.assign(model=["m00", "x"])}),
    ],
)
def test_a_study_that_disagrees_is_refused(message, options, path):
    api.save_fit(fit(MEMBERS), path)
    with pytest.raises(EffrobError, match=message):
        api.fit(**{"table": NEW, "saved": path} | options)


def test_a_damaged_file_is_refused(path):
    api.save_fit(fit(MEMBERS), path)
    data = json.loads(path.read_text())
    for message, text in {
        "not JSON": path.read_text()[:-9],
        "fit.json is not JSON": "",
        "not a saved fit": "[]",
        "Upgrade": json.dumps(data | {"version": VERSION + 1}),
        "damaged": json.dumps(data | {"id": ["a"]}),
    }.items():
        path.write_text(text)
        with pytest.raises(EffrobError, match=message):
            api.fit(NEW, saved=path)


@pytest.mark.parametrize("version", [1, VERSION])
def test_a_changed_digit_is_refused(version, path):
    api.save_fit(fit(MEMBERS), path)
    text = (VERSION_1 if version == 1 else path).read_text()
    keys = "intercept|weights|sigma|centre|whitener|top1" + "|version" * (version > 1)
    places = [found.end() - 1 for found in re.finditer(rf'"({keys})":[-[]*\d', text)]
    assert len(places) > 50
    for place in places:
        path.write_text(f"{text[:place]}{(int(text[place]) - 1) % 10}{text[place + 1 :]}")
        with pytest.raises(EffrobError, match=r"fit\.json is damaged"):
            read_fit(path)


def test_outputs_do_not_depend_on_the_order_of_models(tmp_path):
    def files(frame, out):
        write_tables(study(*evaluate(frame, n=500)), out)
        return {file.name: file.read_bytes() for file in out.rglob("*.*")}

    assert files(FRAME, tmp_path / "x") == files(FRAME[::-1], tmp_path / "y")


def test_a_studys_accuracy_table_can_be_fitted_again_but_not_overwritten(tmp_path, monkeypatch):
    monkeypatch.setattr("effrob.report.study_report.write_report", lambda *_, **__: None)
    first = fit(FRAME.assign(other=FRAME["shift"] / 2), ood=["shift", "other"], sizes=SIZES)
    write_tables(first, tmp_path)
    again = fit(tmp_path / "accuracy.csv", ood=["shift", "other"])
    pd.testing.assert_frame_equal(again.robustness, first.robustness)
    with pytest.raises(EffrobError, match="would overwrite"):
        api.write(again, tmp_path)
