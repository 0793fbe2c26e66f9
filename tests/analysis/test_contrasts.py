import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats
from statsmodels.stats.multitest import multipletests

from effrob.analysis.contrasts import COLUMNS, with_fates
from effrob.spec.errors import EffrobError
from support.analysis import evaluate, fit, study

BASELINE = ["one", "two", "three"]
SEEDS = st.integers(0, 10**6)


def close(expected):
    return pytest.approx(np.asarray(expected), rel=1e-6, abs=1e-9)


def grouped(seed=0, k=2, count=32, families=None, gain=0.0):
    """Three baseline groups and `new`. With `families`, these have any size and span groups."""
    rng = np.random.default_rng(seed)
    groups = np.resize([*BASELINE, "new"], count)
    x = rng.uniform(-0.5, 2, (count, k))
    x[groups == "new"] = 0.75 + (x[groups == "new"] - 0.75) / 3
    y = -0.8 + x.mean(axis=1) + rng.normal(0, 0.05, count) + gain * (groups == "new")
    frame = pd.DataFrame(
        100 * special.expit(np.column_stack([x, y])), columns=[*"abc"[:k], "shift"]
    )
    frame.insert(0, "model", [f"m{i:03}" for i in range(count)])
    frame.insert(1, "group", groups)
    if families:
        frame["family"] = [f"f{i}" for i in rng.integers(families, size=count)]
    return frame


def contrasts(frame, ids="ab", **options):
    found = fit(frame, **{"id": list(ids), "baseline": BASELINE} | options).contrasts
    return found[found["id"] == "+".join(ids)].set_index(["group", "against"])


def logits(frame, columns):
    return special.logit(frame[columns].to_numpy() / 100)


def offsets(frame, ids):
    """Straight from the definitions, by statsmodels."""
    weight = 1 / frame.groupby(["group", "family"])["model"].transform("size")
    fitted, x, y = frame["group"] != "new", logits(frame, list(ids)), logits(frame, "shift")
    dummies = np.column_stack([frame["group"] == group for group in BASELINE])
    one, two, three = sm.WLS(y[fitted], np.c_[dummies, x][fitted], weight[fitted]).fit().params[:3]
    residuals = y - sm.OLS(y[fitted], sm.add_constant(x)[fitted]).fit().predict(sm.add_constant(x))
    new, first = (
        np.average(residuals[rows], weights=weight[rows])
        for rows in (~fitted, frame["group"] == "one")
    )
    return np.array([two - one, three - one, three - two, new, new - first])


@pytest.mark.slow
@settings(max_examples=10)
@given(SEEDS, st.integers(1, 3), st.integers(16, 40))
def test_without_families_the_variance_is_hc3(seed, k, count):
    ids = "abc"[:k]
    frame = grouped(seed, k, count).query("group != 'new'")
    dummies = np.column_stack([frame["group"] == group for group in BASELINE])
    ols = sm.OLS(logits(frame, "shift"), np.c_[dummies, logits(frame, list(ids))])
    pairs = np.c_[[[-1, 1, 0], [-1, 0, 1], [0, -1, 1]], np.zeros((3, k))]
    expected = ols.fit(cov_type="HC3").t_test(pairs)
    found = contrasts(frame, ids)
    assert list(found.index) == [("two", "one"), ("three", "one"), ("three", "two")]
    assert list(found["offset"]) == close(expected.effect)
    assert list(found["offset_se"]) == close(expected.sd)


@pytest.mark.slow
@settings(max_examples=10)
@given(SEEDS, st.integers(1, 3))
def test_agrees_with_deleting_each_family_and_refitting(seed, k):
    ids, frame = "abc"[:k], grouped(seed, k, count=48, families=14, gain=0.05)
    estimate = offsets(frame, ids)
    changes = [
        offsets(frame[frame["family"] != one], ids) - estimate for one in set(frame["family"])
    ]
    se = np.sqrt(np.square(changes).sum(axis=0))
    found = contrasts(frame, ids, contrasts=[("new", "one")])
    assert list(found["offset"]) == close(estimate)
    assert list(found["offset_se"]) == close(se)

    sizes = frame.groupby("group")["family"].nunique().to_dict()
    sizes["(baseline)"] = frame.query("group != 'new'")["family"].nunique()
    dof = np.array([min(sizes[group], sizes[against]) - 1 for group, against in found.index])
    p = multipletests(2 * stats.t.sf(abs(estimate / se), dof), method="holm")[1]
    assert list(found["p_value"]) == close(p)

    new = frame.query("group == 'new'")
    reach = stats.t.ppf(0.975, dof[3]) * se[3]
    for column, shift in {"difference": 0, "low": -reach, "high": reach}.items():
        lost = new["shift"] - 100 * special.expit(logits(new, "shift") - estimate[3] - shift)
        assert found[column].iloc[3] == close(lost.groupby(new["family"]).mean().mean())


@pytest.mark.slow
@settings(max_examples=6)
@given(SEEDS, st.integers(2, 4), st.booleans())
def test_repeating_a_family_changes_no_contrast_between_baseline_groups(seed, times, sized):
    frame = grouped(seed, count=48, families=14).query("group != 'new'")
    chosen = frame[frame["family"] == frame["family"].iloc[0]]
    copies = [chosen.assign(model=chosen["model"] + f"-{i}") for i in range(1, times)]
    options = {"sizes": dict.fromkeys(["a", "b", "shift"], 500)} if sized else {}
    columns = ["n_families", "difference", "low", "high", "offset", "offset_se", "p_value"]
    once, repeated = (
        contrasts(pd.concat(t), **options)[columns] for t in ([frame], [frame, *copies])
    )
    pd.testing.assert_frame_equal(once, repeated)


def test_the_images_add_their_variance():
    frame = grouped().round(1)
    groups, outcomes = evaluate(frame, n=1000)
    rng = np.random.default_rng(0)
    for one in outcomes["shift"].values():
        one.hits[:] = np.packbits(rng.permuted(np.unpackbits(one.hits, axis=1), axis=1), axis=1)
    found = study(groups, outcomes, baseline=BASELINE, resamples=2000).contrasts.iloc[-4:]
    added = found["offset_se"].to_numpy() ** 2 - contrasts(frame)["offset_se"].to_numpy() ** 2
    # Independent errors: two means of eight logits, each of variance 1 / (n p (1 - p)).
    noise = 1 / (1000 * frame[["a", "b", "shift"]] / 100 * (1 - frame[["a", "b", "shift"]] / 100))
    expected = noise.mean() @ [0.25, 0.25, 1] * 2 / 8
    assert list(added[:3]) == pytest.approx([expected] * 3, rel=0.25)
    assert set(found["limited_by"]) == {"images"}


def test_verdicts_and_the_margin():
    found = contrasts(grouped(gain=0.3), contrasts=[("one", "new")], margin=3)
    assert list(found["verdict"]) == ["same", "same", "same", "gain", "loss"]
    assert list(contrasts(grouped(), margin=0.1)["verdict"]) == ["none"] * 4


def test_a_pair_and_its_reverse_are_one_test():
    usual = contrasts(grouped(gain=0.05))
    listed = contrasts(grouped(gain=0.05), contrasts=[("one", "two"), ("two", "one")])
    pd.testing.assert_frame_equal(listed[:4], usual)
    assert listed.loc[("one", "two"), "offset"] == close(-usual.loc[("two", "one"), "offset"])
    assert len(listed) == 5


def test_too_few_families_give_a_row_with_no_test():
    frame = grouped(gain=1)
    frame["family"] = np.where(frame["group"] == "new", np.arange(32) // 16, "")
    frame.loc[frame["group"] == "three", "shift"] = np.nan
    found = contrasts(frame, contrasts=[("three", "one")])
    row = found.loc["new", "(baseline)"]
    assert (row["n_models"], row["n_families"], row["verdict"]) == (8, 2, "none")
    assert row["reason"] == "no test: new has 2 families, and a test needs 3 families"
    assert row["difference"] > 20
    assert row[["low", "high", "offset_se", "p_value"]].isna().all()
    assert found.loc[("three", "one"), "reason"].startswith("no test: three has no model")


def test_groups_that_fix_no_slope_of_their_own_get_no_test():
    frame = grouped().query("group != 'new'")
    frame = frame.assign(a=frame["group"].map({"one": 50, "two": 60, "three": 75}))
    assert set(contrasts(frame, "a")["reason"].str[-13:]) == {"fix no slopes"}
    frame.loc[0, "a"] = 55
    assert set(contrasts(frame, "a")["reason"]) == {"no test: the slopes hang on one family"}


def test_one_group_gives_no_rows():
    result = fit(grouped().assign(group="one"), baseline="one")
    assert result.contrasts.empty
    for found in (result, fit(grouped())):
        assert list(found.contrasts.dtypes.astype(str).items()) == list(COLUMNS.items())


@pytest.mark.parametrize(
    ("verdict", "difference", "low", "high", "fate"),
    [
        ("gain", 2, 1, 3, "remains"),
        ("same", 0.5, -1, 1.9, "vanishes"),
        ("none", -3, -7, 1, "vanishes"),
        ("none", 3, -4, 10, "shrinks"),
        ("none", 5, -1, 7, "undecided"),
        ("loss", -2, -3, -1, "undecided"),
        ("none", 1, np.nan, np.nan, "undecided"),
    ],
)
def test_the_fate_of_a_gap(verdict, difference, low, high, fate):
    blank = pd.DataFrame(0, index=[0, 1], columns=list(COLUMNS))
    line = blank.assign(verdict=["gain", "none"], difference=8)
    plane = blank.assign(verdict=verdict, difference=difference, low=low, high=high)
    assert list(with_fates(line, plane)["fate"]) == [fate, ""]


@pytest.mark.parametrize(
    ("message", "options"),
    [
        ("contrasts: Write a list of pairs", {"contrasts": ["one", "two"]}),
        ("contrasts: Write a list of pairs", {"contrasts": [["one", "two", "new"]]}),
        ("`contrasts` names 'new'", {"contrasts": [["new", "two"]], "groups": BASELINE}),
    ],
)
def test_bad_contrasts_are_refused(message, options):
    with pytest.raises(EffrobError, match=message):
        contrasts(grouped(), **options)


@pytest.mark.slow
def test_simulated_studies_of_the_papers_design():
    script = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "groups.py"))
    found = script["simulate"](script["SCENARIOS"]["method-gains"], studies=25, resamples=100)
    assert found["false verdict"] <= 5
    assert found["apparent gap found"] >= 95
    assert found["gain found"] >= 80
