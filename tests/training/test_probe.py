import numpy as np
import pytest

pytestmark = pytest.mark.slow


def blobs(n, width, classes, scale):
    rng = np.random.default_rng(n)
    labels = np.arange(n) % classes
    features = rng.normal(size=(classes, width))[labels] * 0.5 + rng.normal(size=(n, width))
    features[:, 0] = 3  # a dead unit
    return (np.maximum(features, 0) * scale).astype(np.float32), labels


def probabilities(features, labels, n_classes, l2, tested):
    import torch

    from effrob.training import probe

    head = probe.fit_probe(torch.tensor(features), torch.tensor(labels), n_classes, l2)
    return (torch.tensor(tested) @ head["weight"].T + head["bias"]).softmax(1).numpy()


@pytest.mark.parametrize(
    ("n", "width", "scale", "l2"),
    [(5, 40, 1, 1), (300, 20, 1, 1), (300, 20, 30, 0.1), (90, 20, 0.01, 4)],
)
def test_a_probe_is_scikit_learns_logistic_regression(n, width, scale, l2, monkeypatch):
    from sklearn.linear_model import LogisticRegression

    monkeypatch.setattr("effrob.training.probe._ROWS", 128)
    features, labels = blobs(n, width, 5, scale)
    tested = blobs(200, width, 5, scale)[0]
    oracle = LogisticRegression(C=1 / l2, solver="newton-cholesky", tol=1e-10)
    expected = oracle.fit(features.astype(float), labels).predict_proba(tested)
    assert probabilities(features, labels, 5, l2, tested) == pytest.approx(expected, abs=0.01)


def test_a_class_without_images_is_never_predicted_and_changes_nothing():
    features, labels = blobs(60, 8, 3, 1)
    spread = probabilities(features, labels * 2, 5, 1, features)
    assert not spread[:, 1::2].any()
    assert spread[:, ::2] == pytest.approx(
        probabilities(features, labels, 3, 1, features), abs=1e-6
    )
