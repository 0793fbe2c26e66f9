"""Seeded studies whose answer is known."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from effrob import api

AWKWARD = ["<script>x</script>", "a_b&c%", "$x$", "模型"]


def accuracies(per_group=8):
    """Groups a, b and mix on one plane. Of two held-out models, only `robust` is above it."""
    rng = np.random.default_rng(0)
    rows = []

    def add(model, group, a, b, gain=0.0):
        c = (a + b) / 2 + rng.normal(0, 0.3)
        shift = -0.6 + 0.6 * a + 0.5 * b + gain + rng.normal(0, 0.04)
        other = -1.2 + 0.3 * a + 0.7 * b + rng.normal(0, 0.04)
        rows.append([model, group, *(100 * expit([a, b, c, shift, other])).round(2)])

    for group, lean in [("a", 0.35), ("b", -0.35), ("mix", 0)]:
        for index, skill in enumerate(np.linspace(-0.2, 1.8, per_group)):
            tilt = lean + rng.normal(0, 0.08)
            add(f"{group}-{index}", group, skill + tilt, skill - tilt)
    add("lopsided", "new", -0.6, 2.4)
    add("robust", "new", 0.6, 0.6, gain=1.8)
    return pd.DataFrame(rows, columns=["model", "group", "A", "B", "C", "shift", "other"])


def with_path(frame):
    """With a held-out family that has an order, in rows that do not follow it."""
    alpha = np.array([0.5, 1, 0, 0.25])
    a, b = 0.2 + 1.5 * np.sqrt(alpha), 1.6 - 0.9 * alpha**2
    logits = {"A": a, "B": b, "C": (a + b) / 2, "shift": 0.6 * a + 0.5 * b - 0.5, "other": b - 1}
    path = pd.DataFrame({name: (100 * expit(z)).round(2) for name, z in logits.items()})
    names = [f"wise-{name}" for name in "abcd"]
    path = path.assign(model=names, group="wise", family="<u>path</u>", order=alpha)
    return pd.concat([frame, path], ignore_index=True)


def study(frame=None, **changes):
    frame = accuracies() if frame is None else frame
    settings = {
        "id": ["A", "B"],
        "ood": ["shift"],
        "baseline": ["a", "b", "mix"],
        "resamples": 100,
        "unit": "percent",
    } | changes
    sizes = dict.fromkeys([*settings["id"], *settings["ood"]], 5000)
    return api.fit(frame, **{"sizes": sizes} | settings)


def skip_figures(monkeypatch):
    """The paper's figures take most of a report's time."""
    monkeypatch.setattr("effrob.report.study_report.render", lambda _: {"pdf": b"", "png": b""})


def run(program, *arguments, cwd):
    if not shutil.which(program):
        pytest.skip(f"{program} is not on PATH")
    done = subprocess.run([program, *arguments], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:]
    return done.stdout
