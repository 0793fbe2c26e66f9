import runpy
from pathlib import Path

import numpy as np
import pytest

from support.analysis import accuracies, evaluate, fit, rows, scored, study, warned

pytestmark = pytest.mark.slow


def widths(result, id="a+b"):
    found = rows(result, id)
    return found["rho_high"] - found["rho_low"]


def test_resampled_accuracies_equal_a_plain_loop_whatever_the_block(monkeypatch):
    hits = np.random.default_rng(0).random((7, 101)) < 0.6
    rng = np.random.default_rng(1)
    expected = [100 * hits[:, rng.integers(101, size=101)].mean(axis=1) for _ in range(10)]
    monkeypatch.setattr("effrob.analysis.scored.BLOCK_CELLS", 303)
    outcomes = scored(dict(zip("abcdefg", hits, strict=True)))
    found = outcomes.resample(10, np.random.default_rng(1))
    assert found == pytest.approx(np.array(expected))


def test_outcomes_give_the_tables_estimates():
    frame = accuracies()
    evaluated, published = study(*evaluate(frame)), fit(frame)
    for column in ("rho", "p_value"):
        assert list(rows(evaluated)[column]) == pytest.approx(list(rows(published)[column]))
    assert evaluated.notes == ()


def test_sizes_add_image_noise_and_their_absence_is_noted():
    bare, sized = (
        fit(accuracies()),
        fit(accuracies(), sizes=dict.fromkeys(["a", "b", "shift"], 500)),
    )
    assert (widths(sized) > widths(bare)).all()
    assert any("ignore the sampling noise" in note for note in bare.notes)
    assert not any("ignore the sampling noise" in note for note in sized.notes)


def test_another_held_out_model_moves_no_interval_but_the_seed_does():
    frame, sizes = accuracies(), {"a": 500, "shift": 500}
    everyone, fewer = widths(fit(frame, sizes=sizes)), widths(fit(frame.drop(12), sizes=sizes))
    assert list(everyone.drop("plain")) == pytest.approx(list(fewer))
    assert list(widths(fit(frame, sizes=sizes, seed=1))) != pytest.approx(list(everyone))


def test_same_weights_and_identical_rows_warn():
    frame = accuracies()
    weights = {model: model for model in frame["model"]} | {"m03": "m01"}
    assert warned(study(*evaluate(frame), weights), "same weights", "m01 = m03")
    frame.loc[len(frame)] = ["twin", *frame.iloc[0, 1:]]
    assert warned(fit(frame), "identical accuracies", "m00 = twin")


def test_a_model_without_one_shard_is_left_out_by_name():
    frame = accuracies()
    groups, comparisons = evaluate(frame)
    comparisons["shift"]["b"] = evaluate(frame[1:])[1]["shift"]["b"]
    result = study(groups, comparisons)
    assert list(result.fits["n_models"]) == [11, 11, 11]
    assert warned(result, "accuracy on b", "m00")


def test_real_predictions_share_one_draw_of_images(shared_data):
    outcomes = {}
    for name, file in {"a": "imagenet-val.npz", "shift": "imagenet-v2.npz"}.items():
        with np.load(shared_data / "predictions" / file) as data:
            hits = dict(zip(data["models"].tolist(), data["top1"] == data["labels"], strict=True))
        outcomes[name] = scored(hits | {"twin": hits["resnet50"]})
    # The Fisher-vector models lie far off the line, and would swamp the images' noise.
    groups = {model: "new" if model.startswith("fv_") else "one" for model in hits}
    groups["twin"] = "new"
    result = study(groups, {"shift": outcomes}, id=["a"], baseline=["one"], resamples=400)

    found = rows(result, "a")[["accuracy", "rho_low", "rho_high"]]
    assert found.loc["resnet50", "accuracy"] == pytest.approx(63.33)
    assert list(found.loc["twin"]) == pytest.approx(list(found.loc["resnet50"]))
    # Shared images cancel much of the noise that independent draws would leave.
    table = result.accuracy.drop(columns=["ood"])
    independent = fit(table, id="a", baseline="one", resamples=400)
    assert widths(result, "a").median() < 0.8 * widths(independent, "a").median()


def test_simulated_coverage_false_verdicts_and_power():
    script = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "simulation.py"))
    found = script["simulate"](n_fitted=20, studies=200, resamples=150)
    assert 92 <= found["coverage"] <= 98
    assert 92 <= found["held_out_coverage"] <= 98
    assert found["false"] <= 10
    assert found["power"][12] >= 90


def test_an_interval_holds_its_estimate_when_noise_flattens_the_resampled_planes():
    table = accuracies(fitted=200, scatter=0.01)
    table["b"] = table["a"] + np.random.default_rng(0).normal(0, 1, len(table))
    table["shift"] = 0.5 * table["a"] + 2 * (table["b"] - table["a"]) + table["shift"] / 100
    table.loc[table["model"] == "robust", "b"] += 10
    found = rows(fit(table, sizes=dict.fromkeys(["a", "b", "shift"], 2000)))
    assert found["rho"].between(found["rho_low"], found["rho_high"]).all()
