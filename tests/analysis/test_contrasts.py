import importlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special
from statsmodels.stats.multitest import multipletests

from effrob.analysis.calibration import Calibration
from effrob.analysis.contrasts import COLUMNS, fate
from effrob.analysis.offsets import Members, Regression, Sample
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


@settings(max_examples=10)
@given(SEEDS, st.integers(1, 3), st.integers(16, 40))
def test_without_families_the_plain_variance_is_hc2(seed, k, count):
    frame = grouped(seed, k, count).query("group != 'new'")
    values = logits(frame, [*"abc"[:k], "shift"])
    dummies = np.column_stack([frame["group"] == group for group in BASELINE])
    ols = sm.OLS(values[:, -1], np.c_[dummies, values[:, :-1]]).fit(cov_type="HC2")
    expected = ols.t_test(np.r_[-1, 1, np.zeros(k + 1)])
    sample = Sample(values, np.zeros((len(values), 1, k + 1)), np.arange(len(values)), len(values))
    strata = [Members(np.flatnonzero(rows), np.ones(rows.sum())) for rows in dummies.T]
    found = Regression(sample, strata, None).offset(strata[1], strata[0]).estimate
    assert [found.value, found.errors[0][0]] == close([expected.effect[0], expected.sd[0, 0]])


@pytest.mark.slow
@settings(max_examples=8)
@given(SEEDS, st.integers(1, 3))
def test_offsets_agree_with_statsmodels_and_intervals_with_p_values(seed, k):
    ids, frame = "abc"[:k], grouped(seed, k, count=48, families=14, gain=0.05)
    estimate = offsets(frame, ids)
    found = contrasts(frame, ids, primary=("new", "one"))
    assert list(found["offset"]) == close(estimate)
    new = frame.query("group == 'new'")
    lost = new["shift"] - 100 * special.expit(logits(new, "shift") - estimate[3])
    assert found["difference"].iloc[3] == close(lost.groupby(new["family"]).mean().mean())
    for column in ("difference", "adjusted_difference"):
        assert found[column].between(found["low"], found["high"]).all()
    row = found.loc["new", "one"]
    assert (row["p_value"] < 0.05) == (row["low"] > 0 or row["high"] < 0)


def test_only_the_primary_contrast_escapes_holms_adjustment():
    frame = grouped(gain=0.06)
    usual = contrasts(frame)
    each = [contrasts(frame, primary=pair) for pair in usual.index]
    raw = [found["p_value"].iloc[row] for row, found in enumerate(each)]
    assert list(usual["p_value"]) == close(multipletests(raw, method="holm")[1])
    assert raw[3] < usual["p_value"].iloc[3]
    assert list(each[3]["p_value"][:3]) == list(usual["p_value"][:3])
    assert list(each[3]["primary"]) == [False, False, False, True]
    pd.testing.assert_frame_equal(contrasts(frame, primary="new"), each[3])


def test_calibration_gives_the_slopes_of_the_method_of_moments():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 2))
    values = np.c_[x, x @ [0.6, 0.3] + rng.normal(0, 0.5, 60)]
    centred = values - values.mean(axis=0)
    scatter, noise = centred.T @ centred, np.array([[9, 0, 2], [0, 5, 0], [2, 0, 3.0]])
    corrected = Calibration.of(scatter, noise, 59).apply(values, np.ones(60))
    slopes = sm.OLS(corrected[:, 2], sm.add_constant(corrected[:, :2])).fit().params[1:]
    signal = scatter - noise
    assert list(slopes) == close(np.linalg.solve(signal[:2, :2], signal[:2, 2]))


def on_a_curve(gain):
    x = np.r_[np.linspace(-0.5, 2, 60), np.linspace(1.7, 1.95, 12)]
    y = 0.8 * x + 0.12 * x**2 - 1.5 + np.random.default_rng(0).normal(0, 0.03, 72)
    y[60:] += gain
    columns = {"a": 100 * special.expit(x), "shift": 100 * special.expit(y)}
    groups = ["one"] * 60 + ["new"] * 12
    return pd.DataFrame({"model": [f"m{i}" for i in range(72)], "group": groups} | columns)


def test_a_curved_baseline_gives_no_gain_and_hides_none():
    row = contrasts(on_a_curve(0), "a", baseline="one", margin=0).iloc[0]
    assert (row["verdict"], row["reason"]) == ("none", "fails the bend")
    assert row["difference"] > 1 > abs(row["adjusted_difference"])
    assert contrasts(on_a_curve(0.1), "a", baseline="one").iloc[0]["verdict"] == "gain"


def test_a_baseline_that_differs_by_noise_alone_gives_no_gain():
    rng = np.random.default_rng(0)
    true = special.expit(np.repeat([1.0, 1.5], 20))
    columns = {"a": rng.binomial(300, true) / 3, "shift": rng.binomial(5000, true - 0.1) / 50}
    groups = np.repeat(["one", "new"], 20)
    frame = pd.DataFrame({"model": [f"m{i}" for i in range(40)], "group": groups} | columns)
    row = contrasts(frame, "a", baseline="one", sizes={"a": 300, "shift": 5000}).iloc[0]
    assert (row["verdict"], row["reason"]) == ("none", "fails the correction for noise")


def test_the_average_is_the_mean_and_counts_shared_luck_in_full():
    frame = grouped(gain=0.1)
    frame["copy"] = frame["shift"]
    luck = np.random.default_rng(1).normal(0, 0.05, 32)
    plane = logits(frame, ["a", "b"]).mean(axis=1) - 0.8 + 0.1 * (frame["group"] == "new")
    frame["other"] = 100 * special.expit(plane + luck)

    def rows(*sets):
        found = contrasts(frame, ood=list(sets))
        assert list(found["ood"].unique()) == [*sets, "(average)"]
        return found.loc[found["n_held_out"] > 0].set_index("ood")

    copies, apart = rows("shift", "copy"), rows("shift", "other")
    columns = ["difference", "offset", "offset_se", "p_value"]
    assert list(copies.loc["(average)", columns]) == close(list(copies.loc["shift", columns]))
    assert apart["difference"].iloc[2] == close(apart["difference"][:2].mean())
    assert apart["offset_se"].iloc[2] < 0.9 * apart["offset_se"][:2].mean()


def test_a_models_average_has_an_interval():
    frame = grouped()
    result = fit(frame.assign(copy=frame["shift"]), ood=["shift", "copy"], resamples=1000)
    average, single = result.tables["rho_average"], result.robustness.query("ood == 'shift'")
    assert list(average["rho"]) == close(single["rho"])
    widths = [(rows["rho_high"] - rows["rho_low"]).mean() for rows in (average, single)]
    assert widths[0] == pytest.approx(widths[1], rel=0.1)


@pytest.mark.slow
@settings(max_examples=6)
@given(SEEDS, st.integers(2, 4), st.booleans())
def test_repeating_a_family_changes_no_contrast_between_baseline_groups(seed, times, sized):
    frame = grouped(seed, count=48, families=14).query("group != 'new'")
    chosen = frame[frame["family"] == frame["family"].iloc[0]]
    copies = [chosen.assign(model=chosen["model"] + f"-{i}") for i in range(1, times)]
    options = {"sizes": dict.fromkeys(["a", "b", "shift"], 500)} if sized else {}
    columns = ["n_families", "difference", "offset", "offset_se"]
    once, repeated = (
        contrasts(pd.concat(t), **options)[columns] for t in ([frame], [frame, *copies])
    )
    pd.testing.assert_frame_equal(once, repeated)


@pytest.mark.parametrize("shared", [False, True])
def test_the_images_add_only_the_noise_that_a_group_shares(shared):
    frame = grouped().round(1)
    groups, outcomes = evaluate(frame, n=1000)
    rng, hits = np.random.default_rng(0), outcomes["shift"]["shift"].hits
    orders = {group: rng.permutation(1000) for group in frame["group"]}
    for row, group in zip(hits, frame["group"], strict=True):
        order = orders[group] if shared else rng.permutation(1000)
        row[:] = np.packbits(np.unpackbits(row)[order])
    found = study(groups, outcomes, baseline=BASELINE).contrasts.iloc[-4:-1]
    added = found["offset_se"].to_numpy() ** 2 - contrasts(frame)["offset_se"].to_numpy()[:3] ** 2
    # Two groups, each with about the variance 1 / (n p (1 - p)) of one model's logit.
    both = 2 * (1 / (1000 * frame["shift"] / 100 * (1 - frame["shift"] / 100))).mean()
    assert list(added / both) == pytest.approx([0.7 * shared] * 3, abs=0.25 if shared else 0.06)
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
    ("verdict", "difference", "low", "high", "expected"),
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
def test_the_fate_of_a_gap(verdict, difference, low, high, expected):
    plane = {"verdict": verdict, "difference": difference, "low": low, "high": high}
    assert fate({"verdict": "gain", "difference": 8}, plane) == expected
    assert fate({"verdict": "none", "difference": 8}, plane) == ""


@pytest.mark.parametrize(
    ("message", "options"),
    [
        ("contrasts: Write a list of pairs", {"contrasts": ["one", "two"]}),
        ("contrasts: Write a list of pairs", {"contrasts": [["one", "two", "new"]]}),
        ("primary: Write", {"primary": ["one", "two", "new"]}),
        ("`primary` sets 'one' against the baseline", {"primary": "one"}),
        ("`primary`: No model is in the group 'nwe'", {"primary": ["nwe", "one"]}),
        ("`contrasts` names 'new'", {"contrasts": [["new", "two"]], "groups": BASELINE}),
    ],
)
def test_bad_contrasts_are_refused(message, options):
    with pytest.raises(EffrobError, match=message):
        contrasts(grouped(), **options)


@pytest.fixture
def benchmark_script(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module("groups")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["no-mixtures", "small-id-set", "narrow-baseline", "curved"])
def test_studies_that_break_the_papers_assumptions_get_few_false_verdicts(benchmark_script, name):
    found = benchmark_script.simulate(benchmark_script.SIMULATED[name], 0, 20)
    assert (found["false verdict"] <= 10).all()


@pytest.mark.slow
def test_a_real_gain_is_found_in_the_papers_design(benchmark_script):
    found = benchmark_script.simulate(benchmark_script.SIMULATED["papers-design"], 0.2, 10)
    assert (found["gain found"] >= 90).all()
