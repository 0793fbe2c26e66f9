import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from effrob.analysis.intervals import clopper_pearson
from effrob.analysis.results import AVERAGE
from effrob.analysis.verdicts import cooks_distance
from effrob.spec.errors import EffrobError
from support.analysis import accuracies, fit, rows, warned

LINKS = {
    "logit": (lambda p: np.log(p / (100 - p)), lambda z: 100 / (1 + np.exp(-z))),
    "probit": (lambda p: stats.norm.ppf(p / 100), lambda z: 100 * stats.norm.cdf(z)),
    "linear": (lambda p: p, lambda z: z),
}


def close(expected):
    return pytest.approx(np.asarray(expected), rel=1e-6, abs=1e-8)


@pytest.mark.slow
@settings(max_examples=25)
@given(st.integers(0, 10**6), st.integers(1, 4), st.integers(0, 12), st.sampled_from(list(LINKS)))
def test_agrees_with_statsmodels(seed, k, spare, scale):
    m, ids = k + 3 + spare, list("abcd"[:k])
    frame = accuracies(seed, m, k)
    result = fit(frame, id=ids, scale=scale)
    quality, found = result.fits.iloc[-1], rows(result, "+".join(ids))

    link, inverse = LINKS[scale]
    x, y = sm.add_constant(link(frame[ids].to_numpy())), link(frame["shift"].to_numpy())
    ols = sm.OLS(y[:m], x[:m]).fit()
    names = ["intercept", *(f"w_{name}" for name in ids)]
    assert list(quality[names]) == close(ols.params)
    for end, expected in zip(["low", "high"], ols.conf_int().T, strict=True):
        assert [quality[f"{name}_{end}"] for name in names] == close(expected)
    assert quality["r2"] == close(ols.rsquared)

    rho = frame["shift"] - inverse(ols.predict(x))
    assert list(found["rho"]) == close(rho)
    assert quality["mae"] == close(rho[:m].abs().mean())
    alone = [
        sm.OLS(np.delete(y[:m], i), np.delete(x[:m], i, 0)).fit().predict(x[[i]])[0]
        for i in range(m)
    ]
    assert quality["loo_mae"] == close((frame["shift"][:m] - inverse(np.array(alone))).abs().mean())

    new = ols.get_prediction(x)
    held_out = 2 * stats.t.sf(abs(y - new.predicted_mean)[m:] / new.se_obs[m:], ols.df_resid)
    reject, p, *_ = multipletests([*ols.outlier_test()[:, 1], *held_out], method="holm")
    assert list(found["p_value"]) == close(p)
    plain = np.where(reject, np.where(rho > 0, "gain", "loss"), "none")
    assert list(found["verdict"]) == list(np.where(found["reason"] == "", plain, "none"))
    assert set(plain[found["reason"] != ""]) <= {"gain", "loss"}
    distance = cooks_distance(
        result.baselines["shift", "+".join(ids)], x[:, 1:], y, np.arange(m + 2) < m
    )
    assert distance == close([*ols.get_influence().cooks_distance[0], 0, 0])
    band = result.baselines["shift", "+".join(ids)].band(frame[ids])
    assert np.column_stack(band) == close(inverse(new.conf_int()))


@given(st.integers(1, 10**6), st.floats(0, 1))
def test_clopper_pearson(n, share):
    correct = round(n * share)
    found = clopper_pearson(np.array(float(correct)), np.array(float(n)))
    assert found == close(100 * np.array(proportion_confint(correct, n, method="beta")))


def test_each_group_is_predicted_by_the_other():
    frame, result = accuracies(), fit(accuracies(), scale="linear")
    errors = []
    for left, kept in [("one", "two"), ("two", "one")]:
        test, train = frame[frame["group"] == left], frame[frame["group"] == kept]
        ols = sm.OLS(train["shift"], sm.add_constant(train[["a", "b"]])).fit()
        errors.append((test["shift"] - ols.predict(sm.add_constant(test[["a", "b"]]))).abs().mean())
    assert list(result.tables["group_out"]["mae"][-2:]) == close(errors)
    assert result.fits["logo_mae"].iloc[-1] == close(np.mean(errors))
    assert fit(frame, baseline="one").fits["logo_mae"].isna().all()


def test_planted_gain_and_loss_get_verdicts():
    frame = accuracies()
    frame.loc[len(frame)] = ["frail", "new", 65, 65, 20]
    found = rows(fit(frame))["verdict"]
    assert found[found != "none"].to_dict() == {"frail": "loss", "robust": "gain"}


def test_the_papers_tables():
    frame = accuracies().assign(other=accuracies()["shift"] / 2)
    frame.loc[frame["model"] == "plain", "other"] = np.nan
    result = fit(frame, ood=["shift", "other"])
    rho = result.robustness.pivot(index="model", columns=["id", "ood"], values="rho")
    ones = frame["model"][frame["group"] == "one"]

    groups = result.tables["rho_by_group"].set_index(["ood", "id", "group"])
    means = rho.loc[ones, "a+b"].mean(axis=1)
    assert list(groups.loc[(AVERAGE, "a+b", "one"), ["rho_mean", "rho_std"]]) == close(
        [means.mean(), means.std()]
    )
    held_out = result.tables["held_out"]
    assert set(held_out["model"]) == {"plain", "robust"}
    assert set(held_out["model"][held_out["ood"] == AVERAGE]) == {"robust"}
    tau = result.tables["kendall_tau"].set_index(["ood", "id", "group"])["tau"]
    pair = pd.concat([rho.loc[ones, (name, "shift")] for name in ("b", "a+b")], axis=1)
    assert tau["shift", "b", "one"] == close(pair.corr("kendall").iloc[0, 1])


def test_a_sound_study_has_no_warning():
    assert fit(accuracies(), sizes={"a": 10_000, "b": 10_000}).warnings == ()


def test_a_model_beyond_the_baseline_is_extrapolated():
    frame = accuracies()
    frame.loc[len(frame)] = ["far", "new", 99, 5, 50]
    result = fit(frame)
    assert list(rows(result).query("extrapolated").index) == ["far"]
    assert warned(result, "extrapolated", "far")


def test_collinear_id_sets_warn_and_exactly_collinear_ones_are_refused():
    frame = accuracies()
    result = fit(frame.assign(b=frame["a"] + np.resize([0, 1e-4, 3e-4], len(frame))))
    assert warned(result, "a, b", "collinear")
    assert np.isfinite(rows(result)[["rho", "rho_low", "rho_high", "p_value"]]).all(axis=None)
    with pytest.raises(EffrobError, match=r"shift.*a, b are exactly collinear"):
        fit(frame.assign(b=frame["a"]))
    with pytest.raises(EffrobError, match="same accuracy on b"):
        fit(frame.assign(b=70.1))


def test_a_small_id_set_warns():
    assert warned(fit(accuracies(), sizes={"a": 30}), "a has only 30 images")


def test_a_baseline_that_does_not_rise_warns():
    frame = accuracies()
    flat = fit(frame.assign(shift=np.resize([50, 52, 51, 49], len(frame))))
    assert all(warned(flat, "does not rise", f"on {name}, so") for name in ("a", "b", "a, b"))
    assert warned(fit(frame.assign(shift=100 - frame["a"]), id="a"), "does not rise")


def curved(**held_out):
    """A baseline that bends a little, and held-out models as (ID logit, gain over that curve)."""
    x = np.array([*np.linspace(0, 2, 30), *(x for x, _ in held_out.values())])
    gain = [*np.resize([0.01, -0.01, -0.01, 0.01], 30), *(gain for _, gain in held_out.values())]
    return pd.DataFrame(
        {
            "model": [*(f"m{i:02}" for i in range(30)), *held_out],
            "group": ["one"] * 30 + ["new"] * len(held_out),
            "a": 100 * special.expit(x),
            "shift": 100 * special.expit(x - 1 + 0.05 * x**2 + gain),
        }
    )


def test_a_verdict_that_rests_on_extending_the_line_is_withdrawn():
    frame = curved(weak=(-2, 0), weaker=(-2.2, 0), weakest=(-2.4, 0), inside=(1, 0.3), far=(2.5, 1))
    result = fit(frame, id="a", baseline="one")
    found = rows(result, "a").query("p_value < 0.05")
    assert found["verdict"].to_dict() == {
        **dict.fromkeys(["weak", "weaker", "weakest"], "none"),
        **dict.fromkeys(["inside", "far"], "gain"),
    }
    assert set(found.query("verdict == 'none'")["reason"]) == {"fails the bend"}
    new = result.tables["rho_by_group"].set_index("group").loc["new"]
    assert (new["gains"], new["gains_extrapolated"]) == (2, 1)

    group = fit(frame[:-2], id="a", baseline="one").contrasts.iloc[0]
    assert (group["verdict"], group["reason"]) == ("none", "fails the bend")


def test_a_verdict_that_rests_on_one_model_is_withdrawn():
    x = np.array([*np.linspace(0, 2, 200), -6, -6])
    y = x - 1 + [*np.resize([0.01, -0.01], 200), 0, -1]
    models = [*(f"m{i:03}" for i in range(200)), "weak", "broken"]
    frame = pd.DataFrame({"model": models, "a": 100 * special.expit(x), "group": "one"})
    frame["shift"] = 100 * special.expit(y)
    result = fit(frame, id="a", baseline="one", unit="percent")
    assert warned(result, "broken alone changes the slope")
    found = rows(result, "a")
    assert found.loc["broken", "verdict"] == "loss"
    assert list(found.loc["weak", ["verdict", "reason"]]) == ["none", "fails without broken"]


def test_an_exact_fit_gives_no_verdict_from_rounding_error():
    frame = accuracies()
    frame["shift"] = frame["a"] + 10 * (frame["model"] == "robust")
    result = fit(frame, id="a")
    assert warned(result, "exactly on the fit")
    assert list(rows(result, "a").query("verdict != 'none'").index) == ["robust"]


def test_a_fit_that_hangs_on_one_model():
    frame = accuracies(fitted=5)
    frame.loc[1:4, "a"] = 60
    result = fit(frame, id="a", sizes={"a": 1000})
    assert warned(result, "without m00", "cannot be fitted")
    assert np.isnan(result.fits["loo_mae"][0])
    assert rows(result, "a").loc["m00", "verdict"] == "none"
    assert np.isfinite(rows(result, "a")[["rho_low", "rho_high"]]).all(axis=None)


def test_too_few_baseline_models():
    with pytest.raises(EffrobError, match=r"at least 5.*has 4 \(m00, m01, m02, m03\)"):
        fit(accuracies(fitted=4))


def test_edges_move_half_an_image_or_leave_by_name():
    frame = accuracies()
    frame.loc[0, "shift"], frame.loc[1, "a"] = 0, 100
    result = fit(frame, sizes={"a": 200, "shift": 50})
    moved = frame.assign(a=frame["a"].replace(100, 99.75), shift=frame["shift"].replace(0, 1))
    assert list(result.fits["intercept"]) == close(fit(moved, unit="percent").fits["intercept"])
    assert rows(result).loc["m00", "accuracy"] == 0
    assert np.isfinite(rows(result)[["rho_low", "rho_high"]]).all(axis=None)
    assert any("half an image" in note and "m00" in note for note in result.notes)

    unsized = fit(frame)
    assert list(unsized.fits["n_models"]) == [10, 10, 10]
    assert warned(unsized, "0% or 100% on a", "m01")
    assert list(fit(frame, scale="linear").fits["n_models"]) == [12, 12, 12]


def test_minimum_accuracy():
    frame = accuracies()
    frame.loc[0, "a"], frame.loc[1, "b"] = 4.9, 3
    assert [model for _, model, _ in fit(frame, min_accuracy=5).left_out] == ["m00", "m01"]
    assert [model for _, model, _ in fit(frame, min_accuracy={"b": 5}).left_out] == ["m01"]
