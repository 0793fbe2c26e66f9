"""The figures and tables for a paper, and how a report replaces an earlier one."""

import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from effrob import api
from effrob.report import fonts
from effrob.report.accuracy_charts import lines_chart
from effrob.report.figures import render
from effrob.report.rho_charts import groups_chart, models_chart
from effrob.report.study_report import write_report
from effrob.report.table import Column, Table, as_markdown
from effrob.report.views import comparisons
from effrob.spec.files import read_record, write_record
from support.report import AWKWARD, accuracies, run, study

KINDS = ["contrasts", "edge-on", "errors", "groups", "lines", "models", "plane"]


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.mark.slow
def test_every_figure_is_a_pdf_and_a_png_at_a_papers_width(written):
    stems = ["average", *(f"{kind}-{ood}" for kind in KINDS for ood in ("other", "shift"))]
    assert sorted(contents(written / "figures")) == [
        f"{stem}.{suffix}" for stem in stems for suffix in ("pdf", "png")
    ]
    for stem in stems:
        assert (written / f"figures/{stem}.pdf").read_bytes().startswith(b"%PDF")
        with Image.open(written / f"figures/{stem}.png") as image:
            assert round(image.width / image.info["dpi"][0], 2) in (3.25, 6.75)
            ink = np.asarray(image.convert("L")) < 128
        assert not ink[[0, -1]].any(), f"{stem} is clipped"
        assert not ink[:, [0, -1]].any(), f"{stem} is clipped"


@pytest.mark.slow
def test_awkward_names_stay_text_in_figures(written):
    text = run("pdftotext", "figures/models-shift.pdf", "-", cwd=written)
    for name in [*AWKWARD, "_<i>$g$</i>"]:
        assert fonts.drawable(name) in text
    labelled = run("pdftotext", "figures/lines-shift.pdf", "-", cwd=written)
    assert labelled.count("$x$") == 2


def test_characters_without_a_font_become_code_points(monkeypatch):
    monkeypatch.setattr(fonts, "FALLBACK_FAMILIES", ())
    assert fonts.drawable("é模型") == "é[U+6A21][U+578B]"


@pytest.mark.slow
def test_a_users_matplotlib_settings_change_no_byte():
    import matplotlib as mpl

    chart = lines_chart(comparisons(study(id=["A"]))[0])
    plain = render(chart)
    with mpl.rc_context({"text.usetex": True, "font.size": 30}):
        assert render(chart) == plain
    assert b"/Type3" not in plain["pdf"]


@pytest.mark.slow
def test_hundreds_of_models_and_groups_keep_a_figure_on_one_page():
    frame = accuracies(per_group=70)
    frame.loc[frame["group"] == "b", "group"] = [f"a group with a long name {i}" for i in range(70)]
    [view] = comparisons(study(frame, id=["A"], baseline=["a", "mix"]))
    for chart in (groups_chart(view), models_chart(view)):
        assert len(chart.legend) == 21
    with Image.open(io.BytesIO(render(models_chart(view))["png"])) as image:
        assert image.height / 300 < 9


@pytest.mark.slow
def test_latex_and_markdown_hold_the_csvs_numbers(written):
    for row in pd.read_csv(written / "fits.csv").itertuples():
        cells = [f"{row.r2:.3f}", f"{row.mae:.2f}", f"{row.loo_mae:.2f}", f"{row.logo_mae:.2f}"]
        assert " & ".join(cells) in (written / "tables/fit_quality.tex").read_text("utf-8")
        assert " | ".join(cells) in (written / "tables/fit_quality.md").read_text("utf-8")


def test_markdown_escapes_names():
    table = Table("t", "c", [Column("Model", "name")], [[["<b>|$x$ *a*\n[b](c)"]]])
    assert as_markdown(table).splitlines()[-1] == r"| \<b\>\|\$x\$ \*a\* \[b\](c) |"


@pytest.mark.slow
@pytest.mark.usefixtures("undrawn")
def test_a_rerun_leaves_what_a_first_run_would_and_the_users_files(tmp_path):
    used, fresh = tmp_path / "used", tmp_path / "fresh"
    api.write(study(ood=["shift", "other"]), used)
    theirs = {"figures/plane-mine.pdf": b"1", "tables/mine.tex": b"2", "notes.pdf": b"3"}
    for name, content in theirs.items():
        (used / name).write_bytes(content)
    manifest = read_record(used / ".manifest")
    manifest["files"] |= {"figures/../notes.pdf": "", str(used / "notes.pdf"): ""}
    write_record(used / ".manifest", manifest)
    for out in (used, fresh):
        api.write(study(id=["A"], groups=["a", "b", "mix"]), out)
    assert contents(used) == contents(fresh) | theirs


@pytest.mark.usefixtures("undrawn")
def test_the_figures_that_an_earlier_release_listed_are_replaced(tmp_path):
    (tmp_path / "figures").mkdir()
    (tmp_path / "figures/lines-old.png").touch()
    (tmp_path / ".report-files").write_text(
        "# effrob report files, format 1\nfigures/lines-old.png\n"
    )
    api.write(study(id=["A"]), tmp_path)
    assert not (tmp_path / "figures/lines-old.png").exists()


@pytest.mark.usefixtures("undrawn")
def test_test_set_names_never_steer_a_path(tmp_path):
    names = {"shift": "../../x", "other": "../x", "C": "模型"}
    result = study(accuracies().rename(columns=names), id=["A"], ood=list(names.values()))
    write_report(result, tmp_path / "a/out")
    assert all(name.startswith("a/out/") for name in contents(tmp_path))
    assert len(list(tmp_path.glob("a/out/figures/lines-*.pdf"))) == 3
