"""Finding one's way on the study's page: searching, hiding, zooming, links, and no scripts."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from effrob.analysis.output import write_tables
from effrob.report.index_page import write_index
from effrob.report.study_report import write_report
from support.browser import PHONE, cells, drag, load, models_in, settle, tab, ticks
from support.report import accuracies, skip_figures, study, with_path

pytestmark = pytest.mark.slow
LINE = "#plot-lines-0"
GAPS = "#plot-contrasts-0"
TOP_OF = "id => Math.round(document.getElementById(id).getBoundingClientRect().top)"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """A project's page, with two WiSE-FT paths and a verdict that is withheld."""
    frame = with_path(accuracies())
    path = frame[frame["group"] == "wise"]
    paths = [
        path.assign(
            model=[f"wise{run}:alpha={alpha:g}" for alpha in path["order"]],
            family=f"wise{run}",
            shift=path["shift"] + run,
        )
        for run in (1, 2)
    ]
    result = study(
        pd.concat([frame.drop(path.index), *paths]),
        ood=["shift", "other"],
        display={"group_names": {"new": "my own"}},
    )
    scores = result.robustness.copy()
    scores["p_value"] = scores["p_value"].mask(scores["model"] == "wise2:alpha=1", 0.512)
    scores["reason"] = np.where(scores["model"] == "a-3", "fails without mix-1", "")
    lopsided = (scores["model"] == "lopsided") & (scores["id"] == "A")
    scores.loc[lopsided, "verdict"] = "gain"
    result = replace(result, robustness=scores)
    root = tmp_path_factory.mktemp("results")
    out = root / "studies/s"
    with pytest.MonkeyPatch.context() as monkeypatch:
        skip_figures(monkeypatch)
        write_tables(result, out)
        write_report(result, out, None, root / "index.html")
    write_index(root, pd.DataFrame(), {"s": out.relative_to(root) / "report.html"})
    return out / "report.html"


@pytest.fixture
def page(desktop, report):
    return load(desktop, report)


def found(page, search):
    page.fill("#search", search)
    return sorted(row[0] for row in cells(page, "#models-grid"))


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def test_on_a_phone_each_rho_stays_under_its_fits_name(phone, report):
    page = load(phone, report)
    seen = page.eval_on_selector(
        "#models-grid .scroll",
        """scroller => {
          scroller.scrollIntoView({ block: "start" });
          scrollBy(0, -200);
          const [bands, titles] = scroller.querySelector("thead").rows;
          const rhos = [...titles.cells].filter((cell) => cell.textContent === "ρ");
          return rhos.map((rho) => {
            scroller.scrollLeft = rho.offsetLeft - titles.cells[0].offsetWidth;
            const { left } = rho.getBoundingClientRect();
            const { top, height } = bands.getBoundingClientRect();
            const letter = document.caretPositionFromPoint(left + 12, top + height / 2);
            return letter.offsetNode.textContent;
          });
        }""",
    )
    assert seen == ["Line: A", "Line: B", "Plane"]


@pytest.mark.parametrize("device", ["desktop", "phone"])
def test_typing_a_search_moves_neither_the_page_nor_the_box(request, report, device):
    page = load(request.getfixturevalue(device), report)
    page.eval_on_selector("#models-grid", "grid => grid.scrollIntoView()")
    page.evaluate("scrollBy(0, -150)")
    before, box = page.evaluate(TOP_OF, "models-grid"), page.locator("#search").bounding_box()
    page.mouse.click(box["x"] + 20, box["y"] + 10)
    page.keyboard.type("mix-")
    assert page.inner_text("#found") == "8 found"
    assert page.evaluate(TOP_OF, "models-grid") == before
    assert page.locator("#search").bounding_box() == box
    assert box["width"] > 140


def test_a_search_reads_names_and_verdicts_and_can_list_one_group(page, report):
    scores = pd.read_csv(report.with_name("robustness.csv")).query("ood == 'shift'")

    def models(condition):
        return sorted(set(scores.query(condition)["model"]))

    assert found(page, "wise2 0.5") == ["wise2:alpha=0.5"]
    assert found(page, "withheld") == found(page, "no verdict") == ["a-3"]
    named = page.locator("#models [data-set='0'] dt:text('Apparent gains') + dd li")
    apparent = sorted(text.rpartition(": ")[0] for text in named.all_inner_texts())
    assert found(page, "apparent gains") == apparent != []
    assert found(page, "mix-1") == ["mix-1"]
    assert found(page, "gains") == models("verdict == 'gain'") != []
    assert found(page, "extrapolated") == models("extrapolated") != []
    assert found(page, "group:A") == models("group == 'a'") != found(page, "a")
    assert found(page, "family:wise1") == models("family == 'wise1'")
    offered = page.eval_on_selector(
        "#search", "box => [...box.list.options].map(option => option.value)"
    )
    assert offered[3] == 'group:"my own"'
    assert found(page, offered[3]) == ["lopsided", "robust"]


def test_the_curve_of_a_path_that_was_searched_for_stands_out(page):
    page.fill("#search", "wise2")
    for plot in (LINE, "#plot-plane-0"):
        places = np.array([at for name, at in models_in(page, plot).items() if "wise2" in name])
        opacity = page.eval_on_selector_all(
            f"{plot} .curve:not([d=''])", "all => all.map(one => getComputedStyle(one).opacity)"
        )
        assert opacity == ["0.3", "1"]
        box = page.eval_on_selector(f"{plot} .curve.found", "one => one.getBoundingClientRect()")
        corners = [[box["left"], box["top"]], [box["right"], box["bottom"]]]
        assert corners == pytest.approx(np.array([places.min(0), places.max(0)]), abs=2)


def test_hiding_a_fit_hides_its_verdicts(page, report):
    gaps = pd.read_csv(report.with_name("contrasts.csv")).query("ood == 'shift' and id == 'A+B'")
    assert len(texts(page, f"{GAPS} .note")) == 3 * len(gaps)
    for fit in ("Line: A", "Line: B"):
        page.click(f"[data-chart=contrasts] .legend button:has-text('{fit}')")
    verdicts = gaps["verdict"].mask(gaps["p_value"].isna(), "no test")
    assert [note.rstrip("†") for note in texts(page, f"{GAPS} .note")] == list(verdicts)


def test_a_hidden_group_is_gone_from_every_plot(page, report):
    def gone(group):
        labels = texts(page, ".plot .tick.y")
        hovers = page.evaluate(
            """() => [...drawings.values()].flatMap(({ spots }) => spots).map(({ hover }) =>
              store.state.content.grid.rows[hover]?.[1][0] ?? hover)"""
        )
        return not any(group in text for text in (*labels, *hovers))

    assert not gone("mix")
    page.click("[data-chart=lines] .legend button:has-text('mix')")
    assert gone("mix")
    assert not gone("wise")
    page.eval_on_selector(GAPS, "plot => plot.focus()")
    page.keyboard.press("n")
    group = page.inner_text("#tip > div").split(" vs ")[0]
    ring = page.locator("#tip-ring").bounding_box()
    rows = ticks(page, GAPS, "y")
    assert min(abs(y - ring["y"]) for label, y in rows.items() if label == group) < 40
    for name, group in [("wise", "wise"), ("wise+(held+out)", "wise"), ("new", "my own")]:
        page.goto(f"{report.as_uri()}#hide={name}")
        page.wait_for_url("**/*ood=shift*")
        assert gone(group)
        assert not gone("mix")


def test_a_link_a_reload_and_going_back_each_find_their_place(desktop, report):
    def reloaded():
        page.wait_for_function("history.state?.scrollY === scrollY")
        page.reload()
        settle(page)

    page = load(desktop, report, "#models")
    assert page.evaluate(TOP_OF, "models") == pytest.approx(48, abs=1)
    page.click("nav >> text=Robustness")
    reloaded()
    assert page.evaluate(TOP_OF, "robustness") == pytest.approx(48, abs=1)
    page.evaluate("scrollBy(0, 300)")
    reloaded()
    assert page.evaluate(TOP_OF, "robustness") == pytest.approx(48 - 300, abs=1)
    page.go_back()
    page.wait_for_function(f"Math.abs(({TOP_OF})('models') - 48) <= 1")


def test_zooming_keeps_ticks_along_the_whole_axis_and_ends_at_the_full_view(page):
    line = "#plot-lines-1"
    models_in(page, line)
    whole, box = ticks(page, line, "x"), page.locator(f"{line} .frame").bounding_box()
    left, middle, width = box["x"], box["y"] + box["height"] / 2, box["width"]
    for start in (0.1, 0.4, 0.7):
        drag(page, (left + start * width, middle), (left + 0.99 * width, middle))
        places = list(ticks(page, line, "x").values())
        assert places != list(whole.values())
        assert np.diff([left, *places, left + width]).max() < 0.3 * width
        page.keyboard.press("-")
        page.keyboard.press("-")
        assert ticks(page, line, "x") == whole
        assert page.is_hidden(f"{line} .reset")
    bare = page.evaluate(
        """() => [[0, 6], [-7, -1], [-6, 6], [2, 4.5]].map((limits) => {
          const { ticks } = zoomedAxis({ kind: "percent" }, limits, scale);
          const places = [limits[0], ...ticks, limits[1]];
          return Math.max(...places.slice(1).map((at, i) => at - places[i])) / spanOf(limits);
        })"""
    )
    assert max(bare) < 0.3


def test_a_phone_has_links_to_the_sections(phone, report):
    page = load(phone, report)
    page.tap("nav >> text=Methods")
    toolbar = page.locator(".toolbar").bounding_box()
    assert toolbar["height"] < page.locator("#methods h2").bounding_box()["y"] < 200


def test_without_scripts_a_mailed_page_has_pictures_and_links(browser, written, tmp_path):
    alone = shutil.copy(written / "report.html", tmp_path / "alone.html")
    with tab(browser, java_script_enabled=False, **PHONE) as page:
        page.goto(alone.as_uri())
        pictures = page.locator("img:visible")
        assert pictures.count() == len(list(written.glob("figures/*.png")))
        pictures.first.scroll_into_view_if_needed()
        assert pictures.first.evaluate("image => image.decode().then(() => image.naturalWidth)")
        headings = page.locator("h3:visible").all_inner_texts()
        assert {"The plane, on shift", "The plane, on other"} < set(headings)
        assert not any(heading.strip().endswith(", on") for heading in headings)
        assert page.locator(":is(button, input, select):visible").count() == 0
        page.click("nav >> text=Fits")
        assert 0 < page.locator("#fits h2").bounding_box()["y"] < 200


def test_the_page_links_back_to_the_index_if_there_is_one(page, report, written):
    page.click("text=All results")
    page.click(".studies a")
    assert page.url.split("#")[0] == report.as_uri()
    assert "All results" not in (written / "report.html").read_text("utf-8")


def test_the_fit_tables_csv_has_the_rows_that_the_page_has(page):
    with page.expect_download() as download:
        page.click("#fits button:text('CSV') >> visible=true")
    saved, shown = pd.read_csv(download.value.path()), cells(page, "[data-table=fit_quality]")
    assert list(saved["ood"]) == [row[0] for row in shown]
    assert list(saved["ood"])[-3:] == ["(average)"] * 3
    assert list(saved["mae"]) == pytest.approx([float(row[4]) for row in shown], abs=0.00501)
