"""The study's page under a real mouse, finger, keyboard and printer."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.special import logit, ndtri

from support.browser import choose, drag, in_window, load, models_in, settle, tab, ticks
from support.report import AWKWARD, run

pytestmark = pytest.mark.slow
LINE = "#plot-lines-0"
MAIN = "#answer figure:not([data-chart=average]) .plot"


def zoom_around(page, plot, model, reach=40):
    x, y = models_in(page, plot)[model]
    drag(page, (x - reach, y - reach), (x + reach, y + reach))


def test_the_first_screen_has_the_picture_beside_the_answer_and_no_table_is_cut(desktop, any_study):
    page = load(desktop, any_study[1])
    first = "#answer .plot >> nth=0"
    assert in_window(page, first)
    assert in_window(page, ".headline")
    answer, picture = (page.locator(part).bounding_box() for part in (".headline", first))
    assert answer["x"] + answer["width"] < picture["x"]
    page.eval_on_selector_all("details", "all => all.forEach(one => one.open = true)")
    cut = "all => all.filter(one => one.scrollWidth > one.clientWidth).length"
    assert page.eval_on_selector_all("html, .scroll", cut) == 0


def test_a_double_click_goes_back_to_the_chosen_sets_own_axes(page):
    first = list(ticks(page, LINE, "y"))
    zoom_around(page, LINE, "mix-4")
    choose(page, "other")
    models_in(page, LINE)
    own = ticks(page, LINE, "y")
    assert list(own) != first
    zoom_around(page, LINE, "mix-4")
    assert ticks(page, LINE, "y") != own
    page.dblclick(LINE)
    assert ticks(page, LINE, "y") == own


def test_back_and_a_link_restore_the_choice_and_its_content(page):
    def shown():
        settle(page)
        titles = page.locator(f"{LINE} .title").all_text_contents()
        return page.input_value("#ood"), page.input_value("#search"), titles[1]

    choose(page, "other")
    page.fill("#search", "a_b&c%")
    page.click("nav >> text=Models")
    page.wait_for_url("**/*ood=other*")
    link, expected = page.url, ("other", "a_b&c%", "other accuracy (%)")
    page.goto("about:blank")
    page.go_back()
    assert shown() == expected
    page.goto("about:blank")
    page.goto(link)
    assert shown() == expected
    page.goto(link.split("#")[0] + "#ood=shift")
    page.wait_for_selector("#groups h3:has-text('On shift')")
    assert shown() == ("shift", "", "shift accuracy (%)")


def test_a_zoom_brings_new_ticks_that_stand_where_they_say(desktop, any_study):
    id_sets, path = any_study
    page, scale = load(desktop, path), {1: np.asarray, 2: logit, 3: ndtri}[id_sets]
    accuracy = pd.read_csv(path.with_name("accuracy.csv")).query("ood == 'shift'")
    truth = accuracy.query("model == 'mix-4'").set_index("testset")["top1"] / 100
    before = {axis: set(ticks(page, LINE, axis)) for axis in "xy"}
    for _ in range(2):
        zoom_around(page, LINE, "mix-4", reach=50)
        place = models_in(page, LINE)["mix-4"]
        for axis, testset, pixel in zip("xy", ["A", "shift"], place, strict=True):
            found = ticks(page, LINE, axis)
            assert len(found) >= 3
            assert set(found) - before[axis]
            before[axis] = set(found)
            scaled = scale(np.array(list(found), dtype=float) / 100)
            line = np.polynomial.Polynomial.fit(scaled, list(found.values()), 1)
            assert line(scaled) == pytest.approx(list(found.values()), abs=0.5)
            assert line(scale(truth[testset])) == pytest.approx(pixel, abs=2)


def test_a_label_at_any_edge_is_whole(page):
    for plot in (LINE, "#plot-lines-1"):
        places = models_in(page, plot)
        for name in {f(places, key=lambda name: places[name][0]) for f in (min, max)}:
            for y in (60, 795):
                page.evaluate("by => scrollBy(0, by)", models_in(page, plot)[name][1] - y)
                page.mouse.move(places[name][0], y)
                assert page.inner_text("#tip > div") == name
                assert in_window(page, "#tip")


def test_a_search_marks_the_model_in_every_plot_of_models(page):
    page.click("#search")
    page.keyboard.type("lopsided")
    plots = ["plane-0", "edge-on-0", "lines-0", "lines-1", "models-0", "models-1", "models-2"]
    for plot in plots:
        place = models_in(page, f"#plot-{plot}")["lopsided"]
        ring = page.locator(f"#plot-{plot} .ring").bounding_box()
        centre = [ring["x"] + ring["width"] / 2, ring["y"] + ring["height"] / 2]
        assert centre == pytest.approx(place, abs=1)
    assert page.input_value("#models-grid input") == "lopsided"
    page.fill("#models-grid input", "")
    assert page.locator(".ring").count() == 0


def test_a_legend_hides_a_group_in_every_plot(page):
    button = page.locator("[data-chart=lines] .legend button", has_text="mix")
    for is_shown in (False, True):
        button.click()
        for plot in (MAIN, LINE, "#plot-models-2"):
            assert ("mix-4" in models_in(page, plot)) == is_shown


def test_a_drag_turns_the_plane_and_a_double_click_turns_it_back(page):
    before = models_in(page, MAIN)
    drag(page, before["mix-4"], np.add(before["mix-4"], [90, 20]).tolist())
    turned = models_in(page, MAIN)
    assert turned["lopsided"] != pytest.approx(before["lopsided"], abs=5)
    page.mouse.move(*turned["robust"])
    assert page.inner_text("#tip > div") == "robust"
    page.dblclick(MAIN)
    assert models_in(page, MAIN) == before


def test_on_a_phone_a_tap_shows_the_label_and_nothing_scrolls_sideways(phone, any_study):
    page = load(phone, any_study[1])
    for plot in (MAIN, LINE):
        places = models_in(page, plot)
        for _ in range(2):
            page.touchscreen.tap(*places["robust"])
            assert page.inner_text("#tip > div") == "robust"
            assert in_window(page, "#tip")
        assert models_in(page, plot) == places
    page.touchscreen.tap(3, 400)
    assert page.is_hidden("#tip")
    assert page.evaluate("[innerWidth, document.documentElement.scrollWidth]") == [390, 390]


def test_the_keyboard_alone_chooses_a_set_reads_a_point_zooms_and_sorts(desktop, any_study):
    page = load(desktop, any_study[1])

    def tab_to(selector):
        for _ in range(150):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"Tab does not reach {selector}")

    tab_to("#ood")
    page.keyboard.press("ArrowDown")
    page.wait_for_selector("#groups h3:has-text('On other')")
    tab_to(LINE)
    before = list(ticks(page, LINE, "x"))
    page.keyboard.press("ArrowRight")
    assert page.inner_text("#tip > div") == "lopsided"
    page.keyboard.press("+")
    assert list(ticks(page, LINE, "x")) != before
    page.keyboard.press("Escape")
    assert list(ticks(page, LINE, "x")) == before
    tab_to("#models-grid th.name button")
    for order in ("ascending", "descending"):
        page.keyboard.press("Enter")
        assert page.get_attribute("#models-grid th.name", "aria-sort") == order


def test_paper_gets_the_plane_every_column_and_every_model(desktop, any_study, tmp_path):
    id_sets, path = any_study
    page = load(desktop, path)
    page.pdf(path=tmp_path / "page.pdf", format="A4")
    text = run("pdftotext", "-layout", "page.pdf", "-", cwd=tmp_path)
    assert ("shift (%)" in "".join(text.split("\f")[:2])) == (id_sets == 2)
    table = text[text.index("Each model, on shift") :]
    rows = pd.read_csv(path.with_name("robustness.csv")).query("ood == 'shift'")
    for model, fits in rows[~rows["model"].isin(AWKWARD)].groupby("model"):
        [line] = [line for line in table.splitlines() if line.split()[:1] == [model]]
        assert line.count("none") + line.count("gain") + line.count("loss") == len(fits)
        assert f"{abs(fits['rho'].iloc[-1]):.2f}" in line
    assert all("Verdict" in sheet for sheet in table.split("\f") if "p 1.000" in sheet)
    assert "Coefficients on the" in text
    assert page.locator("#models-grid tbody tr").count() == 25


def test_a_page_that_is_mailed_alone_gives_the_studys_files(desktop, written, tmp_path):
    page = load(desktop, shutil.copy(written / "report.html", tmp_path / "alone.html"))
    choose(page, "other")
    page.click("text=Every gap, as a table")
    for button, file in [
        ("[data-chart=plane] button:text('PDF')", "figures/plane-other.pdf"),
        ("[data-chart=contrasts] button:text('PNG')", "figures/contrasts-other.png"),
        ("#groups button:text('LaTeX')", "tables/contrasts.tex"),
        ("#downloads button:text('robustness.csv')", "robustness.csv"),
    ]:
        with page.expect_download() as download:
            page.click(button)
        assert download.value.suggested_filename == file.split("/")[-1]
        assert download.value.path().read_bytes() == (written / file).read_bytes()
    assert page.locator("[data-file]:disabled").count() == 0


def contrast(page, selector):
    """WCAG's ratio between an element's background and its boldest pixel, on the screen."""
    picture = Image.open(io.BytesIO(page.locator(selector).first.screenshot()))
    light = (np.asarray(picture.convert("RGB")) / 255) ** 2.2 @ [0.2126, 0.7152, 0.0722]
    assert np.median(light) < 0.05, f"{selector} is not on a dark ground"
    return (light.max() + 0.05) / (np.median(light) + 0.05)


@pytest.mark.parametrize(("theme", "automatic"), [("dark", False), ("light", True)])
def test_a_dark_theme_or_the_browsers_automatic_one_is_readable(browser, written, theme, automatic):
    with tab(browser, color_scheme=theme) as page:
        devtools = page.context.new_cdp_session(page)
        devtools.send("Emulation.setAutoDarkModeOverride", {"enabled": automatic})
        load(page, written / "report.html")
        for selector, least in [
            ("#caveats li", 4.5),
            (f"{MAIN} .title", 4.5),
            (f"{LINE} path.fit", 3),
            ("#plot-contrasts-0 .markers >> nth=-1", 3),
        ]:
            assert contrast(page, selector) > least, selector
