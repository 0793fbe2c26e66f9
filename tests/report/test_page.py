"""What the pages say, read in Chromium."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from effrob import api
from effrob.report import study_page
from effrob.report.answer import find_answer
from effrob.report.index_page import write_index
from support.browser import cells, choose, load, models_in
from support.report import AWKWARD, accuracies, study

pytestmark = pytest.mark.slow
ROUNDING = 0.00501


def numbers(text):
    return [float(found.replace("−", "-")) for found in re.findall(r"[−+]?\d+\.?\d*", text)]


def every_row(page):
    rows = cells(page, "#models-grid")
    while page.is_enabled("#models-grid .next"):
        page.click("#models-grid .next")
        rows += cells(page, "#models-grid")
    return rows


def names(page):
    return [row[0] for row in cells(page, "#models-grid")]


@pytest.mark.parametrize("ood", ["shift", "other"])
def test_the_models_table_equals_the_csv_files(page, written, ood):
    choose(page, ood)
    accuracy = pd.read_csv(written / "accuracy.csv").set_index(["ood", "model", "testset"])
    robustness = pd.read_csv(written / "robustness.csv").set_index(["ood", "id", "model"])
    rows = every_row(page)
    assert sorted(row[0] for row in rows) == sorted(set(robustness.loc[ood].reset_index()["model"]))
    assert f"Each model, on {ood}" in page.inner_text("#models")
    for model, group, family, *rest in rows:
        for testset, cell in zip(["A", "B", ood], rest[:3], strict=True):
            expected = accuracy.loc[(ood, model, testset), ["top1", "top1_low", "top1_high"]]
            assert numbers(cell) == pytest.approx(list(expected), abs=ROUNDING)
        for fit, rho, verdict in zip(["A", "B", "A+B"], rest[3::2], rest[4::2], strict=True):
            row = robustness.loc[ood, fit, model]
            assert numbers(rho) == pytest.approx([row.rho, row.rho_low, row.rho_high], abs=ROUNDING)
            assert verdict.split()[0] == row.verdict
            assert numbers(verdict) == pytest.approx([row.p_value], abs=0.001)
            assert ("extrapolated" in verdict) == row.extrapolated
            assert ("held out" in group) != row.in_baseline
            assert family == ("–" if row.family == model else f"{row.family}\nat {row.order:g}")


def test_the_answer_leads_with_the_groups_and_its_tables_equal_the_csv_files(page, written):
    answer = find_answer(api.open_study(str(written)))
    assert page.inner_text("main p") == answer.headline
    said = [*answer.opening, *answer.held_out, *answer.others[:2]]
    assert page.locator("#answer .gaps li").all_inner_texts() == said
    assert page.get_attribute("[data-chart] >> nth=0", "data-chart") == "average"
    assert len(cells(page, "#answer [data-table=main]")) == 6
    for finding in answer.findings:
        choose(page, finding.ood)
        assert page.locator("[data-set] .gaps li:visible").all_inner_texts() == finding.gaps
    fits = pd.read_csv(written / "tables/fit_quality.csv")
    shown = [numbers(" ".join(row[3:])) for row in cells(page, "[data-table=fit_quality]")]
    expected = fits[["r2", "mae", "loo_mae", "logo_mae"]].to_numpy()
    assert np.array(shown) == pytest.approx(expected, abs=ROUNDING)
    gaps = pd.read_csv(written / "contrasts.csv").set_index(["ood", "group", "against", "id"])
    page.click("text=Every gap, as a table")
    rows = cells(page, "[data-table=contrasts]")
    assert len(rows) == len(gaps)
    for (ood, *sides, _, cell, _, _), fit in zip(rows, ["A", "B", "A+B"] * len(gaps), strict=False):
        group, against = (side.rpartition(" (")[0] for side in sides)
        key = (ood, group, against.replace("the baseline", "(baseline)"), fit)
        expected = gaps.loc[key, ["difference", "low", "high"]].dropna()
        assert numbers(cell) == pytest.approx(list(expected), abs=ROUNDING)


def test_sorting_and_searching(page, written):
    rows = pd.read_csv(written / "robustness.csv").query("ood == 'shift' and id == 'A+B'")
    falling = list(rows.sort_values("rho", ascending=False)["model"])
    by_rho = page.locator("#models-grid th button", has_text="ρ").last
    by_rho.click()
    assert names(page) == falling[:25]
    by_rho.click()
    assert names(page) == falling[::-1][:25]
    page.fill("#models-grid input", "MIX-")
    assert names(page) == [name for name in falling[::-1] if name.startswith("mix-")]
    page.fill("#models-grid input", "new held out")
    assert sorted(names(page)) == ["lopsided", "robust"]
    page.fill("#models-grid input", "(")
    assert page.inner_text("#models-grid output") == "No model matches"


def test_awkward_names_stay_text(page):
    assert page.inner_text("h1") == "<b>s</b>"
    assert set(AWKWARD) < {row[0] for row in every_row(page)}
    assert "_<i>$g$</i> (held out)" in page.locator("#answer .legend button").all_inner_texts()
    assert set(AWKWARD) < set(page.locator("#plot-models-0 .tick").all_text_contents())
    assert page.locator("#plot-plane-0 .label").all_text_contents() == ["$x$"]
    page.fill("#search", "<script>")
    assert AWKWARD[0] in page.locator("#plot-plane-0 .label").all_text_contents()
    assert page.locator("main :is(script, i, b, u)").count() == 0


def test_a_label_has_the_name_as_text_and_the_csvs_numbers(page, written):
    rows = pd.read_csv(written / "robustness.csv").query("ood == 'shift'").set_index("model")
    places = models_in(page, "#plot-lines-0")
    for name in AWKWARD:
        page.mouse.move(*places[name])
        lines, model = page.inner_text("#tip").splitlines(), rows.loc[name]
        assert lines[:2] == [name, "Group: _<i>$g$</i> (held out)"]
        assert numbers(lines[4])[0] == pytest.approx(model["accuracy"].iloc[0], abs=ROUNDING)


def test_a_label_has_each_fits_interval_verdict_and_caveats(page, written):
    rows = pd.read_csv(written / "robustness.csv").query("ood == 'shift' and model == 'lopsided'")
    assert rows["extrapolated"].any()
    page.mouse.move(*models_in(page, "#plot-lines-0")["lopsided"])
    lines = page.inner_text("#tip").splitlines()[5:]
    for row, rho, verdict in zip(rows.itertuples(), lines[::2], lines[1::2], strict=True):
        assert numbers(rho) == pytest.approx([row.rho, row.rho_low, row.rho_high], abs=ROUNDING)
        assert verdict.startswith(f"Verdict: {row.verdict} (p")
        assert ("extrapolated" in verdict) == row.extrapolated
        assert ("withheld" in verdict) == pd.notna(row.reason)


def test_every_shape_of_study_has_its_figures_and_no_stray_word(desktop, any_study):
    id_sets, path = any_study
    page = load(desktop, path)
    assert page.locator("[data-chart=lines] .plot").count() == id_sets
    assert page.locator("[data-chart=edge-on] .plot").count() == (id_sets > 1)
    assert page.locator(".scene").count() == (id_sets == 2)
    assert page.locator("[data-chart=lines] .plot path.curve").count() == id_sets
    text = page.text_content("main")
    assert not re.search(r"\b(nan|NaN|undefined|null|inf)\b", page.inner_html("main"))
    assert ("plane" in text.lower()) == (id_sets > 1)
    assert not re.search(r"\b(bend|tilt|fate|withdrawn)", text + page.inner_text("#models"), re.I)


@pytest.mark.usefixtures("undrawn")
def test_a_study_of_one_group_has_no_contrasts(desktop, tmp_path):
    page = load(desktop, api.write(study(id=["A"], groups=["a"], baseline=["a"]), tmp_path))
    assert page.locator("[data-chart=contrasts], [data-table=contrasts]").count() == 0
    assert not (tmp_path / "tables/held_out.tex").exists()


@pytest.mark.usefixtures("undrawn")
def test_a_large_study_says_what_it_left_to_the_files(desktop, tmp_path, monkeypatch):
    limits = {"MAX_SCORES": 3 * 40, "MAX_DOWNLOAD_BYTES": 15_000, "MAX_LISTED": 3}
    for name, limit in limits.items():
        monkeypatch.setattr(study_page, name, limit)
    result = study(accuracies(per_group=100), display={"labels": "mix-7"})
    page = load(desktop, api.write(result, tmp_path))
    said = " ".join(page.locator(".omitted").all_inner_texts())
    assert "40 of the 302 models on shift" in said
    assert "The rest are left to robustness.csv" in said
    assert "the first 3 of 4 rows" in page.text_content("main")
    assert "robustness.csv" in page.text_content("#downloads .omitted")
    assert page.is_disabled("[data-file='robustness.csv']")
    assert page.is_enabled("[data-file='contrasts.csv'] >> nth=0")
    rows = {row[0]: row for row in every_row(page)}
    assert len(rows) == 40
    assert {"robust", "lopsided", "mix-7"} < rows.keys() == models_in(page, "#plot-lines-0").keys()
    rho = result.robustness.query("id == 'A+B'").set_index("model")["rho"]
    for name, row in rows.items():
        assert numbers(row[-2])[0] == pytest.approx(rho[name], abs=ROUNDING)


def test_the_index_links_studies_and_pages_a_grid_with_holes(desktop, tmp_path):
    rows = [(f"m{i}", "g", "A", 50, i, i - 1, i + 1) for i in range(1, 41)]
    rows += [(name, "h", "<u>B</u>", 9, 12.345, 10, 15) for name in AWKWARD]
    columns = ["model", "group", "testset", "n", "top1", "top1_low", "top1_high"]
    report = Path("studies/a #1/report.html")
    write_index(tmp_path, pd.DataFrame(rows, columns=columns), {"a #1": report}, ["<b>gone</b>"])
    page = load(desktop, tmp_path / "index.html")
    assert page.eval_on_selector(".studies a", "a => a.href") == (tmp_path / report).as_uri()
    assert "<b>gone</b>" in page.inner_text("#caveats")
    assert page.inner_text("output") == "1–25 of 44"
    page.click("text=A (50 images)")
    assert cells(page, "#accuracy")[0] == ["m40", "g", "40.00\n[39.00, 41.00]", "–"]
    page.click("text=Next")
    assert [row[:3] for row in cells(page, "#accuracy")[-4:]] == [
        [name, "h", "–"] for name in AWKWARD
    ]
