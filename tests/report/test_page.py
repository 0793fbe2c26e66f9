"""The pages in headless Chromium. `opened` fails on any network request or console error."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

from effrob.report.index_page import write_index
from effrob.report.study_report import write_report
from support.report import AWKWARD, accuracies, opened, settle, study

ROUNDING = 0.00501


@pytest.fixture(scope="module")
def loaded(browser, written):
    with opened(browser, written / "report.html") as page:
        yield page


@pytest.fixture
def page(loaded):
    loaded.fill("#models-grid input", "")
    choose(loaded, "shift")
    return loaded


def choose(page, ood):
    if page.input_value("#ood") != ood:
        page.select_option("#ood", ood)
        settle(page)


def cells(page, table):
    return page.eval_on_selector_all(
        f"{table} tbody tr",
        "rows => rows.map(row => [...row.cells].map(cell => cell.innerText))",
    )


def numbers(text):
    return [float(found.replace("−", "-")) for found in re.findall(r"[−+]?\d+\.?\d*", text)]


def names(page):
    return [row[0] for row in cells(page, "#models-grid")]


@pytest.mark.parametrize("ood", ["shift", "other"])
def test_the_models_table_equals_the_csv_files(page, written, ood):
    choose(page, ood)
    accuracy = pd.read_csv(written / "accuracy.csv").set_index(["ood", "model", "testset"])
    robustness = pd.read_csv(written / "robustness.csv").set_index(["ood", "id", "model"])
    rows = cells(page, "#models-grid")
    assert sorted(row[0] for row in rows) == sorted(set(robustness.loc[ood].reset_index()["model"]))
    assert page.inner_text("#models h2") == f"Models on {ood}"
    for model, group, *rest in rows:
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


def test_the_summary_tables_and_the_answer_equal_the_csv_files(page, written):
    fits = pd.read_csv(written / "fits.csv")
    shown = [numbers(" ".join(row[2:])) for row in cells(page, "[data-table=fit_quality]")]
    expected = fits[["n_models", "r2", "mae", "loo_mae", "logo_mae"]].to_numpy()
    assert np.array(shown) == pytest.approx(expected, abs=ROUNDING)
    for ood, finding in zip(["shift", "other"], page.locator(".finding").all(), strict=True):
        said = numbers(finding.locator("li").first.inner_text())
        assert said == pytest.approx(list(fits.loc[fits["ood"] == ood, "loo_mae"]), abs=ROUNDING)
    groups = pd.read_csv(written / "tables/rho_by_group.csv").set_index(["ood", "group", "id"])
    rows = cells(page, "[data-table=rho_by_group]")
    assert len(rows) == len(groups) / 3
    for ood, group, _, *rest in rows:
        for fit, cell in zip(["A", "B", "A+B"], rest[::2], strict=True):
            row = groups.loc[ood, group.removesuffix(" (held out)"), fit]
            assert numbers(cell) == pytest.approx([row.rho_mean, row.rho_std], abs=ROUNDING)


@pytest.mark.parametrize("ood", ["shift", "other"])
def test_the_plane_and_its_points_follow_the_chosen_set(page, written, ood):
    choose(page, ood)
    traces = page.eval_on_selector(".scene", "plot => plot.data")
    fit = pd.read_csv(written / "fits.csv").set_index(["ood", "id"]).loc[ood, "A+B"]
    x, y, z = (np.array(traces[0][axis]) for axis in "xyz")
    assert z == pytest.approx(fit.intercept + fit.w_A * x + fit.w_B * y, abs=1e-3)
    clouds = [trace for trace in traces if trace.get("mode") == "markers"]
    points = sorted(row for one in clouds for row in zip(*(one[a] for a in "xyz"), strict=True))
    expected = sorted(map(tuple, logit(accuracies()[["A", "B", ood]].to_numpy() / 100)))
    assert np.array(points) == pytest.approx(np.array(expected), abs=1e-4)
    for cloud in clouds:
        assert cloud["marker"]["symbol"].endswith("-open") == ("held out" in cloud["name"])


def test_sorting_and_searching(page, written):
    rows = pd.read_csv(written / "robustness.csv").query("ood == 'shift' and id == 'A+B'")
    falling = list(rows.sort_values("rho", ascending=False)["model"])
    by_rho = page.locator("#models-grid th button", has_text="ρ").last
    by_rho.click()
    assert names(page) == falling
    by_rho.click()
    assert names(page) == falling[::-1]
    page.fill("#models-grid input", "MIX-")
    assert names(page) == [name for name in falling[::-1] if name.startswith("mix-")]
    page.fill("#models-grid input", "new held out")
    assert sorted(names(page)) == ["lopsided", "robust"]
    page.fill("#models-grid input", "(")
    assert page.inner_text("#models-grid output") == "No model matches"


def test_awkward_names_stay_text(page):
    assert page.inner_text("h1") == "<b>s</b>"
    assert set(AWKWARD) < set(names(page))
    assert "_<i>$g$</i> (held out)" in page.locator("#plane-3d .legend button").all_inner_texts()
    assert page.locator("main script, main i, main b").count() == 0
    ticks = page.locator("[data-chart=models] .ytick").all_text_contents()
    assert set(AWKWARD) < set(ticks)


def test_hover_shows_a_name_as_text_with_its_numbers(page, written):
    rows = pd.read_csv(written / "robustness.csv").query("ood == 'shift'").set_index("model")
    plot = page.locator("[data-chart=edge-on] .plot")
    traces = plot.evaluate("plot => plot.data.map(trace => trace.name ?? '')")
    curve = next(index for index, name in enumerate(traces) if "$g$" in name)
    seen = []
    for point in range(len(AWKWARD)):
        lines = plot.evaluate(
            """async (plot, target) => {
              await new Promise((resume) => setTimeout(resume, 100));  // Plotly throttles hovers.
              Plotly.Fx.hover(plot, [target]);
              return [...plot.querySelectorAll(".hovertext .line")].map((line) => line.textContent);
            }""",
            {"curveNumber": curve, "pointNumber": point},
        )
        seen.append(lines[0])
        model = rows.loc[lines[0]]
        expected = [model["accuracy"].iloc[0], *model["rho"]]
        assert numbers(" ".join(lines[4:])) == pytest.approx(expected, abs=ROUNDING)
    assert sorted(seen) == sorted(AWKWARD)


def test_a_legend_hides_a_group_in_every_figure(page):
    def plots_with_mix():
        return page.eval_on_selector_all(
            ".js-plotly-plot",
            "plots => plots.filter(plot => plot.data.some(trace => trace.name === 'mix')).length",
        )

    before, button = plots_with_mix(), page.locator("#lines .legend button", has_text="mix")
    for expected in (0, before):
        button.click()
        settle(page)
        assert plots_with_mix() == expected
    assert before == 10


def test_a_phone_without_webgl_gets_the_still_and_no_sideways_scroll(browser, written):
    with opened(browser, written / "report.html", width=375, webgl=False) as page:
        assert page.is_visible(".still")
        assert page.eval_on_selector(".still", "image => image.decode().then(() => image.width)")
        assert page.is_hidden(".scene")
        assert page.evaluate("document.documentElement.scrollWidth") == 375


@pytest.mark.parametrize(
    ("changes", "lines", "edge_on", "scene"),
    [
        ({"id": ["A"], "sizes": {}, "scale": "linear"}, 1, 0, 0),
        ({"id": ["A", "B", "C"], "scale": "probit"}, 3, 1, 0),
        ({"groups": ["a", "b", "mix"]}, 2, 1, 1),
    ],
    ids=["one ID set", "three ID sets", "no held-out model"],
)
@pytest.mark.usefixtures("undrawn")
def test_other_shapes_of_study(browser, tmp_path, changes, lines, edge_on, scene):
    write_report(study(**changes), tmp_path)
    with opened(browser, tmp_path / "report.html") as page:
        assert page.locator("#lines .js-plotly-plot").count() == lines
        assert page.locator("[data-chart=edge-on] .js-plotly-plot").count() == edge_on
        assert page.locator(".scene.js-plotly-plot").count() == scene
        text = page.inner_text("body")
        assert not re.search(r"\b(nan|NaN|undefined|null|inf)\b", text)
        assert ("plane" in text.lower()) == (lines > 1)
    assert (tmp_path / "tables/held_out.tex").exists() == ("groups" not in changes)


def test_the_index_links_studies_and_pages_a_grid_with_holes(browser, tmp_path):
    rows = [(f"m{i}", "g", "A", 50, i, i - 1, i + 1) for i in range(1, 41)]
    rows += [(name, "h", "<u>B</u>", 9, 12.345, 10, 15) for name in AWKWARD]
    columns = ["model", "group", "testset", "n", "top1", "top1_low", "top1_high"]
    report = Path("studies/a #1/report.html")
    write_index(tmp_path, pd.DataFrame(rows, columns=columns), {"a #1": report}, ["<b>gone</b>"])
    with opened(browser, tmp_path / "index.html") as page:
        assert page.eval_on_selector(".studies a", "a => a.href") == (tmp_path / report).as_uri()
        assert "<b>gone</b>" in page.inner_text("#caveats")
        assert page.inner_text("output") == "1–30 of 44"
        page.click("text=A (50 images)")
        assert cells(page, "#accuracy")[0] == ["m40", "g", "40.00\n[39.00, 41.00]", "–"]
        page.click("text=Next")
        assert [row[:3] for row in cells(page, "#accuracy")[-4:]] == [
            [name, "h", "–"] for name in AWKWARD
        ]
