"""Against statsmodels' figures for Taori et al.'s testbed, and the recipe in docs/tables.md."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from effrob import api
from effrob.cli.app import app
from support.analysis import rows, scored, study, warned

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("ood", "id", "baseline", "expected"),
    [
        ("v2", "imagenet", "standard", "85 -0.4977 0.9232 0.9960 0.326 0.334 5.63"),
        ("sketch", "imagenet", "standard", "85 -2.3701 1.0709 0.8690 1.970 2.016 28.02"),
        ("r", "imagenet_on_r", "standard", "80 -2.1077 0.6368 0.8894 1.848 1.894 38.95"),
        (
            "objectnet",
            "imagenet_on_objectnet",
            "standard",
            "85 -1.9283 0.9809 0.9525 1.327 1.358 18.10",
        ),
        (
            "r",
            "imagenet_on_r sketch",
            "standard more_data",
            "120 1.4079 -0.2123 1.2429 0.9530 1.970 2.037 4.67",
        ),
    ],
)
def test_reference_values(shared_data, ood, id, baseline, expected):
    table = shared_data / "published" / "taori2020.csv"
    result = api.fit(table, id=id.split(), ood=ood, baseline=baseline.split(), resamples=100)
    fit = result.fits.iloc[-1]
    rho = result.robustness.query("model == 'vit_b_32_clip_zeroshot'")["rho"].iloc[-1]
    names = ["intercept", *(f"w_{name}" for name in id.split()), "r2"]
    middle = " ".join(f"{fit[name]:.4f}" for name in names)
    assert f"{fit.n_models} {middle} {fit.mae:.3f} {fit.loo_mae:.3f} {rho:.2f}" == expected


@pytest.mark.parametrize(
    ("ood", "id", "baseline", "expected"),
    [
        (
            "sketch",
            "imagenet",
            "standard",
            [
                "low_accuracy_cnn (baseline) 0.0750 0.13",
                "more_data (baseline) 0.2349 4.96",
                "robust_intv (baseline) 0.1346 2.24",
            ],
        ),
        (
            "r",
            "imagenet_on_r sketch",
            "standard more_data",
            [
                "more_data standard 0.0830 1.87",
                "low_accuracy_cnn (baseline) 1.0763 4.45",
                "robust_intv (baseline) 0.0165 0.37",
            ],
        ),
    ],
)
def test_reference_contrasts(shared_data, ood, id, baseline, expected):
    table = shared_data / "published" / "taori2020.csv"
    result = api.fit(table, id=id.split(), ood=ood, baseline=baseline.split(), resamples=100)
    tested = result.contrasts.dropna(subset="p_value")
    assert [
        f"{row.group} {row.against} {row.offset:.4f} {row.difference:.2f}"
        for row in tested[tested["id"] == id.replace(" ", "+")].itertuples()
    ] == expected
    verdicts = tested.drop_duplicates("group", keep="last").set_index("group")["verdict"]
    assert verdicts["low_accuracy_cnn"] in ("none", "same")
    assert ood != "sketch" or verdicts["more_data"] == "gain"


def test_weak_models_get_no_verdict_from_an_extended_line(shared_data):
    def judged(ood, id, baseline):
        table = shared_data / "published" / "taori2020.csv"
        return rows(api.fit(table, id=id, ood=ood, baseline=baseline, resamples=100), "+".join(id))

    lines = pd.concat(
        judged(ood, [f"imagenet_on_{ood}" if ood in ("r", "objectnet") else "imagenet"], "standard")
        for ood in ("v2", "sketch", "r", "objectnet")
    )
    planes = [
        judged(ood, ["imagenet", "sketch"], ["standard", "more_data"]) for ood in ("r", "objectnet")
    ]
    every = pd.concat([lines, *planes])
    weak = every[~every["group"].str.match("standard|more_data|robust_intv|clip")]
    assert (len(weak), (weak["p_value"] < 0.05).sum()) == (714, 171)
    assert (weak["verdict"] != "none").sum() <= 7
    assert list(lines.query("group == 'clip'")["verdict"]) == ["gain"] * 8


def test_one_outlier_gives_no_other_model_a_gain(shared_data):
    outcomes = {}
    for name, file in {"a": "imagenet-val.npz", "shift": "imagenet-v2.npz"}.items():
        with np.load(shared_data / "predictions" / file) as data:
            hits = dict(zip(data["models"].tolist(), data["top1"] == data["labels"], strict=True))
        outcomes[name] = scored(hits)
    result = study(dict.fromkeys(hits, "one"), {"shift": outcomes}, id=["a"], baseline=["one"])
    model = rows(result, "a").loc["fv_4k"]
    assert model["p_value"] < 0.05
    assert model["verdict"] == "none"
    assert warned(
        result, "fv_16k alone changes the slope of the a line (1.20 with it and 0.94 without"
    )


def test_the_documented_recipe(shared_data, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "tables.md").read_text()
    command = re.search(r"^effrob (fit results-imagenet\.csv.*?)\n```", page, re.S | re.M)[1]
    for table in (shared_data / "published").iterdir():
        (tmp_path / table.name).symlink_to(table)
    monkeypatch.chdir(tmp_path)
    done = CliRunner().invoke(app, shlex.split(command.replace("\\\n", "")))
    assert done.exit_code == 0, done.exception
    groups = pd.read_csv("published/tables/rho_by_group.csv").set_index(["ood", "group"])
    assert groups.loc[("sketch", "laion"), "rho_mean"] == pytest.approx(38, abs=0.5)
    assert groups.loc[("sketch", "laion"), "gains"] == groups.loc[("sketch", "laion"), "n_models"]
