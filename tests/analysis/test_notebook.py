"""What a result shows, and opening a finished study."""

import shutil
from dataclasses import fields
from pathlib import Path

import pandas as pd
import pytest

from effrob import api
from effrob.analysis.output import write_tables
from effrob.spec.errors import EffrobError
from support.analysis import accuracies, fit

FRAME = accuracies().replace({"robust": "<img src=x>", "m00": "=1", "m01": "007", "two": "NA"})


@pytest.fixture(scope="module")
def result():
    frame = FRAME.assign(b=FRAME["b"].mask(FRAME["model"] == "m05"))
    return fit(frame, baseline=["one", "NA"], name="my study")


@pytest.fixture
def folder(result, tmp_path):
    write_tables(result, api.paths.study_folder("my study", tmp_path))
    return api.paths.study_folder("my study", tmp_path)


def test_a_result_shows_its_answer_and_warnings(result):
    text, html = repr(result), result._repr_html_()
    assert text.startswith("my study: ")
    assert f"Warning: {result.warnings[0]}" in text
    assert "<img src=x> is " in text
    assert "Warning: On shift: left out" in html
    assert "&lt;img src=x&gt; is " in html
    assert "<img" not in html


def test_a_finished_study_opens_as_it_was(result, folder, tmp_path):
    opened = api.open_study("my study", results=tmp_path)
    for field in fields(result):
        found, expected = getattr(opened, field.name), getattr(result, field.name)
        if isinstance(expected, pd.DataFrame):
            pd.testing.assert_frame_equal(found, expected, check_exact=True)
        elif field.name == "tables":
            assert {k: v.to_csv() for k, v in found.items()} == {
                k: v.to_csv() for k, v in expected.items()
            }
        else:
            assert repr(found) == repr(expected)
    assert repr(api.open_study(folder)) == repr(result)


def test_a_study_against_a_saved_fit_opens(folder, tmp_path):
    scored = api.fit(FRAME[-2:], saved=folder / "fit.json", resamples=100)
    write_tables(scored, tmp_path / "new")
    assert api.open_study(tmp_path / "new").spec == scored.spec


def test_what_cannot_be_trusted_does_not_open(folder, tmp_path):
    def refused(message, name="my study"):
        with pytest.raises(EffrobError, match=message):
            api.open_study(name, tmp_path)

    refused("has no study 'nothing'", "nothing")
    record = folder / "result.record"
    whole = record.read_bytes()
    for damaged in (b"", whole[:-100], whole[:900] + bytes([whole[900] ^ 1]) + whole[901:]):
        record.write_bytes(damaged)
        refused(r"result\.record is damaged")
    record.unlink()
    refused(r"result\.record is missing")
    record.write_bytes(whole)
    (folder / "OUTDATED.txt").touch()
    refused("out of date")


@pytest.mark.slow
def test_a_study_of_release_0_2_opens_and_can_be_written_again(tmp_path):
    shutil.copy(Path(__file__).parent / "fixtures/study-v1.record", tmp_path / "result.record")
    (tmp_path / "fits.csv").touch()
    stored, frame = api.open_study(tmp_path), accuracies()
    now = fit(frame)
    assert list(stored.robustness.query("ood == 'shift'")["rho"]) == pytest.approx(
        list(now.robustness["rho"])
    )
    assert repr(stored).startswith("study: new is ")
    assert api.write(stored, tmp_path / "again").exists()
