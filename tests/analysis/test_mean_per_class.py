import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score

from effrob import api
from effrob.spec.errors import EffrobError
from support.analysis import accuracies, fit, rows, scored, study, warned

LABELS = np.random.default_rng(0).permutation(np.repeat([0, 1, 3], [400, 60, 5])).astype(np.int32)
GROUPS = {f"m{i:02}": ["one", "two"][i % 2] for i in range(12)}


def predictions(seed):
    """Group `two` is worse on the rarest class alone."""
    rng, found = np.random.default_rng(seed), {}
    for skill, (model, group) in zip(np.linspace(0.5, 0.9, 12), GROUPS.items(), strict=True):
        chance = np.where((LABELS == 3) & (group == "two") & (seed == 2), 0, skill)
        found[model] = np.where(rng.random(len(LABELS)) < chance, LABELS, (LABELS == 0) * 1)
    return found


def outcomes(labels=LABELS):
    return {
        name: scored({m: said == LABELS for m, said in predictions(seed).items()}, labels=labels)
        for seed, name in enumerate(["a", "b", "shift"])
    }


@pytest.fixture(scope="module")
def result():
    return study(GROUPS, {"shift": outcomes()}, metric="mean_per_class")


def test_equals_balanced_accuracy(result):
    expected = [100 * balanced_accuracy_score(LABELS, said) for said in predictions(2).values()]
    assert list(rows(result)["accuracy"]) == pytest.approx(expected)
    shift = result.accuracy.query("testset == 'shift'")
    assert list(shift["correct"]) == [(said == LABELS).sum() for said in predictions(2).values()]
    assert set(shift["metric"]) == {"mean_per_class"}


def test_reaches_the_intervals_and_contrasts(result):
    plain = study(GROUPS, {"shift": outcomes(None)})
    assert (
        result.contrasts["difference"].iloc[-1] < -15 < -5 < plain.contrasts["difference"].iloc[-1]
    )
    for frame, name in [("accuracy", "top1"), ("robustness", "rho")]:
        wide, narrow = (
            (getattr(one, frame)[f"{name}_high"] - getattr(one, frame)[f"{name}_low"]).median()
            for one in (result, plain)
        )
        assert wide > 2 * narrow


def test_resamples_have_the_variance_of_a_mean_over_classes():
    hits = np.arange(len(LABELS)) % 3 > 0
    one = scored({"m": hits, "perfect": hits | True}, labels=LABELS)
    drawn = one.resample(4000, np.random.default_rng(0))
    variances = [hits[label == LABELS].var(ddof=1) / (label == LABELS).sum() for label in (0, 1, 3)]
    assert drawn[:, 0].var() == pytest.approx(100**2 * sum(variances) / 9, rel=0.08)
    assert drawn[:, 0].mean() == pytest.approx(one.accuracy[0], abs=0.5)
    assert {*drawn[:, 1], one.accuracy[1]} == {100}


def test_a_class_of_one_image_warns():
    labels = np.append(LABELS[:-1], 4)
    assert warned(study(GROUPS, {"shift": outcomes(labels)}, metric="mean_per_class"), "one image")


def test_metrics_are_never_mixed(result, tmp_path):
    with pytest.raises(
        EffrobError, match="holds the metric mean_per_class, and the study's is top1"
    ):
        fit(result.accuracy)
    api.save_fit(result, tmp_path / "fit.json")
    again = api.fit(accuracies()[-2:], saved=tmp_path / "fit.json", resamples=100)
    assert again.metric == "mean_per_class"
    assert "The accuracies in DataFrame are taken to be mean_per_class." in again.notes
