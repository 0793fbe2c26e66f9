import pandas as pd
import pytest
from typer.testing import CliRunner

from effrob import api
from effrob.cli.app import app
from effrob.spec.errors import EffrobError
from support.analysis import accuracies, fit, rows, warned

SUITE = {"ood": "c", "suites": {"c": "c {corruption} {severity}"}}


def with_members():
    frame = accuracies()
    steps = {"C Fog 1": 3, "c fog 2": -1, "c snow 1": 2, "c snow 2": -4}
    return frame.assign(**{title: frame["shift"] + step for title, step in steps.items()})


@pytest.mark.parametrize("long", [False, True])
def test_a_suite_is_the_mean_of_its_columns(long):
    frame = with_members()
    frame.loc[13, "c snow 2"] = None
    table = frame.melt(["model", "group"], var_name="testset", value_name="top1") if long else frame
    result = fit(table, **SUITE, sizes={"c": 500})
    assert list(rows(result)["rho"]) == pytest.approx(list(rows(fit(frame[:13]))["rho"]))
    assert warned(result, "left out", "robust")
    assert set(result.accuracy.query("testset == 'c'")["n"]) == {500}
    errors = result.tables["corruptions"].query("model == 'm00'").set_index("corruption")
    clean = 100 - frame["shift"][0]
    assert errors["error"].to_dict() == pytest.approx(
        {"fog": clean - 1, "snow": clean + 1, "(mean)": clean}
    )
    assert errors["ce"].isna().all()


@pytest.mark.parametrize(
    ("suite", "message"),
    [
        ("c {corruption} {severity}", "no column for snow at severity 2"),
        ("d {corruption}", "no column is like 'd {corruption}'"),
        ("c *", "with {corruption}"),
        ({"columns": "c {corruption}", "imagenet_c": True}, "no corruption 'fog 1'"),
    ],
)
def test_bad_suites_are_refused(suite, message):
    with pytest.raises(EffrobError, match=message):
        fit(with_members().drop(columns="c snow 2"), ood="c", suites={"c": suite})


@pytest.mark.slow
def test_resnet_50s_published_mce(shared_data, tmp_path):
    table = pd.read_csv(shared_data / "published" / "robustness_top1s.csv")
    table[table["model"].str.fullmatch(r"resnet\d+|vgg\d+")].to_csv(tmp_path / "t.csv", index=False)
    options = "--id val --ood c --baseline other --resamples 100 --imagenet-c"
    pattern = "c=imagenet-c.{corruption}.{severity}_on-disk"
    command = ["fit", str(tmp_path / "t.csv"), "--out", str(tmp_path), *options.split(), pattern]
    done = CliRunner().invoke(app, command)
    assert done.exit_code == 0, done.exception
    errors = pd.read_csv(tmp_path / "tables" / "corruptions.csv").set_index(["model", "corruption"])
    mean = errors.loc["resnet50", "(mean)"]
    assert (f"{100 - mean['error']:.2f}", f"{mean['ce']:.2f}") == ("38.10", "78.20")
    assert len(api.open_study(tmp_path).corruptions.query("model == 'resnet50'")) == 75
