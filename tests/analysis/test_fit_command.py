import csv
import subprocess
import sys

import pandas as pd
import pytest
from typer.testing import CliRunner

from effrob import api
from effrob.cli.app import app
from effrob.spec.errors import EffrobError
from support.analysis import accuracies, fit

pytestmark = pytest.mark.slow

BASE = ["--id", "a", "--id", "b", "--ood", "shift", "--baseline", "one", "--baseline", "two"]
WITHOUT_TORCH = "import sys; sys.modules['torch'] = None; from effrob.cli.app import main; main()"


def invoke(tmp_path, frame, *options):
    frame.to_csv(tmp_path / "t.csv", index=False)
    arguments = ["fit", str(tmp_path / "t.csv"), "--out", str(tmp_path / "out"), *options]
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def test_writes_a_studys_outputs_without_torch(tmp_path):
    accuracies().replace({"model": {"robust": "=1+1"}}).to_csv(tmp_path / "t.csv", index=False)
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_TORCH, "fit", "t.csv", *BASE, "--out", "out"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "out/report.html" in done.stdout
    assert (tmp_path / "out" / "report.html").exists()
    for name, header in {
        "accuracy": "ood,model,testset,n_classes,n,correct,top1,",
        "fits": "ood,id,n_models,intercept,w_a,w_b,r2,mae,loo_mae,",
        "robustness": "ood,id,model,group,in_baseline,accuracy,predicted,rho,rho_low,rho_high,"
        "p_value,verdict,extrapolated,",
        "contrasts": "ood,id,group,against,n_models,n_families,difference,low,high,offset,"
        "offset_se,p_value,verdict,",
    }.items():
        assert (tmp_path / "out" / f"{name}.csv").read_text().startswith(header)
    with (tmp_path / "out" / "robustness.csv").open() as file:
        verdicts = {(row["id"], row["model"]): row["verdict"] for row in csv.DictReader(file)}
    assert verdicts["a+b", "'=1+1"] == "gain"


def test_options_reach_the_study(tmp_path, monkeypatch):
    written = []
    monkeypatch.setattr(api, "write", lambda result, out: written.append(result))
    frame = accuracies().rename(columns={"a": "masked", "model": "net"})
    options = (
        "--scale probit --min-accuracy b=45 --group two=plain --only one --only two --seed 3 "
        "--column model=net --id-column shift:a=masked --size masked=2,000 --unit percent "
        "--resamples 100 --contrast one,two --margin 0.5 --family run=m0[0-2] --metric top1"
    )
    assert invoke(tmp_path, frame, *BASE, *options.split()).exit_code == 0
    expected = fit(
        accuracies()[:-1].replace({"group": {"new": "two"}}),
        scale="probit",
        min_accuracy={"b": 45},
        seed=3,
        sizes={"a": 2000},
        contrasts=[("one", "two")],
        margin=0.5,
        family_rules=[("run", "m0[0-2]")],
    )
    found, wanted = (one.robustness.drop(columns="id_classes") for one in (written[0], expected))
    pd.testing.assert_frame_equal(found, wanted)
    pd.testing.assert_frame_equal(written[0].contrasts, expected.contrasts)
    assert written[0].spec.margin == 0.5


@pytest.mark.parametrize(
    ("message", "options"),
    [
        ("Missing option --baseline", BASE[:6]),
        ("--size takes SET=N", [*BASE, "--size", "500"]),
        ("'0' is not a count", [*BASE, "--size", "a=0"]),
        ("--id-column takes", [*BASE, "--id-column", "a=b"]),
        ("--min-accuracy takes", [*BASE, "--min-accuracy", "five"]),
        ("resamples: .* 100", [*BASE, "--resamples", "1"]),
        ("--contrast takes GROUP,AGAINST", [*BASE, "--contrast", "one"]),
        ("`contrasts`: No model is in the group 'neww'. Did", [*BASE, "--contrast", "neww,one"]),
        ("sets 'one' against itself", [*BASE, "--contrast", "one,one"]),
        ("margin: .* 0, not -1", [*BASE, "--margin", "-1"]),
        ("margin: .*finite", [*BASE, "--margin", "nan"]),
        ("' needs 2 \\* in 'm\\*'", [*BASE, "--family", "{2}=m*"]),
    ],
)
def test_bad_options_write_nothing(tmp_path, message, options):
    with pytest.raises(EffrobError, match=message):
        invoke(tmp_path, accuracies(), *options)
    assert not (tmp_path / "out").exists()
